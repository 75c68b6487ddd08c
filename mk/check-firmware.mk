# The whole suite on every board with both switches. The ten builds also share out the compilers,
# the optimisation levels, LTO, the C libraries and the float ABIs.

PACKAGES += gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm clang lld llvm
LINT_FLAGS += -Iexamples/vendor/Core/Inc

firmware.m0 := BOARD=qemu-microbit test test-systick test-gdb
firmware.m0-call := BOARD=qemu-microbit SWITCH=call CC=clang OPT=-Os test
firmware.m3 := BOARD=qemu-mps2 test test-systick run test-gdb
firmware.m3-call := BOARD=qemu-mps2 SWITCH=call CHECKS=0 OPT='-Os -flto' test
firmware.m4 := BOARD=qemu-mps2-an386 test test-builds test-gdb
firmware.m4-call := BOARD=qemu-mps2-an386 SWITCH=call OPT=-O0 FLOAT=softfp LIBC=nano test
firmware.m7 := BOARD=qemu-mps2-an500 CC=clang OPT='-O2 -flto' test
firmware.m7-call := BOARD=qemu-mps2-an500 SWITCH=call OPT=-Og FLOAT=soft test
firmware.m33 := BOARD=qemu-mps2-an505 OPT='-Os -flto' LIBC=nano test
firmware.m33-call := BOARD=qemu-mps2-an505 SWITCH=call OPT=-Og test

# Cores that QEMU lacks, as their code on a larger one, with the port's own tests.
PORT_TESTS_ONLY = OPT=-Og test \
    TEST_SOURCES='tests/harness/harness.c tests/harness/bare_metal.c $(wildcard tests/cortex-m/*.c)'
firmware.m0plus-mpu := BOARD=qemu-mps2 CPU_FLAGS='-mcpu=cortex-m0plus -DWEFT_MPU=1' $(PORT_TESTS_ONLY)
firmware.m3-no-mpu := BOARD=qemu-mps2 CPU_FLAGS='-mcpu=cortex-m3 -DWEFT_MPU=0' $(PORT_TESTS_ONLY)

FIRMWARE_CHECKS := $(patsubst firmware.%,check-firmware-%,$(filter firmware.%,$(.VARIABLES)))
CHECKS_TO_RUN += $(FIRMWARE_CHECKS)

.PHONY: $(FIRMWARE_CHECKS)
$(FIRMWARE_CHECKS): check-firmware-%:
	$(Q)$(MAKE) BUILD=$(BUILD)/firmware-$* CFLAGS='-g0 -Werror' $(firmware.$*)

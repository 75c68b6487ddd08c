# The whole suite on every board with both switches. The builds also share out the compilers, the
# optimisation levels, LTO, the C libraries and the float ABIs.

PACKAGES += gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm clang lld llvm
PACKAGES += libstdc++-arm-none-eabi-newlib
LINT_FLAGS += -Iexamples/vendor/Core/Inc

FIRMWARE_CHECKS := $(addprefix check-firmware-,m0 m3 m4 m7 m33 others)
CHECKS_TO_RUN += $(FIRMWARE_CHECKS)
.PHONY: $(FIRMWARE_CHECKS)

# Compiling the suite takes longest, so a board's second library mostly runs the first one's.
firmware = $(Q)$(MAKE) BUILD=$(BUILD)/firmware-$(1) CFLAGS=-Werror SUITE_FLAGS=-g0
with_pendsv = $(call firmware,pendsv) BOARD=$(1) SUITE_FLAGS='-g0 -UWEFT_SWITCH_BY_CALL' test
with_call = $(call firmware,call) BOARD=$(1) SWITCH=call SUITE_FROM=$(BUILD)/firmware-pendsv test

# $(call tests_in,directory): the arguments for a run of those alone.
tests_in = OPT=-Og test TEST_FILES='tests/$(1)/*.c'

check-firmware-m0:
	$(call with_pendsv,qemu-microbit) test-systick test-gdb test-stepping test-overflows
	$(call with_call,qemu-microbit) CC=clang OPT=-Os

check-firmware-m3:
	$(call firmware,pendsv) BOARD=qemu-mps2 test test-cxx test-hpp test-systick test-gdb test-stepping test-overflows run
	$(call firmware,pendsv) BOARD=qemu-mps2 APP=examples/control_loop.c run
	$(call firmware,call) BOARD=qemu-mps2 SWITCH=call CHECKS=0 OPT='-Os -flto=1' test

check-firmware-m4:
	$(call with_pendsv,qemu-mps2-an386) test-cxx test-builds test-gdb
	$(call with_call,qemu-mps2-an386) OPT=-Og test-gdb

check-firmware-m7:
	$(call with_pendsv,qemu-mps2-an500) CC=clang
	$(call with_call,qemu-mps2-an500) CC=clang OPT='-O2 -flto'

# The second is a soft-float library under an application that uses the FPU.
check-firmware-m33:
	$(call with_pendsv,qemu-mps2-an505) LIBC=nano FLOAT=softfp OPT=-O0
	$(call with_call,qemu-mps2-an505) LIBC=nano FLOAT=soft OPT=-O0

# Cores that no board has: their code on the M3, with the port's own tests.
PORT_TESTS_ONLY = BOARD=qemu-mps2 $(call tests_in,cortex-m)
check-firmware-others:
	$(call firmware,m0plus) CPU_FLAGS='-mcpu=cortex-m0plus -DWEFT_MPU=1' $(PORT_TESTS_ONLY)
	$(call firmware,no-mpu) CPU_FLAGS='-mcpu=cortex-m3 -DWEFT_MPU=0' SWITCH=call $(PORT_TESTS_ONLY)

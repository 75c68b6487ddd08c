# What check-firmware leaves out: other cores, the non-secure state, the suite and the sweep on the
# SysTick clock, and the builds for a second core and for a BASEPRI ceiling.

CORE_CHECKS := check-cores check-systick check-two-cores check-ceiling check-runaway
CHECKS_TO_RUN += $(CORE_CHECKS)
PACKAGES += gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm python3

.PHONY: $(CORE_CHECKS)
check-cores:
	$(call firmware,cores) BOARD=qemu-mps3-an547 $(call tests_in,cortex-m)
	$(call firmware,cores) BOARD=qemu-mps2-an505-ns $(call tests_in,cortex-m) test-systick
	$(call firmware,m23) BOARD=qemu-mps2-an505 CPU_FLAGS=-mcpu=cortex-m23 FLOAT=soft \
	    $(call tests_in,cortex-m)

# The idle core spins, so an instruction is given the time that it takes on a chip.
check-systick:
	$(call firmware,systick) BOARD=qemu-mps2 CLOCK=systick QEMU_FLAGS='-icount shift=4,sleep=off' \
	    $(call tests_in,portable)
	$(call firmware,systick) BOARD=qemu-mps2 CLOCK=systick OPT=-Og SWEEP=brief sweep

# $(call tests_of,program): the arguments for a run of tests/cortex-m/programs/program.c.
tests_of = OPT=-Og test TEST_FILES=tests/cortex-m/programs/$(1).c

# A run for each test, since QEMU cannot start the second core again after a reset.
check-two-cores:
	$(Q)set -e; for name in fault give take lock yield sleep spawn run timer clock; do \
	    $(MAKE) BUILD=$(BUILD)/firmware-two-cores CFLAGS=-Werror BOARD=qemu-mps2-an505 \
	        QEMU_MACHINE=mps2-an521 CPU_FLAGS='-mcpu=cortex-m33 -DWEFT_CORE_ID=0x5001F000' \
	        $(call tests_of,second_core) TEST="second_core_$$name*"; \
	done

# The portable suite under BASEPRI, whose library must have no other way to mask but in a panic, in
# weft_start_image and around a masked idle hook.
WITH_CEILING = BOARD=qemu-mps2 CPU_FLAGS='-mcpu=cortex-m3 -DWEFT_BASEPRI=0x40'
check-ceiling:
	$(call firmware,ceiling) $(WITH_CEILING) $(call tests_of,ceiling)
	$(call firmware,ceiling-suite) $(WITH_CEILING) QEMU_FLAGS='-icount shift=6,sleep=off' \
	    $(call tests_in,portable)
	$(Q)arm-none-eabi-objdump -d $(BUILD)/firmware-ceiling/qemu-mps2/libweft.a | awk ' \
	    /file format/ { file = $$1 } \
	    /cpsid|msr.*(PRIMASK|FAULTMASK)/ && file !~ /^(halt|start_image|idle_hook)/ { print "FAIL", file, $$0; bad = 1 } \
	    END { exit bad || !file }'

# The panic is the expected end, and its hook is gone by then.
check-runaway:
	$(Q)for filler in 0 0x5a5a5a5b; do \
	    $(MAKE) BUILD=$(BUILD)/firmware-runaway BOARD=qemu-microbit OPT=-Og CFLAGS=-DFILLER=$$filler \
	        APP=tests/cortex-m/programs/runaway.c run 2>&1 | grep '"runaway": stack overflow' || exit 1; \
	done

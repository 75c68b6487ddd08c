# The cores and the security state that check-firmware leaves out, with the port's own tests; and the
# portable suite and the sweep on the SysTick clock.

CHECKS_TO_RUN += check-cores check-systick
PACKAGES += gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm python3

# $(call tests_in,directory): the arguments for a run of those alone.
tests_in = OPT=-Og test \
    TEST_SOURCES='tests/harness/harness.c tests/harness/bare_metal.c $(wildcard tests/$(1)/*.c)'

.PHONY: check-cores check-systick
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

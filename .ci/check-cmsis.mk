CHECKS_TO_RUN += check-cmsis
PACKAGES += gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm

.PHONY: check-cmsis
check-cmsis:
	$(Q)$(MAKE) BUILD=$(BUILD)/cmsis $(NO_DEBUG_INFO) OPT=-O1 CMSIS=1 BOARD=qemu-mps2 APP=examples/cmsis.c \
	    test-cmsis test-cmsis-systick run
	$(Q)$(MAKE) BUILD=$(BUILD)/cmsis $(NO_DEBUG_INFO) OPT=-O1 CMSIS=1 PORT=sim APP=examples/cmsis.c test-cmsis run \
	    test TEST_FILES='tests/portable/support.c tests/portable/chan_buffer.c'

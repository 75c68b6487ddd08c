# What needs INSIGHT=1, and GDB. `make test` covers the table and the hog detector without it.
INSIGHT_CHECKS := check-insight-linux check-insight-sim check-insight-qemu-mps2
CHECKS_TO_RUN += $(INSIGHT_CHECKS)
PACKAGES += gdb gdb-multiarch python3 qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi

.PHONY: $(INSIGHT_CHECKS)
$(INSIGHT_CHECKS): check-insight-%:
	$(Q)$(MAKE) BUILD=$(BUILD)/insight-check INSIGHT=1 $(if $(filter qemu-%,$*),BOARD,PORT)=$* \
	    test-insight test-trace test-gdb

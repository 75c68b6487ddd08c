# Projects outside the checkout, in each way of using Weft.

CHECKS_TO_RUN += check-consumers
PACKAGES += cmake g++ git pkgconf gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm

.PHONY: check-consumers
check-consumers:
	@$(call need,cmake,cmake); $(call need,git,git); $(call need,pkg-config,pkgconf)
	$(Q)tests/consumers/run.sh
	$(Q)tests/consumers/commands.sh

# The interrupt sweep on three cores with both switches, and the longest masked stretch. QEMU's MPU
# is slow, so only one build without it takes every handler; the others take each scenario's first.
# A preempting fiber lands only on what no ISR can contest; `make sweep-preemption` has the rest.

SWEEP_CHECKS := $(addprefix check-sweep-,m0 m3 m4f small)
CHECKS_TO_RUN += $(SWEEP_CHECKS)
PACKAGES += gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm python3

# $(call sweep_with,board,switch,more settings)
sweep_with = $(Q)$(MAKE) BOARD=$(1) SWITCH=$(2) BUILD=$(BUILD)/sweep-$(2) SWEEP=brief $(3) sweep

.PHONY: $(SWEEP_CHECKS)
check-sweep-m0:
	$(call sweep_with,qemu-microbit,pendsv)
	$(call sweep_with,qemu-microbit,call)
check-sweep-m3:
	$(call sweep_with,qemu-mps2,call,CHECKS=0 SWEEP=full)
	$(call sweep_with,qemu-mps2,pendsv) masked
	$(call sweep_with,qemu-mps2,pendsv,SWEEP=+brief)
check-sweep-m4f:
	$(call sweep_with,qemu-mps2-an386,pendsv)
	$(call sweep_with,qemu-mps2-an386,call)

# At -Os, which firmware ships with.
check-sweep-small:
	$(call sweep_with,qemu-microbit,pendsv,OPT=-Os BUILD=$(BUILD)/sweep-small)
	$(call sweep_with,qemu-microbit,pendsv,OPT=-Os BUILD=$(BUILD)/sweep-small SWEEP=+brief)
	$(call sweep_with,qemu-mps2,call,OPT=-Os CHECKS=0 BUILD=$(BUILD)/sweep-small)
	$(Q)$(MAKE) BOARD=qemu-mps2 OPT=-Os BUILD=$(BUILD)/masked-small masked
	$(call sweep_with,qemu-mps2-an386,pendsv,OPT=-Os BUILD=$(BUILD)/sweep-small)
	$(call sweep_with,qemu-mps2-an386,pendsv,OPT=-Os BUILD=$(BUILD)/sweep-small SWEEP=+brief)

# common.mk explains the names.

weft_dirs += ports/sim
weft_options += WEFT_CMSIS=0 # Add CMSIS-RTOS2, and the priorities that it needs
include $(WEFT_ROOT)/mk/flags/host.mk

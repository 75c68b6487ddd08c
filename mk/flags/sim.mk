# common.mk explains the names.

weft_dirs += ports/sim
include $(WEFT_ROOT)/mk/flags/host.mk

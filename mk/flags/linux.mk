# common.mk explains the names.

weft_dirs += ports/linux
include $(WEFT_ROOT)/mk/flags/host.mk

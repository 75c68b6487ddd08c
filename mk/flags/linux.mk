# common.mk explains the names.

weft_dirs += ports/linux
# A prefetch for writing; and no pairs of pointers stored through vector registers, which is slower.
weft_library_flags += -mprfchw -fno-tree-slp-vectorize
include $(WEFT_ROOT)/mk/flags/host.mk

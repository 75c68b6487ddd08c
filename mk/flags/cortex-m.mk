# common.mk explains the names.

weft_dirs += ports/cortex-m
weft_library_flags += -ffunction-sections -fdata-sections

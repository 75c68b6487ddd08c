# common.mk explains the names.

weft_dirs += ports/sim
weft_options += WEFT_CMSIS=0 # Add CMSIS-RTOS2, and the priorities that it needs
weft_include_flags_if_WEFT_CMSIS += compat/cmsis/include
include $(WEFT_ROOT)/mk/flags/host.mk

# What makes steps of the program's code: one set for each compiler, or only basic blocks where GCC
# has a sanitizer that excludes its hooks. -Wp hands a flag to the compiler proper, so the driver
# links no sanitizer's runtime. The rest keeps accesses apart and their source lines known.
weft_block_step_flags += -fsanitize-coverage=trace-pc
weft_gcc_step_flags += -fsanitize-coverage=trace-pc -Wp,-fsanitize=thread -U__SANITIZE_THREAD__ -Wno-tsan
weft_gcc_step_flags += -fno-optimize-sibling-calls -fno-lto
weft_clang_step_flags += -Wp,-fsanitize-coverage-type=3,-fsanitize-coverage-trace-pc,-fsanitize-coverage-no-prune
weft_clang_step_flags += -Wp,-fsanitize-coverage-trace-loads,-fsanitize-coverage-trace-stores
weft_clang_step_flags += -fno-optimize-sibling-calls -fno-lto -fno-vectorize -fno-slp-vectorize
# addr2line 2.40 does not see inlined calls in Clang's DWARF 5.
weft_clang_step_flags += -fdebug-default-version=4
# A forked run then need not look up each of libc's functions again.
weft_link_flags += -Wl,-z,now

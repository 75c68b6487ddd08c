# Reads mk/flags/ for the Makefile and for weft.mk, which set WEFT_ROOT, weft_port, and
# weft_options_on: the names of the options that are 1.

include $(WEFT_ROOT)/mk/flags/common.mk $(WEFT_ROOT)/mk/flags/$(weft_port).mk

weft_option_names := $(foreach option,$(weft_options),$(firstword $(subst =, ,$(option))))

# $(call weft_flags,kind): the library, pic, compile, program or link flags, under the options in force.
weft_flags = $(strip $(weft_$(1)_flags) $(foreach name,$(weft_options_on),$(weft_$(1)_flags_if_$(name)) \
    $(foreach second,$(weft_options_on),$(weft_$(1)_flags_if_$(name)_if_$(second)))))

# $(call weft_sources_in,directories): the C and assembly files in them, at any depth.
weft_sources_in = $(strip $(foreach dir,$(1),$(sort $(wildcard $(dir)/*.[cS])) \
    $(call weft_sources_in,$(patsubst %/.,%,$(sort $(wildcard $(dir)/*/.))))))

weft_rooted = $(patsubst ./%,%,$(addprefix $(WEFT_ROOT)/,$(1)))
weft_sources := $(call weft_sources_in,$(call weft_rooted,$(weft_dirs)))
weft_public_includes = $(addprefix -I,$(wildcard $(call weft_rooted,$(weft_dirs:=/include) \
    $(call weft_flags,include))))

# $(call weft_step_flags,flags): in the simulator, what makes steps of a program that has `flags` too.
weft_comma := ,
weft_sanitizers = $(subst $(weft_comma), ,$(patsubst -fsanitize=%,%,$(filter -fsanitize=%,$(1))))
weft_is_clang = $(findstring clang,$(shell $(CC) --version 2>/dev/null))
weft_step_kind = $(if $(weft_is_clang),clang,$(if $(filter address thread leak,$(call weft_sanitizers,$(1))),block,gcc))
weft_step_flags = $(if $(weft_gcc_step_flags),$(weft_$(call weft_step_kind,$(CC) $(1))_step_flags))

# Builds Weft inside another GNU Make project; docs/building.md has an example.
#
# Set before including it:
#   WEFT_PORT      linux, sim or cortex-m
#   WEFT_FLAGS     for the library alone: the core, and the optimisation level (default -O2 -g)
#   WEFT_DEFINES   options, such as WEFT_CHECKS=0 WEFT_SWITCH_BY_CALL=1
#   WEFT_BUILD     where the library goes (default build/weft)
# It uses CC and AR, and defines:
#   WEFT_CFLAGS    to compile the program's own files with
#   WEFT_SETTINGS  a file that changes with the settings, for those files to depend on
#   WEFT_LIB       the library, with its rules
#   WEFT_LIBS      to link with: WEFT_LIB and what it needs

WEFT_ROOT := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
WEFT_BUILD ?= build/weft
weft_default_goal := $(.DEFAULT_GOAL)

ifeq ($(filter linux sim cortex-m,$(WEFT_PORT)),)
$(error set WEFT_PORT to linux, sim or cortex-m before including weft.mk)
endif

weft_port := $(WEFT_PORT)
include $(WEFT_ROOT)/mk/library.mk

# An option is as the project defines it, or else has its default.
weft_given := $(WEFT_DEFINES) $(patsubst -D%,%,$(filter -D%,$(WEFT_FLAGS)))
weft_options_on := $(foreach name,$(weft_option_names), \
    $(if $(filter-out %=0,$(lastword $(filter $(name) $(name)=%,$(weft_options) $(weft_given)))),$(name)))

weft_shared_flags := $(weft_public_includes) $(addprefix -D,$(WEFT_DEFINES)) $(call weft_flags,compile)
WEFT_CFLAGS := $(weft_shared_flags) $(call weft_flags,program) $(call weft_step_flags,$(WEFT_FLAGS) $(CFLAGS))
WEFT_SETTINGS := $(WEFT_BUILD)/settings
WEFT_LIB := $(WEFT_BUILD)/libweft.a
WEFT_LIBS := $(WEFT_LIB) $(call weft_flags,link)

weft_objects := $(patsubst $(call weft_rooted,%),$(WEFT_BUILD)/%.o,$(weft_sources))
weft_compile = $(CC) -std=c11 -O2 -g $(call weft_flags,library) $(call weft_flags,pic) \
    $(weft_shared_flags) $(WEFT_FLAGS)

# Rewritten only when its text changes, so that a new option or file rebuilds the library.
weft_settings = '$(subst ','\'',$(weft_compile) $(weft_sources))'
.PHONY: weft-force
$(WEFT_SETTINGS): weft-force
	@mkdir -p $(@D); echo $(weft_settings) | cmp -s - $@ || echo $(weft_settings) > $@

$(weft_objects): $(WEFT_BUILD)/%.o: $(WEFT_ROOT)/% $(WEFT_SETTINGS)
	@mkdir -p $(@D)
	$(weft_compile) -MMD -MP -c $< -o $@

$(WEFT_LIB): $(weft_objects)
	rm -f $@ && $(AR) rcs $@ $^

-include $(weft_objects:.o=.d)
.DEFAULT_GOAL := $(weft_default_goal)

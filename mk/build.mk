# The library, and any program that uses it. The port's file has set:
#   PORT_FLAGS     flags of this target, for compiling and linking, beside those in mk/flags/
#   SUPPORT        board sources for programs      LINK_FLAGS, LINK_LIBS, LINK_INPUTS
#   EXE            the suffix of a program         TOOL_CHECK     a command that names missing tools
#   $(call launch,program,arguments)               the command that runs one

override WEFT_ROOT := .
weft_port := $(PORT)
include mk/library.mk

# The option WEFT_X is the variable X.
OPTIONS := $(weft_option_names:WEFT_%=%)
$(foreach option,$(weft_options),$(eval $(subst =,?=,$(option:WEFT_%=%))))
$(foreach name,$(OPTIONS),$(if $(filter 0 1,$($(name))),,$(error $(name) is 0 or 1)))
OPTION_FLAGS := $(foreach name,$(OPTIONS),-DWEFT_$(name)=$($(name)))
weft_options_on := $(patsubst -D%=1,%,$(filter %=1,$(OPTION_FLAGS)))

Q := $(if $(V),,@)
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef

LIB_SOURCES := $(weft_sources)
PUBLIC_INCLUDES := $(weft_public_includes)
SUPPORT_INCLUDES += -Iboards

# Of the library's own flags, every program here takes those that let the linker drop unused code,
# and Weft's programs also those that select libc's features.
PORT_FLAGS += $(call weft_flags,compile) $(filter -f%-sections,$(call weft_flags,library))
OWN_DEFINES += $(filter -D_%,$(call weft_flags,library))
LINK_FLAGS += $(call weft_flags,link)

BASE_FLAGS := $(OPT) -g $(PORT_FLAGS) $(OPTION_FLAGS) $(PUBLIC_INCLUDES)
OWN_FLAGS := -std=c11 $(BASE_FLAGS) $(OWN_DEFINES) $(WARNINGS) $(CFLAGS)
LIB_FLAGS := $(filter-out $(OWN_FLAGS),$(call weft_flags,library)) $(OWN_FLAGS)
PROGRAM_FLAGS := $(call weft_flags,program) $(OWN_FLAGS) $(SUPPORT_INCLUDES) -iquote tests/harness
APP_FLAGS := $(call weft_flags,program) $(BASE_FLAGS) $(SUPPORT_INCLUDES) -Wall $(CFLAGS)

LIB := $(OUT)/libweft.a
# Programs lie in OUT under their own names, so the rest keeps to one that no program has.
OBJ := $(OUT)/.obj
objects = $(patsubst %,$(OBJ)/%.o,$(1))

# Rewritten only when its text changes, so a change of variant rebuilds what it affects.
remember = @mkdir -p $(@D); echo $(call quote,$(1)) | cmp -s - $@ || echo $(call quote,$(1)) > $@
.PHONY: FORCE
$(OBJ)/flags: FORCE
	@$(TOOL_CHECK)
	$(call remember,$(CC) $(LIB_FLAGS) $(LINK_FLAGS) $(LDFLAGS) $(LDLIBS))
$(OBJ)/sources: FORCE
	$(call remember,$(LIB_SOURCES))

$(OBJ)/%.o: FLAGS = $(PROGRAM_FLAGS)
$(call objects,$(LIB_SOURCES)): FLAGS = $(LIB_FLAGS)
$(OBJ)/%.o: % $(OBJ)/flags
	@mkdir -p $(@D)
	$(Q)$(CC) $(FLAGS) -MMD -MP -c $< -o $@

$(LIB): $(call objects,$(LIB_SOURCES)) $(OBJ)/sources
	$(Q)rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

# What every program is linked from, and the recipe that links it.
RUNTIME := $(call objects,$(SUPPORT)) $(LIB) $(LINK_INPUTS)
link = $(Q)$(CC) $(OPT) $(PORT_FLAGS) $(CFLAGS) $(LINK_FLAGS) $(LDFLAGS) $(filter %.o,$^) $(LIB) $(LINK_LIBS) $(LDLIBS) -o $@
CXX_LIBS := -lstdc++ -lm $(if $(findstring clang,$(CC)),$(if $(SANITIZE),-fsanitize-link-c++-runtime))

HARNESS_SOURCES := tests/harness/harness.c tests/harness/$(if $(BOARD),bare_metal,host).c

APP_SOURCE := $(if $(filter ~/%,$(firstword $(APP))),$(patsubst ~/%,$(HOME)/%,$(APP)),$(or $(APP),examples/demo.c))
APP_QUOTED := $(call quote,$(APP_SOURCE))
ifneq ($(APP),)
ifeq ($(shell test -f $(APP_QUOTED) && echo yes),)
$(error APP: no such file '$(APP)'; it is one C or C++ file, by its full path or relative to $(CURDIR))
endif
endif

APP_PLAIN := $(shell printf %s $(APP_QUOTED) | LC_ALL=C tr -c 'A-Za-z0-9\200-\377./+@-' _)
APP_NAME := $(basename $(notdir $(APP_PLAIN)))
APP_PROGRAM := $(OUT)/$(APP_NAME)$(EXE)
# Named after the whole path, so two programs of one name are never mistaken for each other.
APP_OBJECT := $(OBJ)/app/$(APP_NAME)-$(firstword $(shell printf %s $(APP_QUOTED) | cksum)).o

# A path with a space or the like cannot stand in a rule, so such a file is compiled every time.
ifeq ($(APP_PLAIN),$(APP_SOURCE))
$(APP_OBJECT): $(APP_SOURCE)
APP_TRACKING := -MMD -MP
else
$(APP_OBJECT): FORCE
endif
$(APP_OBJECT): $(OBJ)/flags
	@mkdir -p $(@D)
	$(Q)$(CC) $(APP_FLAGS) $(APP_TRACKING) -c $(APP_QUOTED) -o $@
$(OBJ)/app/$(APP_NAME).source: FORCE
	$(call remember,$(APP_OBJECT))
$(APP_PROGRAM): LINK_LIBS += $(if $(filter %.cpp %.cc %.cxx %.C,$(APP_PLAIN)),$(CXX_LIBS))
$(APP_PROGRAM): $(APP_OBJECT) $(RUNTIME) $(OBJ)/app/$(APP_NAME).source
	$(link)

.PHONY: all run
all: $(LIB) $(if $(APP),$(APP_PROGRAM)) ## the library, and APP if one is given
run: $(APP_PROGRAM) ## run APP, or the demo, with ARGS
	$(Q)$(call launch,$<,$(ARGS))

-include $(shell find $(OBJ) -name '*.d' 2>/dev/null)

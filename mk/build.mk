# The library, and any program that uses it. The port's file has set:
#   PORT_DIRS      its source directories          PORT_FLAGS     flags for compiling and linking
#   SUPPORT        board sources for programs      LINK_FLAGS, LINK_LIBS, LINK_INPUTS
#   EXE            the suffix of a program         TOOL_CHECK     a command that names missing tools
#   $(call launch,program,arguments)               the command that runs one

ifeq ($(filter 0 1,$(CHECKS)),)
$(error CHECKS is 0 or 1)
endif

INSIGHT ?= 0
ifeq ($(filter 0 1,$(INSIGHT)),)
$(error INSIGHT is 0 or 1)
endif

Q := $(if $(V),,@)
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef

include mk/sources.mk
LIB_SOURCES := $(call weft_sources_in,kernel $(PORT_DIRS))
PUBLIC_INCLUDES := $(addprefix -I,$(wildcard $(addsuffix /include,kernel $(PORT_DIRS))))
PRIVATE_INCLUDES := $(addprefix -iquote ,kernel $(PORT_DIRS))
SUPPORT_INCLUDES += -Iboards

BASE_FLAGS := $(OPT) -g $(PORT_FLAGS) -DWEFT_CHECKS=$(CHECKS) -DWEFT_INSIGHT=$(INSIGHT) $(PUBLIC_INCLUDES)
OWN_FLAGS := -std=c11 $(BASE_FLAGS) $(OWN_DEFINES) $(WARNINGS) $(CFLAGS)
LIB_FLAGS := $(OWN_FLAGS) $(PRIVATE_INCLUDES)
PROGRAM_FLAGS := $(OWN_FLAGS) $(SUPPORT_INCLUDES) -iquote tests/harness
APP_FLAGS := $(BASE_FLAGS) $(SUPPORT_INCLUDES) -Wall $(CFLAGS)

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

APP_SOURCE := $(if $(filter ~/%,$(firstword $(APP))),$(patsubst ~/%,$(HOME)/%,$(APP)),$(or $(APP),examples/demo.c))
APP_QUOTED := $(call quote,$(APP_SOURCE))
ifneq ($(APP),)
ifeq ($(shell test -f $(APP_QUOTED) && echo yes),)
$(error APP: no such file '$(APP)'; it is one C file, by its full path or relative to $(CURDIR))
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
$(APP_PROGRAM): $(APP_OBJECT) $(RUNTIME) $(OBJ)/app/$(APP_NAME).source
	$(link)

.PHONY: all run
all: $(LIB) $(if $(APP),$(APP_PROGRAM)) ## the library, and APP if one is given
run: $(APP_PROGRAM) ## run APP, or the demo, with ARGS
	$(Q)$(call launch,$<,$(ARGS))

-include $(shell find $(OBJ) -name '*.d' 2>/dev/null)

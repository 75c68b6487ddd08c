SEEDS ?= 1000
FIRST_SEED ?= 1
SEED_SECONDS ?= 10

.PHONY: explore stress test-bugs
ifeq ($(PORT),sim)
STEP_FLAGS := $(call weft_step_flags,$(PORT_FLAGS) $(CFLAGS))
$(APP_OBJECT): APP_FLAGS += $(if $(filter calls,$(STEPS)),,$(STEP_FLAGS))
$(call objects,$(filter kernel/%,$(LIB_SOURCES))): FLAGS += $(if $(filter all,$(STEPS)),$(weft_block_step_flags))

# The replay repeats the variables of this command, since a seed belongs to one build.
is_plain = $(shell printf '%s\n' $(call quote,$(1)) | grep -qx '[[:alnum:]_./,=+@-]*' && echo yes)
shell_word = $(if $(call is_plain,$(1)),$(1),$(call quote,$(1)))
replayed = $(filter-out PORT SEEDS FIRST_SEED SEED_SECONDS WEFT_SEED WEFT_PREEMPT,$(sort $(GIVEN)))
explore: export WEFT_REPLAY = $(strip make PORT=sim run $(foreach name,$(replayed),$(name)=$(call shell_word,$($(name)))))

explore_with = $(Q)WEFT_EXPLORE=$(call quote,$(or $(SEEDS),0)) WEFT_SEED=$(call quote,$(FIRST_SEED)) \
    WEFT_SEED_SECONDS=$(call quote,$(SEED_SECONDS)) $(if $(filter 1,$(VALGRIND)),$(MEMCHECK))

explore: $(APP_PROGRAM) ## PORT=sim: run APP with SEEDS seeds from FIRST_SEED, up to the first failure
	$(explore_with) $< $(ARGS)

STRESS_PROGRAM := $(OUT)/weft-stress
STRESS_OBJECTS := $(call objects,$(addprefix tests/sim/programs/,stress.c accounts.c turns.c))
$(STRESS_OBJECTS): FLAGS = $(PROGRAM_FLAGS) $(if $(filter calls,$(STEPS)),,$(STEP_FLAGS))
$(STRESS_PROGRAM): $(STRESS_OBJECTS) $(RUNTIME)
	$(link)

stress: $(STRESS_PROGRAM) ## PORT=sim: explore the kernel's own stress test; best with STEPS=all
	$(explore_with) $<

TWIN_SEEDS ?= 10000
BUGS_PROGRAM := $(OUT)/weft-bugs
BUGS_OBJECTS := $(call objects,$(wildcard tests/sim/bugs/*.c))
$(BUGS_OBJECTS): FLAGS = $(PROGRAM_FLAGS) $(STEP_FLAGS)
$(BUGS_PROGRAM): $(BUGS_OBJECTS) $(RUNTIME)
	$(link)

test-bugs: $(BUGS_PROGRAM) ## PORT=sim: find the planted bugs, and try TWIN_SEEDS seeds on each corrected twin
	$(Q)sh tests/sim/bugs/run.sh $< $(TWIN_SEEDS)

.PHONY: test-commands
test-commands: $(STRESS_PROGRAM)
	$(Q)sh tests/sim/programs/commands.sh '$(MAKE_COMMAND)' $(BUILD)
else
explore stress test-bugs:
	@echo '$@ needs the simulator: make PORT=sim $@' >&2; exit 1
endif

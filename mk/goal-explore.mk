SEEDS ?= 1000
FIRST_SEED ?= 1
SEED_SECONDS ?= 10

.PHONY: explore stress
ifeq ($(PORT),sim)
STEP_FLAGS := -fsanitize-coverage=trace-pc
$(APP_OBJECT): APP_FLAGS += $(if $(filter calls,$(STEPS)),,$(STEP_FLAGS))
$(call objects,$(filter kernel/%,$(LIB_SOURCES))): FLAGS += $(if $(filter all,$(STEPS)),$(STEP_FLAGS))

EXPLORER := $(OUT)/weft-explore
$(EXPLORER): tools/explore.c $(OBJ)/flags
	$(Q)$(CC) -std=c11 -O2 -D_GNU_SOURCE $(WARNINGS) $< -o $@

# The replay repeats the variables of this command, since a seed belongs to one build.
is_plain = $(shell printf '%s\n' $(call quote,$(1)) | grep -qx '[[:alnum:]_./,=+@-]*' && echo yes)
shell_word = $(if $(call is_plain,$(1)),$(1),$(call quote,$(1)))
replayed = $(filter-out PORT SEEDS FIRST_SEED SEED_SECONDS WEFT_SEED,$(sort $(GIVEN)))
explore: export WEFT_REPLAY = $(strip make PORT=sim run $(foreach name,$(replayed),$(name)=$(call shell_word,$($(name)))))

explore_with = $(Q)$(EXPLORER) '$(FIRST_SEED)' '$(SEEDS)' '$(SEED_SECONDS)' $(if $(filter 1,$(VALGRIND)),$(MEMCHECK))

explore: $(APP_PROGRAM) $(EXPLORER) ## PORT=sim: run APP with SEEDS seeds from FIRST_SEED, up to the first failure
	$(explore_with) $< $(ARGS)

STRESS_PROGRAM := $(OUT)/weft-stress
STRESS_OBJECTS := $(call objects,$(addprefix tests/sim/programs/,stress.c accounts.c turns.c))
$(STRESS_OBJECTS): FLAGS = $(PROGRAM_FLAGS) $(if $(filter calls,$(STEPS)),,$(STEP_FLAGS))
$(STRESS_PROGRAM): $(STRESS_OBJECTS) $(RUNTIME)
	$(link)

stress: $(STRESS_PROGRAM) $(EXPLORER) ## PORT=sim: explore the kernel's own stress test; best with STEPS=all
	$(explore_with) $<

.PHONY: test-commands
test-commands: $(STRESS_PROGRAM)
	$(Q)sh tests/sim/programs/commands.sh '$(MAKE_COMMAND)' $(BUILD)
else
explore stress:
	@echo '$@ needs the simulator: make PORT=sim $@' >&2; exit 1
endif

SEEDS ?= 1000
FIRST_SEED ?= 1
SEED_SECONDS ?= 10

.PHONY: explore
ifeq ($(PORT),sim)
STEP_FLAGS := -fsanitize-coverage=trace-pc
$(APP_OBJECT): APP_FLAGS += $(if $(filter calls,$(STEPS)),,$(STEP_FLAGS))
$(call objects,$(wildcard kernel/*.c)): FLAGS += $(if $(filter all,$(STEPS)),$(STEP_FLAGS))

EXPLORER := $(OUT)/weft-explore
$(EXPLORER): tools/explore.c $(OUT)/flags
	$(Q)$(CC) -std=c11 -O2 -D_GNU_SOURCE $(WARNINGS) $< -o $@

# The replay repeats the variables of this command, since a seed belongs to one build.
shell_word = $(if $(filter-out $(subst ',,$(subst ",,$(subst *,,$(firstword $(1))))),$(1))$(word 2,$(1)),'$(subst ','\'',$(1))',$(1))
given = $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))
replayed = $(filter-out PORT SEEDS FIRST_SEED SEED_SECONDS WEFT_SEED,$(sort $(given)))
explore: export WEFT_REPLAY = $(strip make PORT=sim run $(foreach name,$(replayed),$(name)=$(call shell_word,$($(name)))))

explore: $(APP_PROGRAM) $(EXPLORER) ## PORT=sim: run APP with SEEDS seeds from FIRST_SEED, up to the first failure
	$(Q)$(EXPLORER) '$(FIRST_SEED)' '$(SEEDS)' '$(SEED_SECONDS)' $(if $(filter 1,$(VALGRIND)),$(MEMCHECK)) $< $(ARGS)
else
explore:
	@echo 'explore needs the simulator: make PORT=sim explore APP=file.c' >&2; exit 1
endif

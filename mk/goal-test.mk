# The portable suite and the port's own tests, in one program; and bugs that they must catch.

# TEST_FILES picks others; a word may have a star in it.
TEST_FILES ?= tests/portable/*.c tests/$(PORT)/*.c
TEST_SOURCES := $(HARNESS_SOURCES) $(wildcard $(TEST_FILES))
TEST_PROGRAM := $(OUT)/weft-tests$(EXE)

$(TEST_PROGRAM): $(call objects,$(TEST_SOURCES)) $(RUNTIME)
	$(link)

.PHONY: test
ifdef SPLIT_TESTS
include mk/split-tests.mk
else
test: $(TEST_PROGRAM) ## the target's tests; TEST=name runs one, TEST=prefix* several, TEST=+ all with preemption on
	$(Q)set -f; $(call launch,$<,$(TEST))
endif

.PHONY: mutants
mutants: ## plant bugs in kernel/ one at a time; each must fail a test. MUTANT=regex picks some
	$(Q)MAKE='$(MAKE_COMMAND)' sh tools/mutants.sh $(BUILD)/mutants '$(MUTANT)'

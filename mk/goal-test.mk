# The portable suite and the port's own tests, in one program.

TEST_SOURCES := tests/harness/harness.c tests/harness/$(if $(BOARD),bare_metal,host).c \
    $(wildcard tests/portable/*.c tests/$(PORT)/*.c)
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

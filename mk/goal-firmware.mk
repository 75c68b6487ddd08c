# The test program of a firmware that supplies no clock.

ifdef BOARD
TICK_SOURCES := tests/harness/harness.c tests/harness/bare_metal.c tests/cortex-m/core.c \
    tests/cortex-m/programs/tick_clock.c

$(OUT)/weft-tick-tests.elf: $(call objects,$(TICK_SOURCES)) $(filter-out %/tickless.c.o,$(RUNTIME))
	$(link)

.PHONY: test-systick
test-systick: $(OUT)/weft-tick-tests.elf ## a board's tests of the SysTick clock
	$(Q)set -f; $(call launch,$<,$(TEST))
endif

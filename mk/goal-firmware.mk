# The Cortex-M tests that need a program of their own, and the sharing of compiled tests.

ifdef BOARD
# Compiled with SUITE_FLAGS=-UWEFT_SWITCH_BY_CALL, the suite links with either switch, and
# SUITE_FROM=dir takes it from that other build.
SUITE_OBJECTS := $(call objects,$(wildcard tests/portable/*.c tests/cortex-m/*.c))
$(SUITE_OBJECTS): FLAGS = $(PROGRAM_FLAGS) $(SUITE_FLAGS)
ifdef SUITE_FROM
$(SUITE_OBJECTS): $(OUT)/%: $(SUITE_FROM)/$(TARGET)/%
	@mkdir -p $(@D)
	$(Q)cp $< $@
endif

TICK_SOURCES := $(HARNESS_SOURCES) tests/cortex-m/core.c $(wildcard tests/cortex-m/systick/*.c)
$(OUT)/weft-tick-tests.elf: $(call objects,$(TICK_SOURCES)) $(filter-out %/tickless.c.o,$(RUNTIME))
	$(link)

$(OUT)/stepping.elf $(OUT)/overflows.elf: $(OUT)/%.elf: $(call objects,tests/cortex-m/programs/%.c) $(RUNTIME)
	$(link)

.PHONY: test-systick test-builds test-stepping test-overflows
test-overflows: $(OUT)/overflows.elf ## ordinary code on stacks of every size, on a board
	$(Q)$(call launch,$<,)

test-stepping: override GDB_FLAGS = -nx -batch -x tests/cortex-m/programs/stepping.py
test-stepping: $(OUT)/stepping.elf ## stepping through switches in GDB, on a board
	$(Q)$(call debugger,$<)

test-systick: $(OUT)/weft-tick-tests.elf ## a board's tests of the SysTick clock
	$(Q)set -f; $(call launch,$<,$(TEST))

test-builds: export LAUNCH = $(call launch,$(OUT)/builds/program.elf,)
test-builds: $(RUNTIME) ## C++, renamed handlers and mismatched options, against a board's library
	$(Q)DIR=$(OUT)/builds GCC=$(CC) CORE='$(CORE_FLAGS)' CLANG_FLAGS='$(CLANG_FLAGS)' \
	    INCLUDES='$(PUBLIC_INCLUDES) $(SUPPORT_INCLUDES)' \
	    LINK='$(LINK_FLAGS) $(LINK_LIBS)' LIBRARY=$(LIB) SOURCES='$(LIB_SOURCES)' \
	    BOARD_OBJECTS='$(call objects,$(SUPPORT))' BOARD_SOURCES='$(SUPPORT)' \
	    tests/cortex-m/programs/builds.sh
endif

# The tests of the CMSIS-RTOS2 layer, and those of the kernel that its wider run queue bears on.

ifeq ($(PORT) $(origin CMSIS) $(CMSIS),linux command line 1)
$(error CMSIS=1 needs preemption: give PORT=sim or a BOARD)
endif

CMSIS_TEST_SOURCES := $(HARNESS_SOURCES) $(wildcard tests/cmsis/*.c) \
    $(addprefix tests/portable/,support.c bands.c inherit.c chan_buffer.c timer_probe.c timer_stop.c)

$(OUT)/weft-cmsis-tests$(EXE): $(call objects,$(CMSIS_TEST_SOURCES)) $(RUNTIME)
	$(link)

.PHONY: test-cmsis
ifeq ($(CMSIS),1)
test-cmsis: $(OUT)/weft-cmsis-tests$(EXE) ## with CMSIS=1, the tests of that layer
	$(Q)set -f; $(call launch,$<,$(TEST))
else
test-cmsis:
	@echo 'test-cmsis needs CMSIS=1, and PORT=sim or a BOARD' >&2; exit 1
endif

# The same with the layer's own SysTick handler, which firmware gets by default.
$(OBJ)/cmsis-systick.o: compat/cmsis/kernel.c $(LIB)
	$(Q)$(CC) $(LIB_FLAGS) -UWEFT_CMSIS_SYSTICK -c $< -o $@

$(OUT)/weft-cmsis-systick$(EXE): $(OBJ)/cmsis-systick.o \
    $(call objects,$(CMSIS_TEST_SOURCES) tests/cmsis/programs/no_clock.c) \
    $(filter-out %/tickless.c.o %/systick.c.o,$(RUNTIME))
	$(link)

.PHONY: test-cmsis-systick
test-cmsis-systick: $(OUT)/weft-cmsis-systick$(EXE)
	$(Q)set -f; $(call launch,$<,cmsis_started*)

$(OUT)/weft-cmsis-bench$(EXE): $(call objects,tests/cmsis/programs/bench.c) $(RUNTIME)
	$(link)

.PHONY: bench-cmsis
ifeq ($(CMSIS) $(PORT),1 cortex-m)
bench-cmsis: $(OUT)/weft-cmsis-bench$(EXE) ## with CMSIS=1 and a board, its calls among 1 to 1,000 objects
	$(Q)$(call launch,$<,)
else
bench-cmsis:
	@echo 'bench-cmsis needs CMSIS=1 BOARD=qemu-mps2' >&2; exit 1
endif

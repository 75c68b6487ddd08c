# Checks that follow a board instruction by instruction; tests/sweep/ explains them.

.PHONY: sweep masked
ifdef BOARD
SWEEP_CLOCK := $(if $(filter systick,$(CLOCK)),tick_clock.c,clock.c)
SWEEP_SOURCES := $(addprefix tests/sweep/,sweep.c play.c actions.c timers.c \
    stream_actions.c fiber_actions.c scenarios.c $(SWEEP_CLOCK) cpu.S)
SWEEP ?= full
ifneq ($(CLOCK),systick)
OWN_CLOCK := -Wl,--wrap=weft_clock_now,--wrap=weft_clock_alarm
endif
OWN_SYSTICK := -Wl,--defsym=SysTick_Handler=sweep_interrupt

$(call objects,tests/sweep/actions.c tests/sweep/tick_clock.c): FLAGS = $(LIB_FLAGS)
$(OUT)/sweep.elf: $(call objects,$(SWEEP_SOURCES)) $(filter-out %/systick.c.o,$(RUNTIME))
	$(link) $(OWN_CLOCK) $(OWN_SYSTICK)
# Without the board's clock, the library's own is linked.
$(OUT)/masked.elf: $(call objects,$(wildcard tests/sweep/workload*.c)) \
    $(filter-out %/boards/common/tickless.c.o,$(RUNTIME))
	$(link)

follow = $(call need,$(QEMU),qemu-system-arm); $(call need,python3,python3); \
    python3 -B tests/sweep/$(1) $(CROSS) $< timeout $(QEMU_SECONDS) $(call qemu,$<,ARGUMENT)

sweep: $(OUT)/sweep.elf ## land an interrupt on every instruction of the kernel's operations (BOARD)
	$(Q)$(call follow,verify.py $(SWEEP))
masked: $(OUT)/masked.elf ## the longest stretches with interrupts masked (BOARD)
	$(Q)$(call follow,masked.py $(if $(V),all,longest))
else
sweep masked:
	@echo 'make $@ needs a BOARD, such as BOARD=qemu-mps2' >&2; exit 1
endif

.PHONY: sweep-preemption
sweep-preemption: ## land a preempting fiber on every instruction, on three cores at -O2 and -Os
	$(Q)set -e; for opt in -O2 -Os; do for board in qemu-microbit qemu-mps2 qemu-mps2-an386; do \
	    $(MAKE) BOARD=$$board BUILD=$(BUILD)/sweep$$opt OPT=$$opt SWEEP=+full QEMU_SECONDS=900 sweep; \
	done; done

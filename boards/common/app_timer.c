/* The application's periodic timer. Each interrupt sets a one-shot timer afresh: under -icount,
 * QEMU drops every second interrupt of a periodic one across WFI. */
#include "bare_metal.h"

#include <weft/cortex_m.h>

static board_handler_t timer_handler;
static uint32_t period;
static uint32_t due;

static void schedule(void)
{
    due += period;
    uint32_t left = due - BOARD_COUNTER;
    if (left > period) { /* late by more than a period */
        left = period;
        due = BOARD_COUNTER + left;
    }
    board_one_shot_start(BOARD_TIMER, left != 0 ? left : 1);
}

static void on_timer(void)
{
    schedule();
    timer_handler();
}

void board_timer_start(uint32_t period_us, board_handler_t handler)
{
    board_timer_stop();
    timer_handler = handler;
    period = period_us * BOARD_TICKS_PER_US;
    due = BOARD_COUNTER;
    board_irq_attach(BOARD_TIMER_IRQ, on_timer);
    schedule();
}

void board_timer_stop(void)
{
    weft_key_t key = weft_port_lock(NULL);
    board_one_shot_stop(BOARD_TIMER);
    board_irq_cancel(BOARD_TIMER_IRQ);
    weft_port_unlock(key);
}

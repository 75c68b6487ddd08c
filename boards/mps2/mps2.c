/* The console and the timers of Arm's MPS2 and MPS3 boards. */
#include "bare_metal.h"

#include <weft/cortex_m.h>

struct uart {
    uint32_t data, state, control, interrupt, divider;
};
#define UART ((volatile struct uart *)BOARD_UART)
#define UART_TX_FULL 1U
#define UART_TX_ENABLE 1U

#ifdef BOARD_SYSTEM_COUNTER
/* The timers of the SSE-300 compare with one counter. */
struct timer {
    uint32_t count_low, count_high, unused[6], compare_low, compare_high, value, control;
};
#else
struct timer {
    uint32_t control, value, reload, interrupt;
};
#endif
#define TIMER(address) ((volatile struct timer *)(address))
#define TIMER_RUN 1U
#define TIMER_INTERRUPT 8U

struct watchdog {
    uint32_t load, value, control, interrupt;
};
#define WATCHDOG ((volatile struct watchdog *)BOARD_WATCHDOG)
#define WATCHDOG_INTERRUPT_ONLY 1U
#ifdef BOARD_SYSTEM_COUNTER
#define WATCHDOG_HZ 32000U
#else
#define WATCHDOG_HZ (BOARD_TICKS_PER_US * 1000000U)
#endif

static board_handler_t watchdog_handler;

void board_init(void)
{
    UART->divider = BOARD_TICKS_PER_US * 1000000U / 115200U;
    UART->control = UART_TX_ENABLE;
#ifdef BOARD_SYSTEM_COUNTER
    BOARD_WORD(BOARD_SYSTEM_COUNTER) = TIMER_RUN;
#endif
}

void board_console_put(char character)
{
    while ((UART->state & UART_TX_FULL) != 0) {
    }
    UART->data = (uint8_t)character;
}

uint32_t board_counter(void)
{
    return BOARD_COUNTER;
}

void board_one_shot_stop(uint32_t timer)
{
    TIMER(timer)->control = 0;
#ifndef BOARD_SYSTEM_COUNTER
    TIMER(timer)->interrupt = 1;
#endif
}

void board_one_shot_start(uint32_t timer, uint32_t ticks)
{
    board_one_shot_stop(timer);
#ifdef BOARD_SYSTEM_COUNTER
    uint32_t high;
    uint32_t low;
    do {
        high = TIMER(timer)->count_high;
        low = TIMER(timer)->count_low;
    } while (high != TIMER(timer)->count_high);
    /* Under -icount, QEMU hangs on a match that falls between two nanoseconds. */
    uint64_t match = (((uint64_t)high << 32U | low) + ticks + 3U) & ~UINT64_C(3);
    TIMER(timer)->compare_low = (uint32_t)match;
    TIMER(timer)->compare_high = (uint32_t)(match >> 32U);
    TIMER(timer)->control = TIMER_RUN;
#else
    TIMER(timer)->reload = 0;
    TIMER(timer)->value = ticks;
    TIMER(timer)->control = TIMER_RUN | TIMER_INTERRUPT;
#endif
}

void board_watchdog_start(board_handler_t handler)
{
    watchdog_handler = handler;
#ifdef BOARD_WATCHDOG_IRQ
    board_irq_attach(BOARD_WATCHDOG_IRQ, board_nmi);
#endif
    WATCHDOG->load = WATCHDOG_HZ / (1000000U / BOARD_WATCHDOG_US);
    WATCHDOG->control = WATCHDOG_INTERRUPT_ONLY;
}

void board_nmi(void)
{
    if (watchdog_handler == NULL) {
        weft_fault();
    }
    WATCHDOG->interrupt = 1;
    watchdog_handler();
}

/* The console and the timers of Arm's MPS2 boards. */
#include "bare_metal.h"

#include <weft/cortex_m.h>

struct uart {
    uint32_t data, state, control, interrupt, divider;
};
#define UART ((volatile struct uart *)BOARD_UART)
#define UART_TX_FULL 1U
#define UART_TX_ENABLE 1U

struct timer {
    uint32_t control, value, reload, interrupt;
};
#define TIMER(address) ((volatile struct timer *)(address))
#define TIMER_RUN_AND_INTERRUPT 9U

struct watchdog {
    uint32_t load, value, control, interrupt;
};
#define WATCHDOG ((volatile struct watchdog *)BOARD_WATCHDOG)
#define WATCHDOG_INTERRUPT_ONLY 1U

static board_handler_t watchdog_handler;

void board_init(void)
{
    UART->divider = BOARD_TICKS_PER_US * 1000000U / 115200U;
    UART->control = UART_TX_ENABLE;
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
    TIMER(timer)->interrupt = 1;
}

void board_one_shot_start(uint32_t timer, uint32_t ticks)
{
    board_one_shot_stop(timer);
    TIMER(timer)->reload = 0;
    TIMER(timer)->value = ticks;
    TIMER(timer)->control = TIMER_RUN_AND_INTERRUPT;
}

void board_watchdog_start(board_handler_t handler)
{
    watchdog_handler = handler;
    WATCHDOG->load = BOARD_WATCHDOG_US * BOARD_TICKS_PER_US;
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

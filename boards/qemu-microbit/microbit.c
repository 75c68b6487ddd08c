/* The micro:bit's console and timers. */
#include "bare_metal.h"

#include <weft/cortex_m.h>

#define UART(offset) BOARD_WORD(0x40002000U + (offset))
#define UART_START_TX UART(0x008U)
#define UART_TX_READY UART(0x11CU)
#define UART_ENABLE UART(0x500U)
#define UART_TX UART(0x51CU)

#define CLOCK 0x40008000U
#define CLOCK_IRQ 8U
#define START(timer) BOARD_WORD((timer) + 0x000U)
#define STOP(timer) BOARD_WORD((timer) + 0x004U)
#define CLEAR(timer) BOARD_WORD((timer) + 0x00CU)
#define CAPTURE(timer) BOARD_WORD((timer) + 0x040U)
#define MATCHED(timer, channel) BOARD_WORD((timer) + 0x140U + 4U * (channel))
#define INTERRUPT_ON(timer) BOARD_WORD((timer) + 0x304U)
#define WIDTH(timer) BOARD_WORD((timer) + 0x508U)
#define PRESCALER(timer) BOARD_WORD((timer) + 0x510U)
#define COMPARE(timer, channel) BOARD_WORD((timer) + 0x540U + 4U * (channel))
#define CHANNELS 4U
#define CHANNEL_1_INTERRUPT (1U << 17U)

static board_handler_t watchdog_handler;

static void start(uint32_t timer)
{
    WIDTH(timer) = 3;     /* 32 bits */
    PRESCALER(timer) = 4; /* 1 MHz */
    INTERRUPT_ON(timer) = CHANNEL_1_INTERRUPT;
    START(timer) = 1;
}

/* All channels match at once. With one left to wait for, QEMU under -icount would skip ahead to it
 * before it wakes the core. */
static void compare_all(uint32_t timer, uint32_t count)
{
    for (unsigned channel = 0; channel < CHANNELS; channel++) {
        COMPARE(timer, channel) = count;
        MATCHED(timer, channel) = 0;
    }
}

void board_init(void)
{
    UART_ENABLE = 4;
    UART_START_TX = 1;
    start(CLOCK);
}

void board_console_put(char character)
{
    UART_TX_READY = 0;
    UART_TX = (uint8_t)character;
    while (UART_TX_READY == 0) {
    }
}

uint32_t board_counter(void)
{
    CAPTURE(CLOCK) = 1;
    return COMPARE(CLOCK, 0);
}

void board_one_shot_stop(uint32_t timer)
{
    STOP(timer) = 1;
    MATCHED(timer, 1) = 0;
}

void board_one_shot_start(uint32_t timer, uint32_t ticks)
{
    STOP(timer) = 1;
    CLEAR(timer) = 1;
    compare_all(timer, ticks);
    start(timer);
}

static void arm_watchdog(void)
{
    COMPARE(CLOCK, 1) = board_counter() + BOARD_WATCHDOG_US;
    MATCHED(CLOCK, 1) = 0;
}

static void on_watchdog(void)
{
    arm_watchdog();
    watchdog_handler();
}

void board_watchdog_start(board_handler_t handler)
{
    watchdog_handler = handler;
    arm_watchdog();
    board_irq_cancel(CLOCK_IRQ);
    board_irq_attach(CLOCK_IRQ, on_watchdog);
}

void board_nmi(void)
{
    weft_fault();
}

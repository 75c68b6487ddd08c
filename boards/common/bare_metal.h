/* Between the code that every Cortex-M board shares and each board's own. */
#ifndef BARE_METAL_H
#define BARE_METAL_H

#include <board.h>
#include <stdbool.h>
#include <stddef.h>

#define BOARD_WORD(address) (*(volatile uint32_t *)(address))

/* Each board's defines BOARD_COUNTER, which is board_counter or its body, BOARD_TICKS_PER_US, and
 * two one-shot timers of that rate with their IRQs: BOARD_ALARM and BOARD_TIMER. */
#include <hardware.h>

/* SysTick's rate. The micro:bit's core is faster than its timers. */
#ifndef BOARD_CYCLES_PER_US
#define BOARD_CYCLES_PER_US BOARD_TICKS_PER_US
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Each board supplies these. board_init runs before main. */
void board_init(void);
void board_console_put(char character);
void board_nmi(void);

/* A counter that is independent of the kernel's arithmetic, and its rate. */
uint32_t board_counter(void);
static const uint32_t board_counter_hz = BOARD_TICKS_PER_US * 1000000U;

/* Both clear the timer's interrupt. `ticks` is not 0. */
void board_one_shot_start(uint32_t timer, uint32_t ticks);
void board_one_shot_stop(uint32_t timer);

/* Calls `handler` about every BOARD_WATCHDOG_US, from an NMI if the board has one to spare. */
#define BOARD_WATCHDOG_US 500000U
void board_watchdog_start(board_handler_t handler);

/* The shared code supplies these. board_clock_start runs before main, and sets the time to 0. */
void board_clock_start(void);
void board_irq_attach(unsigned irq, board_handler_t handler);
void board_irq_pend(unsigned irq);
void board_irq_cancel(unsigned irq);
__attribute__((noreturn)) void board_reset(void);
__attribute__((noreturn)) void board_exit(int status);

/* 0 is the most urgent and the default. Every core heeds the top two bits. */
void board_irq_prioritise(unsigned irq, uint8_t priority);

/* Stores QEMU's semihosting arguments. Returns whether they fit. */
bool board_command_line(char *buffer, size_t size);

/* The processor time that QEMU itself has used. */
uint32_t board_host_centiseconds(void);

/* An interrupt that no device raises. */
#define BOARD_SOFTWARE_IRQ 31U

#ifdef __cplusplus
}
#endif

#endif

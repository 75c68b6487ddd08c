/* Between the code that every Cortex-M board shares and each board's own. */
#ifndef BARE_METAL_H
#define BARE_METAL_H

#include <board.h>
#include <stdbool.h>
#include <stddef.h>

#define BOARD_WORD(address) (*(volatile uint32_t *)(address))

/* Each board supplies these. board_init runs before main, and starts the console and the clock. */
void board_init(void);
void board_console_put(char character);

/* A counter that is independent of the kernel's arithmetic, and its rate. */
uint32_t board_counter(void);
extern const uint32_t board_counter_hz;

/* The shared code supplies these. */
void board_irq_attach(unsigned irq, board_handler_t handler);
void board_irq_pend(unsigned irq);
void board_irq_cancel(unsigned irq);
_Noreturn void board_reset(void);
_Noreturn void board_exit(int status);

/* Stores QEMU's semihosting arguments. Returns whether they fit. */
bool board_command_line(char *buffer, size_t size);

/* An interrupt that no device raises. */
#define BOARD_SOFTWARE_IRQ 31U

#endif

/* What the demo, the tests and the benchmarks need of the hardware. It is no part of Weft: firmware
 * brings its own. On Linux a plain thread stands in for each interrupt. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*board_handler_t)(void);

/* Calls `handler` from an interrupt every `period_us`, until board_timer_stop, which the handler
 * itself may call. There is one such timer. */
void board_timer_start(uint32_t period_us, board_handler_t handler);
void board_timer_stop(void);

/* Calls `handler` from an interrupt, and returns once it has run. */
void board_interrupt(board_handler_t handler);

#ifdef __cplusplus
}
#endif

#endif

/* A firmware that runs SysTick, in a test program that leaves out the board's own clock. */
#ifndef SYSTICK_FIRMWARE_H
#define SYSTICK_FIRMWARE_H

#include "../core.h"

#define PERIOD_US 100U
#define INSTRUCTIONS_PER_US 1000U

/* The handler passes `period_us` on unless it forgets to, and calls each hook that is set. */
extern uint32_t period_us;
extern bool forgets_to_tick;
extern void (*before_tick)(void);
extern void (*after_tick)(void);
extern volatile uint32_t ticks;

void start_systick(uint32_t us);
void await_tick(void);

/* By the board's counter, which is independent of SysTick. */
uint32_t counted_us(uint32_t since);

/* check_time compares the two clocks, each from its reading at the origin. */
extern uint32_t origin_count;
extern uint64_t origin_us;
void start_and_mark_origin(void); /* with SysTick at the lowest priority */
void check_time(void);

#endif

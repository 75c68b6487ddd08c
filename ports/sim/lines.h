/* Between the simulated CPU and its interrupt controller. */
#ifndef WEFT_SIM_LINES_H
#define WEFT_SIM_LINES_H

#include "steps.h"

/* Nanoseconds. 64 bits would end before the kernel's microseconds do. */
typedef __uint128_t weft_sim_time_t;

#define WEFT_SIM_NEVER (~(weft_sim_time_t)0)
#define WEFT_SIM_LAST_US (UINT64_MAX - 1U)

/* Only cpu.c moves it. */
extern weft_sim_time_t weft_sim_now;

/* Only lines.c changes these two, which spare most steps a look at the lines. */
extern weft_sim_time_t weft_sim_next_raise; /* never later than the first that is due */
extern bool weft_sim_may_be_pending;        /* true whenever an enabled line is */

WEFT_INLINE weft_sim_time_t weft_sim_from_us(uint64_t us)
{
    return (weft_sim_time_t)us * WEFT_NS_PER_US;
}

WEFT_INLINE uint64_t weft_sim_now_us(void)
{
    return weft_sim_now < weft_sim_from_us(WEFT_SIM_LAST_US)
               ? (uint64_t)(weft_sim_now / WEFT_NS_PER_US)
               : WEFT_SIM_LAST_US;
}

/* The lines that are armed or pending. */
const weft_sim_irq_t *weft_sim_lines(void);

/* When the line will be raised next, or WEFT_SIM_NEVER. */
weft_sim_time_t weft_sim_raised_at(const weft_sim_irq_t *irq);

void weft_sim_lines_raise_due(void);

/* The most urgent pending line whose priority is numerically below `threshold`, or NULL. */
weft_sim_irq_t *weft_sim_lines_choose(unsigned threshold);

/* Its handler is about to run. */
void weft_sim_lines_acknowledge(weft_sim_irq_t *irq);

/* Whether any line that could wake a fiber may still interrupt. */
bool weft_sim_lines_may_wake(void);

/* Stops all such lines. */
void weft_sim_lines_stop(void);

#endif

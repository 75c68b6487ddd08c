#include "clock.h"

#include <weft/cortex_m.h>

uint64_t __wrap_weft_clock_now(void);
void __wrap_weft_clock_alarm(uint64_t deadline);

static volatile uint32_t now;
static volatile uint32_t alarm = UINT32_MAX;

/* Whoever stores last sees both values, so the alarm may come twice but is never missed. */
static void ring_if_due(void)
{
    if (alarm <= now) {
        alarm = UINT32_MAX;
        weft_clock_interrupt();
    }
}

uint64_t __wrap_weft_clock_now(void)
{
    return now;
}

void __wrap_weft_clock_alarm(uint64_t deadline)
{
    alarm = deadline < UINT32_MAX ? (uint32_t)deadline : UINT32_MAX;
    ring_if_due();
}

void clock_set(uint32_t us)
{
    now = us;
    ring_if_due();
}

/* The clock of a firmware that supplies none. It only reads SysTick, which stays the firmware's.
 *
 * Time is the sum of the ticks plus the part of a period that the counter shows. It begins at the
 * first tick, because until then the length of a period is unknown. */
#include "port.h"

/* All under the mask. */
static struct {
    uint64_t last_tick;
    uint64_t latest; /* no reading may be earlier than this one */
    uint64_t alarm;  /* 0: none */
    uint32_t period; /* 0 until the first tick */
} tick;

/* period * part / whole in 32 bits, since a 64-bit division is larger than all this file. */
static uint32_t scale(uint32_t period, uint32_t part, uint32_t whole)
{
    while (period != 0 && whole > UINT32_MAX / period) {
        part /= 2;
        whole /= 2;
    }
    return period * part / whole;
}

__attribute__((weak)) uint64_t weft_clock_now(void)
{
    weft_key_t key = weft_port_lock(NULL);
    uint64_t now = tick.last_tick;
    uint32_t period = tick.period;
    uint32_t whole = WEFT_SYST_RVR + 1U;
    uint32_t left = WEFT_SYST_CVR;
    /* Not COUNTFLAG: reading clears it, and vendors' delay loops wait for it. */
    if ((WEFT_ICSR & WEFT_ICSR_PENDSTSET) != 0) {
        left = WEFT_SYST_CVR;
        now += period;
    }
    weft_port_unlock(key);

    /* The tick comes as the counter reaches 0. A new reload value may be below the count. */
    now += scale(period, left != 0 && left < whole ? whole - left : 0, whole);

    /* The firmware may restart the counter, and an ISR may come between the entry of the SysTick
     * handler, which clears the pending bit, and its call. */
    key = weft_port_lock(NULL);
    now = tick.latest = now > tick.latest ? now : tick.latest;
    weft_port_unlock(key);
    return now;
}

/* Without ticks a sleep would never end, so the first one waits to see a tick. The counter shows
 * the wraps: the firmware's handler may clear COUNTFLAG. */
static void expect_tick(void)
{
    unsigned wraps = 0;
    uint32_t left = 0;
    while (*(volatile uint32_t *)&tick.period == 0) {
        uint32_t before = left;
        left = WEFT_SYST_CVR;
        wraps += left > before; /* also at the first reading */
        if ((~WEFT_SYST_CSR & WEFT_SYST_CSR_RUNS_AND_INTERRUPTS) != 0 || WEFT_SYST_RVR == 0 ||
            wraps > 3) {
            weft_panic("SysTick does not call weft_clock_tick");
        }
    }
}

__attribute__((weak)) void weft_clock_alarm(uint64_t deadline)
{
    if (WEFT_CHECKS && deadline != UINT64_MAX && !weft_port_cannot_switch()) {
        expect_tick();
    }
    weft_key_t key = weft_port_lock(NULL);
    tick.alarm = deadline;
    weft_port_unlock(key);
    if (deadline <= weft_clock_now()) {
        weft_clock_interrupt();
    }
}

/* Releases the lock. */
static void advance(weft_key_t key, uint64_t us)
{
    tick.last_tick += us;
    bool due = tick.alarm != 0 && tick.alarm <= tick.last_tick;
    weft_port_unlock(key);
    if (due) {
        weft_clock_interrupt();
    }
}

void weft_clock_tick(uint32_t period_us)
{
    weft_key_t key = weft_port_lock(NULL);
    uint32_t elapsed = tick.period != 0 ? period_us : 0;
    tick.period = period_us;
    advance(key, elapsed);
}

void weft_clock_skip(uint64_t us)
{
    advance(weft_port_lock(NULL), us);
}

/* The clock of a firmware that supplies none. It only reads SysTick, which stays the firmware's,
 * and not even COUNTFLAG: reading clears that, and vendors' delay loops wait for it.
 *
 * Time is a period for each wrap of the counter, plus the part of one that the counter shows. It
 * begins at the first tick, because until then the length of a period is unknown. Whoever first
 * sees a wrap counts it, so the time goes on while the handler is held up. */
#include "firmware.h"

#define SYSTICK_EXCEPTION 15U

/* Wraps whose weft_clock_tick is still to come: of a handler that has been entered, and of the
 * pending one. */
#define ENTERED 1U
#define PENDING 2U

/* Whether an ISR can tell that it has preempted the handler, and PendSV is there to tell more. */
#define SEES_HANDLER (__ARM_ARCH > 6)
#define MARKS_CALL (SEES_HANDLER && !WEFT_SWITCH_BY_CALL)

/* All under the mask, but for stores of true to `returned`. */
static struct {
    uint64_t last_wrap;
    uint64_t latest; /* no reading may be earlier than this one */
    uint64_t alarm;  /* 0: none */
    uint32_t period; /* 0 until the first tick */
    uint32_t left;   /* the counter less one, as last read: the tick comes as it reaches 0 */
    uint8_t counted; /* ENTERED and PENDING, if that wrap is in last_wrap */
    bool returned;   /* the handler has returned since its last call */
    bool marked;     /* that call set port_mark for PendSV to clear, which comes no sooner */
} tick;

/* Counts the wraps since the last reading. `owed` is ENTERED for weft_clock_tick, otherwise 0. */
static void read_counter(uint32_t owed)
{
    uint32_t counted = tick.counted;
    uint32_t left = WEFT_SYST_CVR - 1U;
    if ((WEFT_ICSR & WEFT_ICSR_PENDSTSET) != 0) {
        left = WEFT_SYST_CVR - 1U;
        owed |= PENDING;
    } else if (counted >= PENDING) {
        counted = ENTERED;
    }
    bool wrapped = left > tick.left;
    tick.left = left;

    bool active = SEES_HANDLER ? (WEFT_SHCSR & WEFT_SHCSR_SYSTICKACT) != 0
                               : weft_cortex_m_ipsr() == SYSTICK_EXCEPTION;
    bool returned =
        tick.returned || (MARKS_CALL && tick.marked && weft_the_vcpu.head.port_mark == 0);
    if (!active && (SEES_HANDLER || weft_cortex_m_ipsr() == 0)) {
        tick.returned = true;
        counted &= owed;
    } else if ((active && returned) || (wrapped && owed == 0)) {
        owed |= ENTERED;
    }

    /* With no tick owed, a count that has risen was restarted by the firmware. */
    uint32_t fresh = owed & ~counted;
    tick.counted = (uint8_t)(counted | owed);
    if (fresh != 0 || (wrapped && owed != 0)) {
        tick.last_wrap += tick.period << (fresh == (ENTERED | PENDING));
    }
}

__attribute__((weak)) uint64_t weft_clock_now(void)
{
    weft_key_t key = weft_port_lock(NULL);
    read_counter(0);
    uint64_t now = tick.last_wrap;
    uint32_t period = tick.period;
    uint32_t left = tick.left;
    weft_port_unlock(key);

    /* In 32 bits, since a 64-bit division is larger than all this file. A new reload value may be
     * below the count. */
    uint32_t whole = WEFT_SYST_RVR;
    if (left < whole && period != 0) {
        uint32_t part = whole++ - left;
        for (; whole > UINT32_MAX / period; whole /= 2) {
            part /= 2;
        }
        now += period * part / whole;
    }

    /* The firmware may have restarted the counter. */
    key = weft_port_lock(NULL);
    now = tick.latest = now > tick.latest ? now : tick.latest;
    weft_port_unlock(key);
    return now;
}

/* The counter shows the wraps, since the firmware's handler may clear COUNTFLAG. */
bool weft_cortex_m_await_first_tick(void)
{
    unsigned wraps = 0;
    uint32_t left = 0;
    while (*(volatile uint32_t *)&tick.period == 0) {
        uint32_t before = left;
        left = WEFT_SYST_CVR;
        wraps += left > before; /* also at the first reading */
        if ((~WEFT_SYST_CSR & WEFT_SYST_CSR_RUNS_AND_INTERRUPTS) != 0 || WEFT_SYST_RVR == 0 ||
            wraps > 3) {
            return false;
        }
    }
    return true;
}

/* Without ticks a sleep would never end. */
static void expect_ticks(void)
{
    if (!weft_cortex_m_await_first_tick()) {
        weft_panic("SysTick does not call weft_clock_tick");
    }
}

/* A deadline that has passed since the last tick waits for the next like any other. Otherwise work
 * with the period of the tick would run twice at every second one. */
__attribute__((weak)) void weft_clock_alarm(uint64_t deadline)
{
    if (deadline != UINT64_MAX && !weft_port_in_isr() && !weft_port_is_masked()) {
        expect_ticks();
    }
    weft_key_t key = weft_port_lock(NULL);
    tick.alarm = deadline;
    bool due = deadline <= tick.last_wrap;
    weft_port_unlock(key);
    if (due) {
        weft_clock_interrupt();
    }
}

void weft_clock_tick(uint32_t period_us)
{
    weft_key_t key = weft_port_lock(NULL);
    read_counter(ENTERED);
    tick.counted &= PENDING;
    tick.returned = false;
    if (MARKS_CALL) {
        /* Outside weft_run, PendSV may have any priority and any handler. */
        tick.marked = weft_the_vcpu.head.current != NULL;
        weft_the_vcpu.head.port_mark = tick.marked;
        WEFT_ICSR = tick.marked ? WEFT_ICSR_PENDSVSET : 0;
    }
    if (tick.period != 0) {
        tick.last_wrap = tick.last_wrap - tick.period + period_us;
    }
    tick.period = period_us;
    /* A deadline in the period that now begins may have passed by the time the kernel looks. */
    bool due = tick.alarm - 1U < tick.last_wrap + period_us;
    weft_port_unlock(key);
    if (due) {
        weft_clock_interrupt();
    }
}

#if WEFT_CMSIS
uint64_t weft_cortex_m_last_tick(uint32_t period_us)
{
    /* No alarm has been set here if the firmware has a clock of its own. */
    return tick.alarm != 0 && tick.period == period_us ? tick.last_wrap : 0;
}
#endif

void weft_clock_skip(uint64_t us)
{
    weft_key_t key = weft_port_lock(NULL);
    tick.last_wrap += us;
    uint64_t alarm = tick.alarm;
    weft_port_unlock(key);
    if (alarm - 1U < weft_clock_now()) {
        weft_clock_interrupt();
    }
}

/* Prepares for an ISR that preempts the next handler before its call. ARMv6-M does not show that
 * the handler is active, so there only a reading from late in the period gives the wrap away. */
static void expect_wrap(void)
{
    if (SEES_HANDLER) {
        *(volatile bool *)&tick.returned = true;
    } else {
        weft_key_t key = weft_port_lock(NULL);
        read_counter(0);
        weft_port_unlock(key);
    }
}

/* Some chips stop SysTick in WFI, and no test of that would come back from one that does. */
bool weft_cortex_m_idle_awake(const struct weft_vcpu *vcpu)
{
    if (tick.period == 0) {
        return false;
    }
    weft_vcpu_allow_preemption();
    do {
        expect_wrap();
    } while (!weft_vcpu_has_work(vcpu) && weft_vcpu_has_fibers(vcpu));
    weft_cortex_m_others_ran();
    return true;
}

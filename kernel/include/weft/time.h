/* Time and sleep. Time is monotonic microseconds in 64 bits and never wraps. Every wait takes an
 * absolute deadline, so a call that is retried keeps its limit. */
#ifndef WEFT_TIME_H
#define WEFT_TIME_H

#include <weft/private/base.h>

WEFT_BEGIN_C

typedef struct {
    uint64_t private_;
} weft_deadline_t;

#define WEFT_NO_WAIT WEFT_LITERAL(weft_deadline_t, 0)
#define WEFT_FOREVER WEFT_LITERAL(weft_deadline_t, UINT64_MAX)

/* Anywhere. */
uint64_t weft_now(void);

/* Anywhere. The moment at which weft_now() reaches `us`. */
WEFT_INLINE weft_deadline_t weft_at(uint64_t us)
{
    return WEFT_LITERAL(weft_deadline_t, us);
}

/* Anywhere. At least `us` from now. 0 is WEFT_NO_WAIT, and 2^62 or more is WEFT_FOREVER. */
static inline weft_deadline_t weft_after(uint64_t us)
{
    if (us == 0 || us >> 62U != 0) {
        return weft_at(us == 0 ? 0 : UINT64_MAX);
    }
    uint64_t now = weft_now();
    if (now >> 62U != 0) {
        __builtin_unreachable(); /* that is 146,000 years */
    }
    return weft_at(now + us + 1U); /* the clock rounds down, and a wait must not end early */
}

/* Fiber. Returns 0, never early, or -code when interrupted. 0 yields; UINT64_MAX is for ever. */
int weft_sleep(uint64_t us);
int weft_sleep_until(weft_deadline_t deadline);

WEFT_END_C

#endif

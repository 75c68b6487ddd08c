/* Event flags: 32 bits that stay set until they are cleared or consumed. All zero is a valid set.
 * Setting examines the waiters in queue order, so one that consumes a flag hides it from those
 * behind it. */
#ifndef WEFT_EVENTS_H
#define WEFT_EVENTS_H

#include <weft/private/inline.h>

WEFT_BEGIN_C

typedef struct {
    struct weft_waitq queue_;
    struct weft_waiter *cursor_; /* the next to examine, while a set is under way */
    uint32_t flags_;
} weft_events_t;

#define WEFT_EVENTS_INIT(flags)                                                                    \
    {                                                                                              \
        WEFT_WAITQ_INIT, NULL, (flags)                                                             \
    }

/* A mode is ANY or ALL, optionally with CONSUME, which clears the flags that matched. */
#define WEFT_EVENTS_ANY 0U
#define WEFT_EVENTS_ALL 1U
#define WEFT_EVENTS_CONSUME 2U

void weft_events_init(weft_events_t *events, uint32_t flags);

/* Anywhere. */
void weft_events_set(weft_events_t *events, uint32_t flags);

/* Anywhere. Both return the flags as they were. */
uint32_t weft_events_clear(weft_events_t *events, uint32_t flags);
uint32_t weft_events_get(weft_events_t *events);

/* On success stores the flags of `mask` that were set in `matched`, which may be NULL. -EINVAL for
 * an empty mask or an unknown mode. */
int weft_events_wait(weft_events_t *events, uint32_t mask, unsigned mode, uint32_t *matched,
                     weft_deadline_t deadline);

struct weft_events_request {
    uint32_t mask;
    unsigned mode;
    uint32_t *matched;
};

WEFT_END_C

#endif

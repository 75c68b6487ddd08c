/* The trace ring. Each event holds a copy of its name and points only at constants, so it stands
 * alone whatever is overwritten or freed. */
#ifndef WEFT_INSPECT_TRACE_H
#define WEFT_INSPECT_TRACE_H

#include "snapshot.h"

#include <weft/trace.h>

enum weft_event_type {
    WEFT_EVENT_TURN, /* recorded at its end, so a long one outlives the events within it */
    WEFT_EVENT_WAKE,
    WEFT_EVENT_MARK,
    WEFT_EVENT_TIMER_BEGIN,
    WEFT_EVENT_TIMER_END,
    WEFT_EVENT_INTERRUPT_BEGIN,
    WEFT_EVENT_INTERRUPT_END
};

/* Where an event was recorded. */
enum weft_origin { WEFT_IN_FIBER, WEFT_IN_TIMER, WEFT_IN_KERNEL, WEFT_IN_ISR, WEFT_IN_THREAD };

struct weft_event {
    uint64_t ns;
    union {
        uint64_t began_ns; /* of a turn */
        uintptr_t timer;
        struct {
            uint32_t actor; /* with WEFT_IN_FIBER, that fiber */
            int32_t value;  /* of a mark; the result of a wait */
        };
    };
    const char *reason; /* what follows a turn; the cause of a wake */
    uint32_t subject;   /* the low half of a fiber's id, or the number of an interrupt */
    uint16_t vcpu;
    uint8_t type;
    uint8_t origin;
    char text[WEFT_NAME_SIZE];
};
_Static_assert(sizeof(struct weft_event) == WEFT_TRACE_SIZE(1) - WEFT_TRACE_SIZE(0), "trace.h");

struct weft_trace {
    weft_lock_t lock;
    bool recording; /* also read without the lock, as a hint */
    unsigned exports;
    struct weft_event *events;
    size_t capacity;
    size_t next;
    uint64_t recorded;
    uint64_t started_ns;
    uint64_t stopped_ns;
};

extern struct weft_trace weft_trace;

/* Under any other lock. */
WEFT_INLINE weft_key_t weft_trace_lock(void)
{
#if WEFT_PORT_MANY_VCPUS
    return weft_port_lock_at(&weft_trace.lock, WEFT_LOCK_TRACE);
#else
    return weft_port_lock(&weft_trace.lock);
#endif
}

/* Under any lock. On one vCPU it never repeats itself, so events keep their order. */
uint64_t weft_insight_now(void);

void weft_trace_turn(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber,
                     uint64_t began_ns, uint64_t ended_ns, const char *then);

#endif

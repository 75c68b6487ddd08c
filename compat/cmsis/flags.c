/* Thread flags and event flags. Unlike weft_events_t, they report every flag that was set. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

/* A thread begins the same way. */
struct __attribute__((may_alias)) events {
    struct weft_cmsis_object object;
    struct weft_cmsis_flags flags;
};

_Static_assert(offsetof(struct events, flags) == offsetof(struct weft_cmsis_thread, flags),
               "see above");

struct request {
    uint32_t mask;
    uint32_t least; /* a value that the flags under the mask reach only if the wait is over */
    uint32_t options;
    uint32_t seen;
};

WEFT_INLINE bool take(struct weft_cmsis_flags *flags, struct request *request)
{
    uint32_t bits = flags->bits;
    uint32_t matched = bits & request->mask;
    if (matched < request->least) {
        return false;
    }
    request->seen = bits;
    if ((request->options & osFlagsNoClear) == 0) {
        flags->bits = bits ^ matched;
    }
    return true;
}

/* Under the lock. */
static WEFT_NOINLINE void wake_each_that_matches(struct weft_cmsis_flags *flags)
{
    for (struct weft_waiter *next = flags->queue.first; next != NULL && flags->bits != 0;) {
        struct weft_waiter *waiter = next;
        next = weft_waitq_next(&flags->queue, waiter);
        if (take(flags, waiter->data)) {
            weft_waitq_wake(&flags->queue, waiter, 0);
        }
    }
}

WEFT_INLINE bool lock(void *id, enum weft_cmsis_type type, uint32_t bits, uint32_t timeout,
                      weft_key_t *key)
{
    return WEFT_LIKELY((bits & osFlagsError) == 0) && weft_cmsis_lock(id, type, timeout, key);
}

static uint32_t set(struct events *events, uint32_t bits, enum weft_cmsis_type type)
{
    weft_key_t key;
    if (!lock(events, type, bits, 0, &key)) {
        return osFlagsErrorParameter;
    }
    struct weft_cmsis_flags *flags = &events->flags;
    flags->bits |= bits;
    const struct weft_waiter *first = flags->queue.first;
    if (first != NULL) {
        if (take(flags, first->data)) {
            weft_waitq_wake_first(&flags->queue);
        }
        if (WEFT_UNLIKELY(flags->queue.first != NULL)) {
            wake_each_that_matches(flags);
        }
    }
    bits = flags->bits;
    weft_waitq_unlock(&flags->queue, key);
    return bits;
}

static uint32_t clear(struct events *events, uint32_t bits, enum weft_cmsis_type type)
{
    weft_key_t key;
    if (!lock(events, type, bits, 0, &key)) {
        return osFlagsErrorParameter;
    }
    uint32_t before = events->flags.bits;
    events->flags.bits = before & ~bits;
    weft_port_unlock(key);
    return before;
}

/* Under the lock, which it releases. */
WEFT_INLINE uint32_t await(struct weft_cmsis_flags *flags, weft_key_t key, uint32_t mask,
                           uint32_t options, uint32_t timeout)
{
    struct request request;
    request.mask = mask;
    request.least = (options & osFlagsWaitAll) != 0 ? mask : 1;
    request.options = options;
    if (take(flags, &request)) {
        weft_port_unlock(key);
        return request.seen;
    }
    osStatus_t status = weft_cmsis_wait(&flags->queue, key, timeout, &request);
    return status == osOK ? request.seen : (uint32_t)status;
}

/* The calling thread; NULL in an ISR or a native fiber. */
WEFT_INLINE void *caller(void)
{
    return weft_in_fiber() ? weft_cmsis_thread_of(weft_running_owner()) : NULL;
}

static uint32_t refuse_caller(void)
{
    return weft_port_in_isr() ? osFlagsErrorISR : osFlagsErrorUnknown;
}

uint32_t osThreadFlagsSet(osThreadId_t thread_id, uint32_t flags)
{
    if (weft_cmsis_is(thread_id, WEFT_CMSIS_THREAD) &&
        WEFT_UNLIKELY(((const struct weft_cmsis_thread *)thread_id)->has_ended)) {
        return osFlagsErrorResource;
    }
    return set(thread_id, flags, WEFT_CMSIS_THREAD);
}

uint32_t osThreadFlagsClear(uint32_t flags)
{
    void *self = caller();
    return self != NULL ? clear(self, flags, WEFT_CMSIS_THREAD) : refuse_caller();
}

uint32_t osThreadFlagsGet(void)
{
    void *self = caller();
    return self != NULL ? clear(self, 0, WEFT_CMSIS_THREAD) : 0;
}

uint32_t osThreadFlagsWait(uint32_t flags, uint32_t options, uint32_t timeout)
{
    struct events *self = caller();
    if (WEFT_UNLIKELY(self == NULL || (flags & osFlagsError) != 0)) {
        return self == NULL ? refuse_caller() : osFlagsErrorParameter;
    }
    return await(&self->flags, weft_port_lock(NULL), flags, options, timeout);
}

osEventFlagsId_t osEventFlagsNew(const osEventFlagsAttr_t *attr)
{
    struct events *events =
        weft_cmsis_create(WEFT_CMSIS_EVENTS, sizeof *events, WEFT_CMSIS_ATTRIBUTES(attr));
    if (events != NULL) {
        events->flags.queue.kind = WEFT_WAIT_EVENTS;
    }
    return events;
}

const char *osEventFlagsGetName(osEventFlagsId_t ef_id)
{
    return weft_cmsis_name(ef_id, WEFT_CMSIS_EVENTS);
}

uint32_t osEventFlagsSet(osEventFlagsId_t ef_id, uint32_t flags)
{
    return set(ef_id, flags, WEFT_CMSIS_EVENTS);
}

uint32_t osEventFlagsClear(osEventFlagsId_t ef_id, uint32_t flags)
{
    return clear(ef_id, flags, WEFT_CMSIS_EVENTS);
}

uint32_t osEventFlagsGet(osEventFlagsId_t ef_id)
{
    uint32_t bits = clear(ef_id, 0, WEFT_CMSIS_EVENTS);
    return (bits & osFlagsError) == 0 ? bits : 0;
}

uint32_t osEventFlagsWait(osEventFlagsId_t ef_id, uint32_t flags, uint32_t options,
                          uint32_t timeout)
{
    struct events *events = ef_id;
    weft_key_t key;
    if (!lock(events, WEFT_CMSIS_EVENTS, flags, timeout, &key)) {
        return osFlagsErrorParameter;
    }
    return await(&events->flags, key, flags, options, timeout);
}

osStatus_t osEventFlagsDelete(osEventFlagsId_t ef_id)
{
    return weft_cmsis_delete(ef_id, WEFT_CMSIS_EVENTS, false);
}

#endif

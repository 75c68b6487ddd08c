#include "select.h"

static bool is_valid(const weft_events_t *events, uint32_t mask, unsigned mode)
{
    return events != NULL && mask != 0 && mode <= (WEFT_EVENTS_ALL | WEFT_EVENTS_CONSUME);
}

/* The flags that satisfy `request`, or 0. */
static uint32_t match(const weft_events_t *events, const struct weft_events_request *request)
{
    uint32_t set = events->flags_ & request->mask;
    return (request->mode & WEFT_EVENTS_ALL) == 0 || set == request->mask ? set : 0;
}

static void take(weft_events_t *events, const struct weft_events_request *request, uint32_t matched)
{
    if ((request->mode & WEFT_EVENTS_CONSUME) != 0) {
        events->flags_ &= ~matched;
    }
    if (request->matched != NULL) {
        *request->matched = matched;
    }
}

/* Examines the waiters from the cursor on. Every call does this before it looks at the flags, so an
 * ISR that comes during a pause first completes the set that it has interrupted. Flags are only
 * cleared meanwhile, so examining a waiter twice changes nothing. */
static void settle(weft_events_t *events, weft_key_t key)
{
    struct weft_waitq *queue = &events->queue_;
    if (events->cursor_ == NULL) {
        return;
    }
    weft_preempt_hold(); /* keeps the choice of who runs out of the masked time */
    for (; events->cursor_ != NULL; weft_waitq_pause(key)) {
        struct weft_waiter *waiter = events->cursor_;
        if (queue->disturbed) {
            queue->disturbed = false;
            events->cursor_ = queue->first;
            continue;
        }
        const struct weft_events_request *request = waiter->data;
        uint32_t matched = match(events, request);
        struct weft_waiter *behind = events->flags_ != 0 ? weft_waitq_next(queue, waiter) : NULL;
        if (WEFT_PORT_HAS_ISRS && matched != 0) {
            weft_waitq_pause(key);
            if (events->cursor_ != waiter || queue->disturbed) {
                continue;
            }
        }
        events->cursor_ = behind;
        if (matched != 0 && weft_waitq_wake(queue, waiter, 0) != NULL) {
            take(events, request, matched);
        }
    }
    weft_preempt_release();
}

/* Clears, then sets, and returns the flags as they were. */
static uint32_t change(weft_events_t *events, uint32_t clear, uint32_t set)
{
    weft_key_t key = weft_port_lock(&events->queue_.lock);
    settle(events, key);
    uint32_t before = events->flags_;
    events->flags_ = (before & ~clear) | set;
    if ((set & ~before) != 0) {
        events->cursor_ = events->queue_.first;
        settle(events, key);
    }
    weft_waitq_unlock(&events->queue_, key);
    return before;
}

void weft_events_init(weft_events_t *events, uint32_t flags)
{
    *events = (weft_events_t)WEFT_EVENTS_INIT(flags);
}

void weft_events_set(weft_events_t *events, uint32_t flags)
{
    change(events, 0, flags);
}

uint32_t weft_events_clear(weft_events_t *events, uint32_t flags)
{
    return change(events, flags, 0);
}

uint32_t weft_events_get(weft_events_t *events)
{
    return change(events, 0, 0);
}

/* Inline, so that the deepest chain of a select does not go on into a wait. */
WEFT_INLINE int await(weft_events_t *events, struct weft_events_request *request,
                      weft_deadline_t deadline)
{
    weft_key_t key = weft_port_lock(&events->queue_.lock);
    settle(events, key);
    uint32_t set = match(events, request);
    if (set == 0) {
        events->queue_.kind = WEFT_WAIT_EVENTS;
        return weft_wait_until(&events->queue_, key, deadline, request);
    }
    take(events, request, set);
    weft_port_unlock(key);
    return 0;
}

int weft_events_wait(weft_events_t *events, uint32_t mask, unsigned mode, uint32_t *matched,
                     weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    if (!is_valid(events, mask, mode)) {
        return -WEFT_EINVAL;
    }
    struct weft_events_request request = {mask, mode, matched};
    return await(events, &request, deadline);
}

static int probe(const weft_case_t *choice)
{
    return match(WEFT_CONTAINER(choice->queue_, weft_events_t, queue_), &choice->request_) != 0;
}

static int attempt(weft_case_t *choice)
{
    return await(WEFT_CONTAINER(choice->queue_, weft_events_t, queue_), &choice->request_,
                 WEFT_NO_WAIT);
}

weft_case_t weft_case_events(weft_events_t *events, uint32_t mask, unsigned mode, uint32_t *matched)
{
    static const struct weft_case_type type = {attempt, probe, WEFT_WAIT_EVENTS, false};
    return (weft_case_t){.type_ = &type,
                         .queue_ = is_valid(events, mask, mode) ? &events->queue_ : NULL,
                         .request_ = {mask, mode, matched}};
}

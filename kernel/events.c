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

static uint32_t consumed(const struct weft_events_request *request, uint32_t matched)
{
    return (request->mode & WEFT_EVENTS_CONSUME) != 0 ? matched : 0;
}

static void report(const struct weft_events_request *request, uint32_t matched)
{
    if (request->matched != NULL) {
        *request->matched = matched;
    }
}

/* Examines the waiters from the cursor on. Every call does this before it looks at the flags, so an
 * ISR that comes during a pause first completes the set that it has interrupted. */
static void settle(weft_events_t *events, weft_key_t key, struct weft_fiber **claimed)
{
    struct weft_waiter *waiter;
    while ((waiter = events->cursor_) != NULL) {
        const struct weft_events_request *request = waiter->data;
        uint32_t matched = match(events, request);
        uint32_t used = consumed(request, matched);
        weft_port_pause(key);
        if (events->cursor_ != waiter) {
            continue; /* an ISR has been here, and has left no cursor */
        }
        events->cursor_ = waiter->next != events->queue_.first ? waiter->next : NULL;
        if (matched != 0) {
            struct weft_fiber *fiber = weft_waiter_claim(waiter);
            events->flags_ &= fiber != NULL ? ~used : UINT32_MAX;
            if (events->flags_ == 0) {
                events->cursor_ = NULL;
            }
            if (weft_waitq_dismiss(&events->queue_, key, waiter, fiber)) {
                report(request, matched);
                weft_chain_append(claimed, fiber);
            }
        }
        weft_port_pause(key);
    }
}

/* Clears, then sets, and returns the flags as they were. */
static uint32_t change(weft_events_t *events, uint32_t clear, uint32_t set)
{
    struct weft_fiber *claimed = NULL;
    weft_key_t key = weft_port_lock(&events->queue_.lock);
    settle(events, key, &claimed);
    uint32_t before = events->flags_;
    events->flags_ = (before & ~clear) | set;
    if ((set & ~before) != 0) {
        events->cursor_ = events->queue_.first;
        weft_port_pause(key);
        settle(events, key, &claimed);
    }
    weft_wake_chain(key, claimed, 0);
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

static bool is_satisfied(struct weft_waitq *queue, void *request)
{
    return match(WEFT_CONTAINER(queue, weft_events_t, queue_), request) != 0;
}

int weft_events_wait(weft_events_t *events, uint32_t mask, unsigned mode, uint32_t *matched,
                     weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -EPERM;
    }
    if (!is_valid(events, mask, mode)) {
        return -EINVAL;
    }
    if (weft_port_in_isr()) {
        weft_events_get(events); /* only an ISR can find a set under way */
    }
    struct weft_events_request request = {mask, mode, matched};
    weft_key_t key = weft_port_lock(&events->queue_.lock);
    uint32_t set;
    while ((set = match(events, &request)) == 0) {
        events->queue_.kind = WEFT_WAIT_EVENTS;
        int result = weft_wait_unless(&events->queue_, key, deadline, &request, is_satisfied);
        if (!weft_wait_looks_again(result)) {
            return result;
        }
        key = weft_port_lock(&events->queue_.lock);
    }
    events->flags_ &= ~consumed(&request, set);
    weft_port_unlock(key);
    report(&request, set);
    return 0;
}

static int probe(const weft_case_t *choice)
{
    return match(WEFT_CONTAINER(choice->queue_, weft_events_t, queue_), &choice->request_) != 0;
}

static int attempt(weft_case_t *choice)
{
    const struct weft_events_request *request = &choice->request_;
    return weft_events_wait(WEFT_CONTAINER(choice->queue_, weft_events_t, queue_), request->mask,
                            request->mode, request->matched, WEFT_NO_WAIT);
}

weft_case_t weft_case_events(weft_events_t *events, uint32_t mask, unsigned mode, uint32_t *matched)
{
    static const struct weft_case_type type = {attempt, probe, WEFT_WAIT_EVENTS, false};
    return (weft_case_t){.type_ = &type,
                         .queue_ = is_valid(events, mask, mode) ? &events->queue_ : NULL,
                         .request_ = {mask, mode, matched}};
}

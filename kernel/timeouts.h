/* The sleep queue: a pairing heap of timeouts. Only code on its vCPU touches it. */
#ifndef WEFT_TIMEOUTS_H
#define WEFT_TIMEOUTS_H

#include "port.h"

/* Weak: every timeout has a fiber unless the program uses timers. */
void weft_timer_expire(struct weft_vcpu *vcpu, struct weft_timeout *timeout) __attribute__((weak));

WEFT_INLINE bool weft_timeout_precedes(const struct weft_timeout *a, const struct weft_timeout *b)
{
    if (WEFT_LIKELY(a->deadline > b->deadline)) {
        return false;
    }
    return a->deadline < b->deadline || a->order - b->order > INT32_MAX;
}

/* Puts `timeout` at the front of the list of siblings that `link` points to. */
WEFT_HOT void weft_timeout_push(struct weft_timeout **link, struct weft_timeout *timeout)
{
    struct weft_timeout *sibling = *link;
    timeout->sibling = sibling;
    timeout->link = link;
    *link = timeout;
    if (sibling != NULL) {
        sibling->link = &timeout->sibling;
    }
}

/* Adds a timeout whose deadline and fiber are set, in constant time. */
WEFT_HOT void weft_timeouts_add(struct weft_vcpu *vcpu, struct weft_timeout *timeout)
{
    struct weft_timeout *root = vcpu->timeouts;
    timeout->child = NULL;
    uint32_t arrival = vcpu->arrivals++;
    timeout->order = weft_port_timeout_order(arrival);
    if (root != NULL) {
        /* Unless the port shuffles them, a newcomer loses a tie. */
        if (WEFT_LIKELY(timeout->order == arrival ? timeout->deadline >= root->deadline
                                                  : !weft_timeout_precedes(timeout, root))) {
            weft_timeout_push(&root->child, timeout);
            return;
        }
        vcpu->timeouts = NULL;
        weft_timeout_push(&timeout->child, root);
    }
    weft_timeout_push(&vcpu->timeouts, timeout);
    /* An alarm for an earlier deadline that has gone is left alone: it costs one idle look. */
    if (timeout->deadline < vcpu->armed) {
        vcpu->armed = timeout->deadline;
        weft_port_alarm(vcpu, timeout->deadline);
    }
}

/* Melds a list of siblings into one tree. */
struct weft_timeout *weft_timeouts_meld_all(struct weft_timeout *list);

/* Its children take its place as one tree, so the heap's vCPU need not be known. */
WEFT_HOT void weft_timeouts_remove(struct weft_timeout *timeout)
{
    struct weft_timeout **link = timeout->link;
    struct weft_timeout *child = timeout->child;
    struct weft_timeout *sibling = timeout->sibling;
    *link = sibling;
    if (child != NULL) {
        weft_timeout_push(link, child->sibling != NULL ? weft_timeouts_meld_all(child) : child);
    } else if (sibling != NULL) {
        sibling->link = link;
    }
}

/* The same two out of line, for all but the hottest path. This removal also clears `link`. */
void weft_timeouts_add_compact(struct weft_vcpu *vcpu, struct weft_timeout *timeout);
void weft_timeouts_remove_compact(struct weft_timeout *timeout);

/* Ends the waits and fires the timers that are due, and arms the port for the next. */
void weft_timeouts_expire(struct weft_vcpu *vcpu);

/* The first deadline, or UINT64_MAX. */
WEFT_INLINE uint64_t weft_timeouts_next(const struct weft_vcpu *vcpu)
{
    return vcpu->timeouts != NULL ? vcpu->timeouts->deadline : UINT64_MAX;
}

#endif

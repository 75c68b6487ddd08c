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

WEFT_INLINE uint32_t weft_timeout_prepare(struct weft_vcpu *vcpu, struct weft_timeout *timeout)
{
    uint32_t arrival = vcpu->arrivals++;
    timeout->child = NULL;
    timeout->order = weft_port_timeout_order(arrival);
    return arrival;
}

/* Adds a timeout whose deadline and fiber are set, in constant time. */
void weft_timeouts_add(struct weft_vcpu *vcpu, struct weft_timeout *timeout);

/* The same, inline for one that is not the first to come due. */
WEFT_INLINE void weft_timeouts_add_quickly(struct weft_vcpu *vcpu, struct weft_timeout *timeout)
{
    struct weft_timeout *root = vcpu->timeouts;
    uint32_t arrival = weft_timeout_prepare(vcpu, timeout);
    /* Unless the port shuffles them, a newcomer loses a tie. */
    if (WEFT_LIKELY(root != NULL && timeout->order == arrival &&
                    timeout->deadline >= root->deadline)) {
        weft_timeout_push(&root->child, timeout);
    } else {
        weft_timeouts_add(vcpu, timeout);
    }
}

/* Melds a list of siblings into one tree. */
struct weft_timeout *weft_timeouts_meld_all(struct weft_timeout *list);

/* Its children take its place as one tree, so the heap's vCPU need not be known. */
WEFT_INLINE void weft_timeouts_remove_quickly(struct weft_timeout *timeout)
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

/* The same out of line, which also clears `link`. */
void weft_timeouts_remove(struct weft_timeout *timeout);

/* Ends the waits and fires the timers that are due, and arms the port for the next. */
void weft_timeouts_expire(struct weft_vcpu *vcpu);

/* The first deadline, or UINT64_MAX. */
WEFT_INLINE uint64_t weft_timeouts_next(const struct weft_vcpu *vcpu)
{
    return vcpu->timeouts != NULL ? vcpu->timeouts->deadline : UINT64_MAX;
}

#endif

/* The run queue. Only code on its vCPU touches it. */
#ifndef WEFT_READY_H
#define WEFT_READY_H

#include "port.h"

/* Appends `fiber` to its ring. Returns whether it outranks every other ready fiber. */
WEFT_INLINE bool weft_ready_link(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    struct weft_fiber *head = *fiber->ring;
    if (WEFT_LIKELY(head != NULL)) {
        struct weft_fiber *tail = head->prev;
        fiber->next = head;
        fiber->prev = tail;
        tail->next = fiber;
        head->prev = fiber;
        return false;
    }
    fiber->next = fiber;
    fiber->prev = fiber;
    *fiber->ring = fiber;
    uint32_t bit = 1U << fiber->rank;
    uint32_t others = vcpu->ranks;
    vcpu->ranks = others | bit;
    return bit > others;
}

/* Takes the head out of its ring. Returns the new head, or NULL. */
WEFT_INLINE struct weft_fiber *weft_ready_behead(struct weft_vcpu *vcpu, struct weft_fiber *head)
{
    struct weft_fiber *next = head->next;
    struct weft_fiber *prev = head->prev;
    struct weft_fiber **ring = head->ring;
    if (WEFT_UNLIKELY(next == head)) {
        *ring = NULL;
        vcpu->ranks &= ~(1U << head->rank);
        return NULL;
    }
    next->prev = prev;
    prev->next = next;
    *ring = next;
    if (next == NULL) {
        __builtin_unreachable();
    }
    return next;
}

/* The context to run next: the idle one if no fiber is ready. */
WEFT_INLINE struct weft_fiber *weft_ready_first(const struct weft_vcpu *vcpu)
{
    uint32_t ranks = vcpu->ranks;
    return ranks != 0 ? vcpu->ready[31 - __builtin_clz(ranks)] : vcpu->idle;
}

void weft_ready_add_compact(struct weft_vcpu *vcpu, struct weft_fiber *fiber);

WEFT_INLINE void weft_ready_add(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (!WEFT_FOR_SPEED) {
        weft_ready_add_compact(vcpu, fiber);
    } else if (weft_ready_link(vcpu, fiber)) {
        weft_vcpu_stir(vcpu);
    }
}

/* Takes a fiber out of any place in its ring. */
void weft_ready_remove(struct weft_vcpu *vcpu, struct weft_fiber *fiber);

WEFT_INLINE void weft_ready_set_rank(struct weft_vcpu *vcpu, struct weft_fiber *fiber, uint8_t rank)
{
    WEFT_PUBLISH(fiber->rank, rank); /* other vCPUs read it to order the waiters of an object */
    fiber->ring = &vcpu->ready[rank];
}

#endif

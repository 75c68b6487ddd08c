/* The run queue. Only code on its vCPU touches it. */
#ifndef WEFT_READY_H
#define WEFT_READY_H

#include "port.h"

WEFT_INLINE uint32_t weft_rank_bit(const struct weft_fiber *fiber)
{
    return 2U << fiber->rank;
}

WEFT_INLINE bool weft_ready_is_empty(const struct weft_vcpu *vcpu)
{
    return vcpu->ranks == WEFT_IDLE_ONLY;
}

/* Appends `fiber` to its ring. Returns whether it outranks the running fiber, which it cannot
 * if the queue was empty: the next context is then still to be chosen. */
WEFT_INLINE bool weft_ready_link(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    struct weft_fiber *head = *fiber->ring;
    if (head != NULL) {
        weft_ring_append(head, fiber);
        return false;
    }
    fiber->next = fiber;
    fiber->prev = fiber;
    *fiber->ring = fiber;
    uint32_t bit = weft_rank_bit(fiber);
    uint32_t others = vcpu->ranks;
    vcpu->ranks = others | bit;
    return others != WEFT_IDLE_ONLY && bit > others;
}

/* Takes out a fiber that is alone in its ring. */
WEFT_INLINE void weft_ready_unlink_lone(struct weft_vcpu *vcpu, const struct weft_fiber *fiber)
{
    *fiber->ring = NULL;
    vcpu->ranks ^= weft_rank_bit(fiber);
}

/* The context to run next: the idle one if no fiber is ready. */
WEFT_INLINE struct weft_fiber *weft_ready_first(const struct weft_vcpu *vcpu)
{
    return vcpu->contexts[31 - __builtin_clz(vcpu->ranks)];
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

WEFT_INLINE void weft_ready_set_rank(struct weft_vcpu *vcpu, struct weft_fiber *fiber,
                                     unsigned rank)
{
    WEFT_PUBLISH(fiber->rank, (uint8_t)rank); /* other vCPUs order an object's waiters by it */
    fiber->ring = &vcpu->ready[rank];
}

#endif

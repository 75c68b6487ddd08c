/* Private: the usual yield, wait and wake, inline. Each step tests for its case, and otherwise does
 * nothing and leaves the work to the library. The port's share is in port_quick.h. */
#ifndef WEFT_PRIVATE_QUICK_H
#define WEFT_PRIVATE_QUICK_H

#include <weft/private/port_context.h>
#include <weft/private/ring.h>

WEFT_BEGIN_C

/* The library's side. */
void weft_yield_with_care(uint32_t may_be_hindered);
/* Anywhere, with no lock held. Makes a claimed fiber ready. It may be gone on return. */
void weft_wake(struct weft_fiber *fiber, int result);
/* The same from outside its vCPU, once its result is set. */
void weft_post(struct weft_fiber *fiber);
/* These return the result field of the running fiber when it is resumed. The second first takes it
 * out of a ring that it is alone in. The third is weft_quick_leave with a deadline. */
int weft_switch_to(struct weft_fiber *from, struct weft_fiber *to);
int weft_switch_from_lone(struct weft_fiber *self);
int weft_quick_leave_until(struct weft_fiber *self, uint64_t deadline);

WEFT_END_C

/* Statistics and tracing have to see every switch and wake. */
#if WEFT_FOR_SPEED && !WEFT_INSIGHT
#define WEFT_QUICK 1
#include <weft/private/port_quick.h>
#else
#define WEFT_QUICK 0
#endif

/* These take the caller's vCPU, so that an inline call looks it up once. */
WEFT_INLINE weft_key_t weft_lock_by(struct weft_vcpu_head *vcpu, weft_lock_t *lock, bool for_isrs)
{
#if WEFT_QUICK && WEFT_PORT_MANY_VCPUS
    (void)for_isrs;
    return weft_port_quick_lock_object(vcpu, lock);
#else
    (void)vcpu;
    return for_isrs ? weft_port_lock(lock) : weft_port_lock_among_fibers(lock);
#endif
}

WEFT_INLINE bool weft_is_fiber(const struct weft_vcpu_head *vcpu)
{
    return WEFT_LIKELY(WEFT_PORT_MANY_VCPUS ? vcpu->current != NULL : weft_port_in_fiber());
}

/* Under the lock of the vCPU of `self`. Makes it claimable. */
WEFT_INLINE void weft_waiter_publish(struct weft_waiter *waiter, struct weft_fiber *self,
                                     struct weft_waitq *queue)
{
    waiter->fiber = self;
    waiter->queue = queue;
    self->wait = waiter;
}

WEFT_INLINE void weft_waitq_add_lone(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    waiter->next = NULL;
    queue->first = waiter;
}

/* A fiber with its ring, which is cheapest to read together with a neighbouring field. */
typedef struct {
    struct weft_fiber *fiber;
    struct weft_fiber **ring;
} weft_ringed_t;

WEFT_INLINE weft_ringed_t weft_with_ring(struct weft_fiber *fiber)
{
    return WEFT_LITERAL(weft_ringed_t, fiber, fiber->ring);
}

#if WEFT_QUICK

/* One comparison for every reason not to switch, given that `calm` is 0 or 1. */
WEFT_INLINE bool weft_quick_may_switch(uint32_t calm, uintptr_t hindrances)
{
    return WEFT_LIKELY(hindrances < calm);
}

WEFT_INLINE void weft_quick_yield(void)
{
    struct weft_vcpu_head *vcpu = weft_port_vcpu_head();
    uint32_t hindrances = WEFT_CHECKS ? weft_port_quick_hindrances() : 0;
    uint32_t calm;
    struct weft_fiber *self = weft_port_quick_read(vcpu, &calm);
    if (weft_quick_may_switch(calm, hindrances)) {
        weft_port_quick_switch(vcpu, self, weft_ring_rotate(self));
    } else {
        weft_yield_with_care(hindrances);
    }
}

/* Under the queue's lock. Enlists the running fiber if the queue is empty, the vCPU
 * is calm and nothing is pending. It then releases the lock and stores the fiber, which must go on
 * to weft_quick_leave. */
WEFT_INLINE bool weft_quick_enlist(struct weft_vcpu_head *vcpu, struct weft_waitq *queue,
                                   weft_key_t key, struct weft_waiter *waiter, weft_ringed_t *out)
{
    uint32_t calm;
    struct weft_fiber *self = weft_port_quick_read(vcpu, &calm);
    if (WEFT_PORT_MANY_VCPUS && WEFT_UNLIKELY(self == NULL)) {
        return false;
    }
    uintptr_t hindrances = (uintptr_t)queue->first | (WEFT_CHECKS ? weft_port_quick_masks(key) : 0);
    weft_key_t inner = weft_port_quick_lock(vcpu);
    bool allowed = weft_quick_may_switch(calm, hindrances);
    if (allowed) {
        *out = weft_with_ring(self);
    }
    if (!allowed || WEFT_UNLIKELY(self->pending != 0)) {
        weft_port_unlock_among_fibers(inner);
        return false;
    }
    weft_waiter_publish(waiter, self, queue);
    weft_port_unlock_among_fibers(inner);
    weft_waitq_add_lone(queue, waiter);
    weft_port_unlock(key);
    return true;
}

/* Under the queue's lock. Claims `first` for the result 0 if it is alone and of the caller's vCPU,
 * and stores what weft_quick_wake needs. */
WEFT_INLINE bool weft_quick_claim(struct weft_vcpu_head *vcpu, struct weft_waitq *queue,
                                  struct weft_waiter *first, weft_ringed_t *claim)
{
    const struct weft_waiter *next = first->next;
    struct weft_fiber *fiber = first->fiber;
    if (WEFT_UNLIKELY(next != NULL) || WEFT_UNLIKELY(!weft_port_quick_owns(vcpu, fiber))) {
        return false;
    }
    weft_key_t inner = weft_port_quick_lock(vcpu);
    *claim = weft_with_ring(fiber);
    if (WEFT_UNLIKELY(fiber->wait == NULL)) {
        weft_port_unlock_among_fibers(inner);
        return false;
    }
    fiber->wait = NULL;
    WEFT_PUBLISH(fiber->result, 0);
    weft_port_unlock_among_fibers(inner);
    queue->first = NULL;
    return true;
}

/* With no lock held. */
WEFT_INLINE void weft_quick_wake(weft_ringed_t claim)
{
    if (WEFT_UNLIKELY(weft_port_quick_in_isr())) {
        weft_post(claim.fiber);
        return;
    }
    struct weft_fiber *head = *claim.ring;
    if (WEFT_LIKELY(head != NULL)) {
        weft_ring_append(head, claim.fiber);
    } else {
        weft_wake(claim.fiber, 0);
    }
}

#else

#define weft_port_quick_switch(vcpu, from, to) ((void)(vcpu), weft_switch_to(from, to))
#define weft_quick_yield() weft_yield_with_care(1)
#define weft_quick_enlist(vcpu, queue, key, waiter, out) ((void)(queue), (void)(waiter), false)
#define weft_quick_claim(vcpu, queue, first, claim) ((void)(first), false)
#define weft_quick_wake(claim) ((void)(claim))

#endif

/* Takes the fiber from weft_quick_enlist out of the run queue and switches away.
 * Returns the result of its wait. */
WEFT_INLINE int weft_quick_leave(struct weft_vcpu_head *vcpu, weft_ringed_t leaver)
{
    struct weft_fiber *self = leaver.fiber;
    struct weft_fiber *next = self->next;
    struct weft_fiber *prev = self->prev;
    if (WEFT_UNLIKELY(next == self)) {
        return weft_switch_from_lone(self);
    }
    weft_ring_behead(leaver.ring, prev, next);
    return weft_port_quick_switch(vcpu, self, next);
}

#endif

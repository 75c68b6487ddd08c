/* The waiter's side of the blocking primitive. */
#include "wait.h"

#include "sleep_queue.h"

#define INTERRUPTED 1

/* Returns 0 and keeps the lock; or releases it, and returns why the caller must not block. */
WEFT_INLINE int enqueue(struct weft_waitq *queue, weft_key_t key, struct weft_fiber *self,
                        struct weft_vcpu *vcpu)
{
    if (weft_must_not_block(vcpu, key)) {
        weft_port_unlock(key);
        return self->result = -WEFT_EPERM;
    }
    weft_key_t inner = weft_vcpu_lock_threads(vcpu);
    if (WEFT_UNLIKELY(self->pending != 0) && self->result != WEFT_UNINTERRUPTIBLE) {
        weft_vcpu_unlock_threads(inner);
        weft_port_unmask(key);
        return INTERRUPTED;
    }
    self->wait = queue;
    weft_vcpu_unlock_threads(inner);
    weft_wait_link(queue, self, vcpu);
    return 0;
}

/* Apart, so that a wait that blocks does not share its way out with one that is refused. */
static WEFT_NOINLINE int explain(int refusal)
{
    return refusal == INTERRUPTED ? weft_interrupt_deliver() : refusal;
}

int weft_wait(struct weft_waitq *queue, weft_key_t key)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    int refusal = enqueue(queue, key, self, vcpu);
    if (WEFT_UNLIKELY(refusal != 0)) {
        return explain(refusal);
    }
    return weft_leave(self, vcpu, key);
}

/* weft_wait_begin, up to the explanation of a refusal. */
WEFT_INLINE int begin(struct weft_waitq *queue, weft_key_t key, struct weft_fiber *self,
                      struct weft_vcpu *vcpu)
{
    int refusal = enqueue(queue, key, self, vcpu);
    if (WEFT_LIKELY(refusal == 0)) {
        weft_preempt_set_holds(1);
        weft_port_unmask(key);
    }
    return refusal;
}

/* The second half. The fiber removes its own timeout, so no waker needs the sleep queue. */
WEFT_INLINE int finish(uint64_t deadline, struct weft_fiber *self, struct weft_vcpu *vcpu)
{
    weft_sleepq_add(vcpu, &self->timeout, deadline);
    int result = weft_reschedule(self, vcpu);
    weft_key_t key = weft_preempt_lock();
    if (WEFT_UNLIKELY(self->timeout.link == NULL)) {
        weft_preempt_unlock(key);
        return result == WEFT_EXPIRED ? -WEFT_ETIMEDOUT : result;
    }
    weft_sleepq_remove_and_unlock(&self->timeout, key);
    return result;
}

/* In two halves, so that interrupts are on while the timeout is added. */
int weft_wait_timed(struct weft_waitq *queue, weft_key_t key, uint64_t deadline)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    if (WEFT_PORT_MANY_VCPUS && WEFT_UNLIKELY((self->traits & WEFT_TRAIT_STEALABLE) != 0)) {
        return weft_wait_stealably(queue, key, deadline);
    }
    int refusal = begin(queue, key, self, vcpu);
    return WEFT_LIKELY(refusal == 0) ? finish(deadline, self, vcpu) : explain(refusal);
}

int weft_wait_begin(struct weft_waitq *queue, weft_key_t key)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    int refusal = begin(queue, key, vcpu->head.current, vcpu);
    return refusal == 0 ? 0 : explain(refusal);
}

int weft_wait_finish(uint64_t deadline)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *self = vcpu->head.current;
    return deadline != UINT64_MAX ? finish(deadline, self, vcpu) : weft_reschedule(self, vcpu);
}

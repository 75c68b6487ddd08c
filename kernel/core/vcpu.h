/* A vCPU at work: switching, asking for its attention, and deferring work to its idle context. */
#ifndef WEFT_CORE_VCPU_H
#define WEFT_CORE_VCPU_H

#include "observe.h"
#include "run_queue.h"

/* The caller's vCPU, or NULL for a plain thread or an ISR. */
WEFT_INLINE struct weft_vcpu *weft_vcpu_here(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    return vcpu->head.idle != NULL && !weft_port_in_isr() ? vcpu : NULL;
}

/* The calling fiber, or NULL. */
WEFT_INLINE struct weft_fiber *weft_fiber_here(void)
{
    return weft_in_fiber() ? weft_current() : NULL;
}

/* Whether the caller was in a critical section, or masked, before it took the lock of `key`. */
WEFT_INLINE bool weft_must_not_block(const struct weft_vcpu *vcpu, weft_key_t key)
{
    return WEFT_CHECKS && WEFT_UNLIKELY(weft_port_was_masked(key) || weft_vcpu_is_critical(vcpu));
}

WEFT_INLINE bool weft_can_switch(void)
{
    return weft_in_fiber() && WEFT_LIKELY(!weft_port_is_masked());
}

/* The same for a call that has no way to fail, and so goes on to weft_refuse_switch. */
WEFT_INLINE bool weft_may_try_switch(void)
{
#ifdef WEFT_PORT_IS_LOCKED
    return weft_in_fiber() && WEFT_LIKELY(!WEFT_PORT_IS_LOCKED());
#else
    return weft_can_switch();
#endif
}

/* Panics. Not declared never to return, so that weft_yield needs no frame to call it. */
void weft_refuse_switch(void);

/* Anywhere. Its fibers that have not ended, and those on their way to it. */
WEFT_INLINE size_t weft_vcpu_fiber_count(struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_vcpu_lock(vcpu);
    size_t count = vcpu->live;
    weft_port_unlock(key);
    return count;
}

/* Anywhere. Has the vCPU call weft_vcpu_serve at its next switch, or at once if it preempts. */
#if WEFT_PORT_HAS_THREADS
WEFT_INLINE void weft_vcpu_notify(struct weft_vcpu *vcpu, uint32_t reason)
{
    __atomic_fetch_or(&vcpu->attention, reason, __ATOMIC_RELEASE);
}
#else
void weft_the_vcpu_notify(uint32_t reason);
#define weft_vcpu_notify(vcpu, reason) ((void)(vcpu), weft_the_vcpu_notify(reason))
#endif

/* Anywhere. Makes the vCPU read the clock at its next switch. */
WEFT_INLINE void weft_vcpu_alarm(struct weft_vcpu *vcpu)
{
    weft_vcpu_notify(vcpu, WEFT_ATTENTION_ALARM);
}

/* For a port that has dropped the alarm of an empty sleep queue. */
WEFT_INLINE void weft_vcpu_forget_alarm(struct weft_vcpu *vcpu)
{
    vcpu->sleepers.armed = UINT64_MAX;
}

/* Relaxed: what is missed is seen at the next switch, and falling asleep takes the vCPU's lock. */
WEFT_INLINE uint32_t weft_vcpu_attention(const struct weft_vcpu *vcpu)
{
    return WEFT_LOAD_RELAXED(vcpu->attention);
}

/* Whether the caller has kept its vCPU through an alarm, and should yield. */
WEFT_INLINE bool weft_vcpu_alarm_is_pending(void)
{
    uint32_t reasons = weft_vcpu_attention(weft_port_vcpu());
    return (reasons & WEFT_ATTENTION_ALARM) != 0 && (reasons & WEFT_ATTENTION_CRITICAL) == 0;
}

/* Whether its idle context must not sleep. */
WEFT_INLINE bool weft_vcpu_has_work(const struct weft_vcpu *vcpu)
{
    return weft_vcpu_attention(vcpu) != 0 || !weft_runq_is_empty(vcpu);
}

/* With one vCPU, for an idle context that spins: fibers may preempt it, and end. */
WEFT_INLINE bool weft_vcpu_has_fibers(const struct weft_vcpu *vcpu)
{
    return WEFT_LOAD_RELAXED(vcpu->live) != 0;
}

/* Each way to leave the CPU returns the result field of `self` once that is resumed, perhaps on
 * another vCPU. */

#if WEFT_PORT_PREEMPTS

/* Under the lock, which it releases. With a NULL `to`, bands.c decides. */
WEFT_INLINE int weft_leave_for(struct weft_fiber *to, struct weft_fiber *self,
                               struct weft_vcpu *vcpu, weft_key_t key)
{
    vcpu->head.next = to;
    if (WEFT_INSIGHT && to != NULL) {
        weft_observe_switch(vcpu, to);
    }
    weft_port_unmask(key);
    weft_port_dispatch();
    return self->result;
}

/* Under any lock, which it releases. Runs the next context. */
WEFT_INLINE int weft_leave(struct weft_fiber *self, struct weft_vcpu *vcpu, weft_key_t key)
{
    return weft_leave_for(weft_runq_pick(vcpu, vcpu->ready), self, vcpu, key);
}

/* Ends the caller's one hold, and runs the next context. */
WEFT_INLINE int weft_reschedule(struct weft_fiber *self, struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_port_mask();
    weft_preempt_set_holds(0);
    return weft_leave(self, vcpu, key);
}

/* Ends the caller's one hold, and runs `to`. If the vCPU preempts, `to` only has the next turn. */
void weft_give_turn(struct weft_fiber *to);
#define weft_switch(self, to, vcpu) ((void)(self), (void)(vcpu), weft_give_turn(to))

#else

WEFT_INLINE int weft_switch(struct weft_fiber *self, struct weft_fiber *to, struct weft_vcpu *vcpu)
{
    weft_observe_switch(vcpu, to);
    return weft_port_switch(self, to, vcpu);
}

/* Other threads cannot set WEFT_READY_WANTED. */
WEFT_INLINE int weft_reschedule(struct weft_fiber *self, struct weft_vcpu *vcpu)
{
    bool is_wanted = WEFT_PORT_HAS_THREADS && WEFT_UNLIKELY(weft_vcpu_attention(vcpu) != 0);
    return weft_switch(self, is_wanted ? vcpu->head.idle : weft_runq_pick(vcpu, vcpu->ready), vcpu);
}

WEFT_INLINE int weft_leave(struct weft_fiber *self, struct weft_vcpu *vcpu, weft_key_t key)
{
    weft_port_unmask(key);
    return weft_reschedule(self, vcpu);
}

#endif

/* Leaves the running fiber's stack, where `work` is called before any other fiber runs. */
void weft_vcpu_defer(weft_deferred_t work);

/* For weft_port_idle, once nothing that it has been told can go out of date. */
WEFT_INLINE void weft_vcpu_allow_preemption(void)
{
    weft_preempt_set_holds(0);
}

/* In the idle context, or in place of it. Answers every call for attention. */
void weft_vcpu_serve(struct weft_vcpu *vcpu);

/* Set before the panic hook runs. */
extern bool weft_is_panicking;

/* Panics in the name of `fiber`, which may be NULL or the idle context. */
WEFT_NORETURN void weft_panic_in(const struct weft_fiber *fiber, const char *cause);

#endif

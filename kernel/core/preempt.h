/* What the rest of the kernel needs to live with preemption. Where a port has none, all of it
 * compiles to nothing. bands.c decides who runs, and is linked only if a program may use a band.
 *
 * Another fiber may run wherever there is neither a lock nor a hold. A hold leaves interrupts on,
 * nests, and never lasts over a switch. */
#ifndef WEFT_CORE_PREEMPT_H
#define WEFT_CORE_PREEMPT_H

#include "lock.h"

#if WEFT_PORT_PREEMPTS

struct weft_bands {
    /* For the port, before a switch that is held, undecided or has no `next`. Runs as the least
     * urgent ISR. Returns whether the port is to look at the vCPU's head again. */
    bool (*decide)(void);
    /* Under the lock. Has `decide` called as soon as nothing holds it off. */
    void (*reconsider)(void);
    /* The same, after a change of a fiber's own priority. */
    void (*on_new_priority)(void);
    /* Under the lock. Makes a fiber ready whose wait in `queue` has been cancelled. */
    void (*on_cancel)(struct weft_fiber *fiber, struct weft_waitq *queue);
    /* From `decide`, or the idle context. A timer callback is due, and needs the idle context. */
    void (*raise_idle)(void);
    /* In the idle context. Returns once nothing else is ready. */
    void (*run_fibers)(void);
};

/* Whether the vCPU preempts: it does from the first use of a band to the end of weft_run. */
#define weft_is_banded(vcpu) WEFT_UNLIKELY((vcpu)->bands != NULL)
#define weft_bands_call(vcpu, call) (weft_is_banded(vcpu) ? (vcpu)->bands->call : (void)0)

WEFT_INLINE void weft_preempt_set_holds(unsigned holds)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    weft_vcpu_head()->holds = (uint16_t)holds;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Anywhere. Whoever interrupts it leaves the count as it was, so this needs no lock. */
WEFT_INLINE void weft_preempt_hold(void)
{
    weft_preempt_set_holds(weft_vcpu_head()->holds + 1U);
}

void weft_preempt_release(void);

#else

#define weft_is_banded(vcpu) ((void)(vcpu), false)
#define weft_bands_call(vcpu, call) ((void)(vcpu))
#define weft_preempt_set_holds(holds) ((void)0)
#define weft_preempt_hold() ((void)0)
#define weft_preempt_release() ((void)0)

#endif

/* Keeps other fibers out for a few instructions, more cheaply than a hold. */
WEFT_INLINE weft_key_t weft_preempt_lock(void)
{
    return WEFT_PORT_PREEMPTS ? weft_port_lock(NULL) : 0;
}

WEFT_INLINE void weft_preempt_unlock(weft_key_t key)
{
    if (WEFT_PORT_PREEMPTS) {
        weft_port_unlock(key);
    }
}

/* The cooperative fiber whose turn has been preempted, or NULL. */
WEFT_INLINE struct weft_fiber *weft_preempted_turn(const struct weft_vcpu *vcpu)
{
#if WEFT_PORT_PREEMPTS
    return vcpu->turn_holder;
#else
    (void)vcpu;
    return NULL;
#endif
}

#endif

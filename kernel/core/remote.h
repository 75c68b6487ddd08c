/* What several vCPUs need. Nobody touches another vCPU's queues: a fiber is posted to its standby
 * queue, and a change of priority is asked for. With one vCPU, every fiber is local. */
#ifndef WEFT_CORE_REMOTE_H
#define WEFT_CORE_REMOTE_H

#include "vcpu.h"

#if WEFT_PORT_MANY_VCPUS

WEFT_INLINE struct weft_vcpu *weft_fiber_vcpu(const struct weft_fiber *fiber)
{
    return WEFT_PEEK(fiber->vcpu);
}

WEFT_INLINE bool weft_fiber_in_transit(const struct weft_fiber *fiber)
{
    return WEFT_PEEK(fiber->transit) != NULL;
}

/* How far back in the run queue the fiber is that a ready one's `lower` hints at. */
#define WEFT_LOOK_AHEAD 8U

/* A wake writes two cache lines of a fiber, which another core may have. This fetches both at once.
 */
WEFT_INLINE void weft_remote_prefetch(const struct weft_waiter *waiter)
{
    __builtin_prefetch(waiter, 1);
    __builtin_prefetch((const void *)((uintptr_t)waiter + offsetof(struct weft_fiber, wait)), 1);
}

/* For a woken fiber of another vCPU, which weft_waitq_unlock then posts. */
void weft_remote_set_aside(struct weft_fiber *fiber);

/* Under the vCPU's lock. Hands it a fiber that is in no ring; the caller goes on to
 * weft_remote_flush. */
void weft_remote_post(struct weft_vcpu *vcpu, struct weft_fiber *fiber);
/* With no lock held. Sees to it that the vCPU takes up what has been posted. */
void weft_remote_flush(struct weft_vcpu *vcpu);
/* On the vCPU, with no lock held. Moves the standby queue to the run queue. */
void weft_remote_drain(struct weft_vcpu *vcpu);
/* That, and the changes of priority that have been asked for. */
void weft_remote_serve(struct weft_vcpu *vcpu);

/* Under the vCPU's lock. Has it call weft_priority_refresh. The request follows a migration. */
void weft_remote_request_refresh(struct weft_vcpu *vcpu, struct weft_fiber *fiber);
void weft_remote_withdraw_refresh(struct weft_vcpu *vcpu, const struct weft_fiber *fiber);

/* The rest are called under the vCPU's lock too. */
WEFT_INLINE void weft_remote_close(struct weft_vcpu *vcpu)
{
    vcpu->shut_down = false;
}

WEFT_INLINE void weft_remote_init(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    WEFT_PUBLISH(fiber->vcpu, vcpu);
    WEFT_PUBLISH(fiber->transit, NULL);
    fiber->stale_in = NULL;
    weft_block_of(fiber)->wants_refresh = false;
}

WEFT_INLINE void weft_remote_enter(const struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(vcpu->shut_down)) {
        fiber->pending |= WEFT_PENDING_SHUTDOWN;
    }
}

WEFT_INLINE void weft_remote_leave(struct weft_vcpu *vcpu, const struct weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(weft_block_of(fiber)->wants_refresh)) {
        weft_remote_withdraw_refresh(vcpu, fiber);
    }
}

#else

#define weft_fiber_vcpu(fiber) ((void)(fiber), weft_port_vcpu())
#define weft_fiber_in_transit(fiber) ((void)(fiber), false)
#define weft_remote_prefetch(waiter) ((void)(waiter))
#define weft_remote_flush(vcpu) ((void)(vcpu))
#define weft_remote_drain(vcpu) ((void)(vcpu))
#define weft_remote_serve(vcpu) ((void)(vcpu))
#define weft_remote_request_refresh(vcpu, fiber) ((void)(vcpu), (void)(fiber))
#define weft_remote_close(vcpu) ((void)(vcpu))
#define weft_remote_init(vcpu, fiber) ((void)(vcpu), (void)(fiber))
#define weft_remote_enter(vcpu, fiber) ((void)(vcpu), (void)(fiber))
#define weft_remote_leave(vcpu, fiber) ((void)(vcpu), (void)(fiber))

#endif

/* Locks the vCPU of a fiber that is known to exist, against other threads. */
WEFT_INLINE struct weft_vcpu *weft_fiber_lock_threads(const struct weft_fiber *fiber,
                                                      weft_key_t *key)
{
    for (;;) {
        struct weft_vcpu *vcpu = weft_fiber_vcpu(fiber);
        *key = weft_vcpu_lock_threads(vcpu);
        if (WEFT_LIKELY(vcpu == weft_fiber_vcpu(fiber))) {
            return vcpu;
        }
        weft_vcpu_unlock_threads(*key);
    }
}

#endif

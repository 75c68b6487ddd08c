#include "remote.h"

#include "wait.h"

#if WEFT_PORT_MANY_VCPUS

/* Weak: a request comes from code that changes priorities, or that suspends. */
void weft_priority_refresh(struct weft_fiber *fiber) __attribute__((weak));

/* A thread holds one object's lock at a time. Its users are not inlined, so that no compiler keeps
 * its address while a fiber moves. */
static _Thread_local struct weft_fiber *outbox;

/* To a ring that is known by its last fiber and linked through `transit`. Published because the
 * fibers' vCPUs may be testing either link against NULL. */
static void transit_append(struct weft_fiber **last, struct weft_fiber *fiber)
{
    WEFT_PUBLISH(fiber->transit, *last != NULL ? (*last)->transit : fiber);
    if (*last != NULL) {
        WEFT_PUBLISH((*last)->transit, fiber);
    }
    *last = fiber;
}

/* Takes the first from such a ring, which is not empty. */
static struct weft_fiber *transit_take(struct weft_fiber **last)
{
    struct weft_fiber *first = (*last)->transit;
    if (first == *last) {
        *last = NULL;
    } else {
        WEFT_PUBLISH((*last)->transit, first->transit);
    }
    return first;
}

void weft_remote_post(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (vcpu == weft_port_vcpu()) {
        transit_append(&vcpu->cancelled, fiber);
    } else {
        transit_append(&vcpu->standby, fiber);
        weft_vcpu_notify(vcpu, WEFT_ATTENTION_POSTED);
    }
}

/* A crowd that wakes at once has left the cache by the time that it runs. So each fiber points to
 * the one a few places behind it, which the port's switch then fetches ahead of its turn. */
static void announce(struct weft_fiber *fiber)
{
    struct weft_waiter *ahead = &fiber->waiter;
    for (unsigned i = 0; i < WEFT_LOOK_AHEAD; i++) {
        if (ahead == *fiber->ring) {
            return;
        }
        ahead = ahead->prev;
    }
    ahead->lower = &fiber->waiter;
}

static void admit(struct weft_vcpu *vcpu, struct weft_fiber *last)
{
    if (last != NULL) {
        weft_remote_prefetch(&last->waiter);
    }
    while (last != NULL) {
        struct weft_fiber *fiber = transit_take(&last);
        if (fiber->stale_in != NULL) {
            weft_waitq_withdraw(fiber->stale_in, &fiber->waiter);
            fiber->stale_in = NULL;
        }
        WEFT_PUBLISH(fiber->transit, NULL);
        weft_runq_add(vcpu, fiber);
        announce(fiber);
    }
}

void weft_remote_flush(struct weft_vcpu *vcpu)
{
    if (vcpu == weft_port_vcpu()) {
        struct weft_fiber *last = vcpu->cancelled;
        vcpu->cancelled = NULL;
        admit(vcpu, last);
    } else {
        weft_port_kick(vcpu);
    }
}

WEFT_NOINLINE void weft_remote_set_aside(struct weft_fiber *fiber)
{
    transit_append(&outbox, fiber);
}

WEFT_NOINLINE void weft_waitq_post_and_unlock(struct weft_waitq *queue, weft_key_t key)
{
    struct weft_fiber *last = outbox;
    outbox = NULL;
    queue->must_post = false;
    weft_port_unlock(key);
    while (last != NULL) {
        struct weft_fiber *fiber = transit_take(&last);
        struct weft_vcpu *vcpu = weft_fiber_vcpu(fiber);
        key = weft_vcpu_lock(vcpu);
        weft_remote_post(vcpu, fiber);
        weft_port_unlock(key);
        weft_port_kick(vcpu);
    }
}

void weft_remote_drain(struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_vcpu_lock(vcpu);
    struct weft_fiber *last = vcpu->standby;
    vcpu->standby = NULL;
    weft_port_unlock(key);
    admit(vcpu, last);
}

void weft_remote_request_refresh(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    struct weft_block *block = weft_block_of(fiber);
    fiber->status &= (uint8_t)~WEFT_STATUS_OFFERED; /* the refresh relies on its staying */
    if (block->wants_refresh) {
        return;
    }
    block->wants_refresh = true;
    block->next_to_refresh = vcpu->to_refresh;
    WEFT_PUBLISH(vcpu->to_refresh, fiber);
    weft_vcpu_notify(vcpu, WEFT_ATTENTION_POSTED);
    weft_port_kick(vcpu);
}

void weft_remote_withdraw_refresh(struct weft_vcpu *vcpu, const struct weft_fiber *fiber)
{
    struct weft_fiber **link = &vcpu->to_refresh;
    while (*link != fiber) {
        link = &weft_block_of(*link)->next_to_refresh;
    }
    WEFT_PUBLISH(*link, weft_block_of(fiber)->next_to_refresh);
    weft_block_of(fiber)->wants_refresh = false;
}

void weft_remote_serve(struct weft_vcpu *vcpu)
{
    weft_remote_drain(vcpu);
    /* Relaxed: the drain has just held the lock under which this was set. */
    while (WEFT_UNLIKELY(WEFT_LOAD_RELAXED(vcpu->to_refresh) != NULL)) {
        weft_key_t key = weft_vcpu_lock(vcpu);
        struct weft_fiber *fiber = vcpu->to_refresh;
        weft_remote_withdraw_refresh(vcpu, fiber);
        if (weft_suspend_settle != NULL) {
            weft_suspend_settle(vcpu, fiber);
        }
        weft_port_unlock(key);
        if (weft_priority_refresh != NULL) {
            weft_priority_refresh(fiber);
        }
    }
}

#endif

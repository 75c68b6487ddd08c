/* weft_run, and the idle context that its caller becomes. */
#include "remote.h"
#include "sleep_queue.h"

#if WEFT_PORT_PREEMPTS
void weft_give_turn(struct weft_fiber *to)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_port_mask();
    weft_preempt_set_holds(0);
    if (weft_is_banded(vcpu)) {
        vcpu->successor = to;
        to = NULL;
    }
    weft_leave_for(to, vcpu->head.current, vcpu, key);
}
#endif

#if !WEFT_PORT_HAS_THREADS
void weft_the_vcpu_notify(uint32_t reason)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_port_lock(NULL);
    vcpu->attention |= reason;
    vcpu->ready |= WEFT_READY_WANTED;
    weft_bands_call(vcpu, reconsider());
    weft_port_unlock(key);
}
#endif

void weft_vcpu_defer(weft_deferred_t work)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_preempt_set_holds(1);
    vcpu->deferred = work;
    vcpu->deferred_for = vcpu->head.current;
    weft_switch(vcpu->head.current, vcpu->head.idle, vcpu);
}

static uint32_t take_attention(struct weft_vcpu *vcpu)
{
#if WEFT_PORT_HAS_THREADS
    return __atomic_exchange_n(&vcpu->attention, 0, __ATOMIC_ACQUIRE);
#else
    weft_key_t key = weft_vcpu_lock(vcpu);
    uint32_t reasons = vcpu->attention;
    vcpu->attention = 0;
    vcpu->ready &= ~WEFT_READY_WANTED;
    weft_port_unlock(key);
    return reasons;
#endif
}

void weft_vcpu_serve(struct weft_vcpu *vcpu)
{
    /* Only the port knows whether a new deadline is due, and then rings the alarm at once. */
    if ((weft_vcpu_attention(vcpu) & WEFT_ATTENTION_REARM) != 0) {
        weft_sleepq_expire(vcpu, 0);
    }
    /* Cleared before the work, so that whatever happens from here on sets it again. */
    uint32_t reasons = take_attention(vcpu);
    weft_remote_serve(vcpu);
    if ((reasons & WEFT_ATTENTION_TIMERS) != 0) {
        weft_timers_serve(vcpu);
    }
    if ((reasons & WEFT_ATTENTION_ALARM) != 0) {
        weft_sleepq_expire(vcpu, weft_port_now());
#if WEFT_PORT_MANY_VCPUS
        weft_port_tick(vcpu);
#endif
    }
}

/* With nothing left, stops taking fibers in the same step, so none can arrive unserved. */
static bool try_to_end(struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_vcpu_lock_threads(vcpu);
    bool ended = vcpu->live == 0 && vcpu->sleepers.heap == NULL &&
                 (weft_vcpu_attention(vcpu) & WEFT_ATTENTION_TIMERS) == 0;
    if (ended) {
        vcpu->id = 0;
        weft_remote_close(vcpu);
    }
    weft_vcpu_unlock_threads(key);
    return ended;
}

/* Returns false if no fiber was ready. */
WEFT_INLINE bool run_fibers(struct weft_vcpu *vcpu, struct weft_fiber *idle)
{
    struct weft_fiber *next = NULL;
    if (vcpu->deferred != NULL) {
        next = vcpu->deferred(vcpu->deferred_for, vcpu);
        vcpu->deferred = NULL;
    }
    if (next == NULL) {
        if (weft_vcpu_attention(vcpu) != 0) {
            weft_vcpu_serve(vcpu);
        }
        next = weft_runq_first(vcpu);
    }
    if (next == idle) {
        return weft_is_banded(vcpu);
    }
#if WEFT_PORT_PREEMPTS
    weft_switch(idle, next, vcpu);
#else
    weft_observe_switch(vcpu, next);
    weft_port_leave_idle(idle, next, vcpu);
#endif
    return true;
}

/* It holds preemption off, except in a timer callback and asleep. */
static int idle_loop(struct weft_vcpu *vcpu, struct weft_fiber *idle)
{
    for (;;) {
        weft_preempt_set_holds(1);
        if (weft_is_banded(vcpu)) {
            weft_bands_call(vcpu, run_fibers());
        } else if (run_fibers(vcpu, idle)) {
            continue;
        }
        uint64_t deadline = weft_sleepq_sort(&vcpu->sleepers);
        if (try_to_end(vcpu)) {
            return 0;
        }
        int error = weft_port_idle(vcpu, deadline);
        if (error != 0) {
            return error;
        }
    }
}

/* To bands.c, the idle context is a fiber below all others. */
WEFT_INLINE void open_preemption(struct weft_vcpu *vcpu, struct weft_block *idle)
{
    vcpu->rings[WEFT_SLOT_WANTED] = weft_is_banded(vcpu) ? NULL : &idle->fiber.waiter;
#if WEFT_PORT_PREEMPTS
    idle->fiber.priority_bit = WEFT_PRIORITY_BIT(WEFT_PRIORITY_IDLE);
    idle->fiber.base_priority = WEFT_PRIORITY_IDLE;
    idle->preempt_depth = 0;
    weft_preempt_set_holds(1); /* no fiber preempts the start */
    vcpu->head.next = &idle->fiber;
#endif
}

WEFT_INLINE void close_preemption(struct weft_vcpu *vcpu, bool has_run)
{
#if WEFT_PORT_PREEMPTS
    if (has_run) {
        vcpu->on_ready = NULL;
        vcpu->bands = NULL;
    }
    vcpu->head.next = NULL;
    vcpu->head.undecided = 0;
    weft_preempt_set_holds(0);
#endif
    (void)vcpu;
    (void)has_run;
}

static int run_to_end(struct weft_vcpu *vcpu, struct weft_fiber *idle)
{
    weft_key_t key = weft_vcpu_lock_threads(vcpu);
    vcpu->id = weft_port_new_id(vcpu);
    weft_vcpu_unlock_threads(key);
    if (WEFT_PORT_MANY_VCPUS && weft_timers_open != NULL) {
        weft_timers_open(vcpu);
    }
    int ending = idle_loop(vcpu, idle);
    if (WEFT_PORT_MANY_VCPUS && weft_timers_close != NULL) {
        weft_timers_close(vcpu);
    }
    return ending;
}

int weft_run_(weft_entry_t first, void *arg, const weft_options_t *options)
{
    if (weft_port_in_isr()) {
        return -WEFT_EPERM;
    }
    if (weft_vcpu_head()->idle != NULL) {
        return -WEFT_EBUSY;
    }
    if (weft_port_is_masked()) {
        return -WEFT_EPERM;
    }
    struct weft_block block;
    struct weft_fiber *idle = &block.fiber;
    int result = weft_port_vcpu_open(idle);
    if (result != 0) {
        return result;
    }
    struct weft_vcpu *vcpu = weft_port_vcpu();
    vcpu->rings[WEFT_SLOT(WEFT_PRIORITY_IDLE)] = &idle->waiter;
    vcpu->sleepers.armed = UINT64_MAX;
    weft_key_t key = weft_vcpu_lock(vcpu);
    WEFT_READY_WORD(vcpu, WEFT_PRIORITY_BIT(WEFT_PRIORITY_IDLE)) |=
        WEFT_READY_MASK(WEFT_PRIORITY_BIT(WEFT_PRIORITY_IDLE));
    open_preemption(vcpu, &block);
    vcpu->head.idle = idle;
    WEFT_PUBLISH(vcpu->head.current, idle);
    weft_port_unlock(key);

    /* After a failure, earlier fibers and timers wait for the next call: they might never end. */
    result = weft_spawn_(NULL, first, arg, options);
    bool has_run = result == 0;
    if (has_run) {
        result = run_to_end(vcpu, idle);
    }

    key = weft_preempt_lock();
    WEFT_PUBLISH(vcpu->head.current, NULL);
    vcpu->head.idle = NULL;
    close_preemption(vcpu, has_run);
    weft_preempt_unlock(key);
    weft_port_vcpu_close(vcpu);
    return result;
}

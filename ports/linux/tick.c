/* When a busy vCPU looks at the clock and at its descriptors. A switch does neither, so the watcher
 * asks for a tick now and then. Between two ticks, a vCPU whose first deadline is near also reads
 * the clock at each switch. If it switches too often for that, it has the next tick come early. */
#include "tick.h"

#define NEAR_US (2U * WEFT_TICK_US)

/* On average there is at most one look, or one early tick in the process, in these times. */
#define US_PER_LOOK 2U
#define US_PER_EARLY_TICK WEFT_TICK_US
#define MOST_IN_A_BURST 16U

/* A token bucket, kept as the time at which all that it has allowed will have been paid for. A race
 * for it allows one more. */
static bool can_afford(uint64_t *paid_at, uint64_t now, uint64_t price)
{
    uint64_t debt_ends = WEFT_LOAD_RELAXED(*paid_at);
    debt_ends = (debt_ends > now ? debt_ends : now) + price;
    if (debt_ends - now > MOST_IN_A_BURST * price) {
        return false;
    }
    WEFT_STORE_RELAXED(*paid_at, debt_ends);
    return true;
}

static void watch_for(struct weft_linux_vcpu *self, uint64_t deadline, uint64_t now)
{
    static uint64_t early_ticks_paid_at;
    if (can_afford(&self->looks_paid_at, now, US_PER_LOOK)) {
        weft_vcpu_alarm(&self->core);
    } else if (weft_watcher_would_miss(deadline) &&
               can_afford(&early_ticks_paid_at, now, US_PER_EARLY_TICK)) {
        weft_watcher_tick_at(deadline);
    }
}

/* Any other deadline is left to a tick, or to the timer of an idle vCPU. */
void weft_tick_set_alarm(uint64_t deadline)
{
    if (deadline == UINT64_MAX) {
        return;
    }
    struct weft_linux_vcpu *self = weft_linux_self();
    uint64_t now = weft_now();
    if (deadline <= now) {
        weft_tick_request(self);
    } else if (deadline - now <= NEAR_US && !weft_runq_is_empty(&self->core)) {
        watch_for(self, deadline, now);
    }
}

void weft_tick_check_policy(struct weft_linux_vcpu *self)
{
    __atomic_store_n(&self->check_policy, false, __ATOMIC_RELAXED);
    self->ticks_itself = !weft_watcher_outrank_caller();
    if (self->ticks_itself) {
        weft_vcpu_alarm(&self->core);
    }
}

/* Sets the alarm again for the next switch. Returns whether a whole tick has passed. */
static bool tick_itself(struct weft_linux_vcpu *self)
{
    self->going_idle = self->going_idle && weft_runq_is_empty(&self->core);
    if (self->going_idle) {
        return false; /* nothing may become ready after this, and epoll comes next anyway */
    }
    weft_vcpu_alarm(&self->core);
    uint64_t now = weft_now();
    if (now < self->next_tick) {
        return false;
    }
    self->next_tick = now + WEFT_TICK_US;
    return true;
}

/* Cleared before the work, so a request that this overwrites is answered too. */
static bool take_request(struct weft_linux_vcpu *self)
{
    return WEFT_LOAD_RELAXED(self->tick_is_due) &&
           __atomic_exchange_n(&self->tick_is_due, false, __ATOMIC_ACQUIRE);
}

void weft_port_tick(struct weft_vcpu *vcpu)
{
    struct weft_linux_vcpu *self = weft_linux_vcpu_of(vcpu);
    if (__atomic_load_n(&self->check_policy, __ATOMIC_RELAXED)) {
        weft_tick_check_policy(self);
    }
    if (!(self->ticks_itself ? tick_itself(self) : take_request(self))) {
        return;
    }
    weft_idle_poll_descriptors(self);
    if (weft_may_skip_reads(self)) {
        weft_skip_sweep(self);
    }
    if (self->hooks != NULL) {
        self->hooks->on_tick();
    }
}

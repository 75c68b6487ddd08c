/* When a busy vCPU looks at the clock and at its descriptors. A switch does neither, so the watcher
 * asks for a tick now and then. Between two ticks, a vCPU whose first deadline is near also reads
 * the clock at each switch, for as long as that takes little of its time. */
#include "tick.h"

#define NEAR_US (2U * WEFT_TICK_US)

/* On average there is at most one such look in this time, and a few may come together. */
#define US_PER_LOOK 2U
#define LOOKS_IN_A_BURST 16U

static bool can_afford_look(struct weft_linux_vcpu *self, uint64_t now)
{
    uint64_t paid_at = (self->looks_paid_at > now ? self->looks_paid_at : now) + US_PER_LOOK;
    if (paid_at - now > (uint64_t)LOOKS_IN_A_BURST * US_PER_LOOK) {
        return false;
    }
    self->looks_paid_at = paid_at;
    return true;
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
    } else if (deadline - now <= NEAR_US && !weft_runq_is_empty(&self->core) &&
               can_afford_look(self, now)) {
        weft_vcpu_alarm(&self->core);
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

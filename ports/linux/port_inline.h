/* The inline part of the port contract, on Linux. */
#ifndef WEFT_PORT_INLINE_H
#define WEFT_PORT_INLINE_H

#include "../x86_64/switch.h"
#include "thread.h"

#include <time.h>

WEFT_INLINE bool weft_port_was_masked(weft_key_t key)
{
    (void)key;
    return false;
}

/* Weak: nothing is marked unless the program has a critical section. */
bool weft_linux_in_critical_section(void) __attribute__((weak));

/* Plain threads share one record, so its mark may be another thread's. */
WEFT_INLINE bool weft_port_is_masked(void)
{
    return weft_vcpu_is_critical(weft_port_vcpu()) && weft_linux_in_critical_section();
}

WEFT_INLINE weft_key_t weft_port_lock_at(weft_lock_t *lock, enum weft_lock_level level)
{
    return weft_lock_as(weft_this_thread(), lock, level);
}

WEFT_INLINE void weft_port_lock_prefer(weft_lock_t *lock)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    if (WEFT_LOAD_RELAXED(weft_lock_can_bias) && self != &weft_linux_no_vcpu) {
        lock->word = (uintptr_t)&self->thread;
    }
}

WEFT_INLINE uintptr_t weft_port_new_id(struct weft_vcpu *vcpu)
{
    struct weft_linux_vcpu *self = weft_linux_vcpu_of(vcpu);
    if (WEFT_UNLIKELY(self->next_id == self->end_id)) {
        weft_linux_reserve_ids(self);
    }
    return self->next_id++;
}

WEFT_INLINE bool weft_port_stack_in_use(const struct weft_fiber *fiber)
{
    return weft_host_stack_in_use(fiber);
}

WEFT_INLINE int weft_port_vcpu_reserve(void)
{
    return weft_linux_reserve_vcpu();
}

WEFT_INLINE bool weft_port_has_vcpu(void)
{
    return weft_linux_self() != &weft_linux_no_vcpu;
}

WEFT_INLINE void weft_port_back_off(unsigned attempt)
{
    weft_lock_back_off(attempt);
}

WEFT_INLINE weft_stack_pool_t *weft_port_default_pool(void)
{
    return &weft_builtin_pool;
}

WEFT_INLINE struct weft_stack_cache *weft_port_stack_caches(void)
{
    return weft_linux_self()->stacks;
}

/* The vCPU's lock orders this load after the sleeper's store, or the sleeper's look for work after
 * the poster's store, so no fence is needed. */
WEFT_INLINE void weft_port_kick(struct weft_vcpu *vcpu)
{
    if (__atomic_load_n(&weft_linux_vcpu_of(vcpu)->asleep, __ATOMIC_RELAXED)) {
        weft_idle_wake(weft_linux_vcpu_of(vcpu));
    }
}

WEFT_INLINE uint64_t weft_port_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000U + (uint32_t)now.tv_nsec / 1000U;
}

WEFT_INLINE void weft_port_alarm(uint64_t deadline)
{
    weft_tick_set_alarm(deadline);
}

WEFT_INLINE uint32_t weft_port_timeout_order(uint32_t arrival)
{
    return arrival;
}

#endif

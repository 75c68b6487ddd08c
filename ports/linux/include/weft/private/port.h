/* Private: what inline code needs of Linux.
 *
 * A lock is a spin lock until one vCPU has taken it many times in a row. It is then biased: that
 * vCPU takes it with plain stores, by noting in its own record that it is inside. Anyone else must
 * first revoke the bias: see lock.c. */
#ifndef WEFT_PRIVATE_PORT_H
#define WEFT_PRIVATE_PORT_H

#include <weft/private/base.h>
#include <weft/private/port_stack.h>
#include <weft/private/port_thread.h>

WEFT_BEGIN_C

#define WEFT_PORT_HAS_ISRS 0
#define WEFT_PORT_HAS_THREADS 1
#define WEFT_PORT_MANY_VCPUS 1
#define WEFT_PORT_TYPES_HEADER "../../ports/linux/port_types.h"
#define WEFT_PORT_INLINE_HEADER "../../ports/linux/port_inline.h"

typedef struct {
    uintptr_t word; /* 0: free; odd: taken; otherwise the struct weft_thread that it is biased to */
    uint32_t streak; /* this and the rest are the holder's */
    uint16_t streak_owner;
    uint8_t penalty;
} weft_lock_t;

/* The word that a store of 0 releases the lock through. */
typedef uintptr_t *weft_key_t;

weft_key_t weft_lock_unbiased(weft_lock_t *lock, unsigned level);
weft_key_t weft_lock_renew_pass(weft_lock_t *lock, unsigned level);

WEFT_INLINE weft_key_t weft_lock_as(struct weft_thread *thread, weft_lock_t *lock, unsigned level)
{
    /* Or the load would fetch a shared lock's line for reading, and the exchange fetch it again.
     * __builtin_prefetch gives this instruction only with -mprfchw. */
    __asm__ volatile("prefetchw %0" : : "m"(lock->word));
    /* Relaxed: only this thread stores its own address. */
    if (WEFT_LIKELY(__atomic_load_n(&lock->word, __ATOMIC_RELAXED) == (uintptr_t)thread)) {
        weft_key_t key = &thread->inside[level];
        /* Release: a revoker of the previous lock may see this in place of the 0. */
        __atomic_store_n(key, (uintptr_t)lock, __ATOMIC_RELEASE);
        /* A revoker makes up for the missing fence between that store and this load. */
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (WEFT_LIKELY(__atomic_load_n(&thread->pass, __ATOMIC_ACQUIRE) == (uintptr_t)thread)) {
            return key;
        }
        return weft_lock_renew_pass(lock, level);
    }
    return weft_lock_unbiased(lock, level);
}

WEFT_INLINE weft_key_t weft_port_lock(weft_lock_t *lock)
{
    return weft_lock_as(weft_this_thread(), lock, 0);
}

WEFT_INLINE void weft_port_unlock(weft_key_t key)
{
    __atomic_store_n(key, 0, __ATOMIC_RELEASE); /* pairs with the next taker's acquire */
}

WEFT_INLINE void weft_port_take_request(void)
{
}

/* The vCPU's record follows the thread's. */
WEFT_INLINE struct weft_vcpu *weft_port_vcpu(void)
{
    return (struct weft_vcpu *)(void *)(weft_this_thread() + 1);
}

WEFT_INLINE bool weft_port_in_isr(void)
{
    return false;
}

uint32_t weft_port_critical_enter(void);
void weft_port_critical_leave(uint32_t earlier);

WEFT_END_C

#endif

/* Private: locks on Cortex-M. Every lock is PRIMASK, so an ISR of any priority may call in. */
#ifndef WEFT_PRIVATE_PORT_LOCK_H
#define WEFT_PRIVATE_PORT_LOCK_H

#include <weft/private/base.h>
#include <weft/private/port_options.h>

#define WEFT_PORT_MANY_VCPUS 0

/* There is no other thread, and what an ISR shares is read under the mask. */
#define WEFT_PEEK(variable) (variable)
#define WEFT_PUBLISH(variable, value) ((void)((variable) = (value)))

typedef struct {
    uint8_t unused;
} weft_lock_t;

/* PRIMASK as it was. */
typedef uint32_t weft_key_t;

WEFT_INLINE weft_key_t weft_port_lock(weft_lock_t *lock)
{
    (void)lock;
    weft_key_t key;
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(key) : : "memory");
    return key;
}

WEFT_INLINE void weft_port_unlock(weft_key_t key)
{
    __asm__ volatile("msr primask, %0" : : "r"(key) : "memory");
}

/* Either of the other two masks would keep PendSV out as well. */
WEFT_INLINE uint32_t weft_port_masks_before(weft_key_t key)
{
#if WEFT_MAINLINE
    uint32_t mask;
    uint32_t other;
    __asm__ volatile("mrs %0, basepri\n\tmrs %1, faultmask" : "=r"(mask), "=r"(other));
    return key | mask | other;
#else
    return key;
#endif
}

WEFT_INLINE weft_key_t weft_port_lock_among_fibers(weft_lock_t *lock)
{
    (void)lock;
    return 0;
}

WEFT_INLINE void weft_port_unlock_among_fibers(weft_key_t key)
{
    (void)key;
}

#endif

/* The locks of a vCPU, built from the port's. With one vCPU, one mask covers everything. */
#ifndef WEFT_CORE_LOCK_H
#define WEFT_CORE_LOCK_H

#include "port.h"

/* Guards the fields marked "lock". It is taken last, inside at most one object's lock. */
WEFT_INLINE weft_key_t weft_vcpu_lock(struct weft_vcpu *vcpu)
{
#if WEFT_PORT_MANY_VCPUS
    return weft_port_lock_at(&vcpu->lock, WEFT_LOCK_VCPU);
#else
    (void)vcpu;
    return weft_port_lock(NULL);
#endif
}

/* The same against other threads alone: inside an object's lock, or for what no ISR changes. */
WEFT_INLINE weft_key_t weft_vcpu_lock_threads(struct weft_vcpu *vcpu)
{
    return WEFT_PORT_MANY_VCPUS ? weft_vcpu_lock(vcpu) : 0;
}

WEFT_INLINE void weft_vcpu_unlock_threads(weft_key_t key)
{
    if (WEFT_PORT_MANY_VCPUS) {
        weft_port_unlock(key);
    }
}

/* Guards the run queue of the caller's vCPU, which ISRs add to and other threads leave alone. */
WEFT_INLINE weft_key_t weft_runq_lock(void)
{
    return WEFT_PORT_HAS_ISRS ? weft_port_lock(NULL) : 0;
}

WEFT_INLINE void weft_runq_unlock(weft_key_t key)
{
    if (WEFT_PORT_HAS_ISRS) {
        weft_port_unlock(key);
    }
}

/* Releases a vCPU's lock and takes an object's. With one vCPU nothing can come in between. */
WEFT_INLINE weft_key_t weft_lock_exchange(weft_key_t key, weft_lock_t *lock)
{
    if (WEFT_PORT_MANY_VCPUS) {
        weft_port_unlock(key);
        key = weft_port_lock(lock);
    }
    return key;
}

#endif

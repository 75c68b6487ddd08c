/* An outsider is a thread that is not inside weft_run. It may hold locks, but joins no queue. */
#ifndef WEFT_SYNC_OUTSIDER_H
#define WEFT_SYNC_OUTSIDER_H

#include "../core/vcpu.h"

WEFT_INLINE bool weft_is_outsider(void)
{
    return weft_vcpu_head()->idle == NULL && !weft_port_in_isr();
}

/* Stands for the calling thread as the holder of a lock. It is no fiber's address or id. A fiber
 * that finds it there would wait for the end of its own weft_run. */
WEFT_INLINE uintptr_t weft_outsider_id(void)
{
#if WEFT_PORT_MANY_VCPUS
    return weft_port_thread_id();
#else
    return UINTPTR_MAX - 7U;
#endif
}

/* For an outsider that has found a lock taken. Returns 0 when it should look again. */
WEFT_INLINE int weft_outsider_wait(uint64_t deadline, unsigned attempt)
{
#if WEFT_PORT_MANY_VCPUS
    if (deadline <= weft_port_now()) {
        return -WEFT_ETIMEDOUT;
    }
    if (weft_port_is_masked()) {
        return -WEFT_EPERM;
    }
    weft_port_back_off(attempt);
    return 0;
#else
    (void)attempt;
    return deadline == 0 ? -WEFT_ETIMEDOUT : -WEFT_EDEADLK;
#endif
}

#endif

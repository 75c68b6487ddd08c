/* Private: locks in the simulator. As on Cortex-M, every lock masks all interrupts. Taking or
 * releasing one is a step, where an interrupt may land. */
#ifndef WEFT_PRIVATE_PORT_LOCK_H
#define WEFT_PRIVATE_PORT_LOCK_H

#include <weft/private/base.h>

WEFT_BEGIN_C

#define WEFT_PORT_MANY_VCPUS 0

#define WEFT_PEEK(variable) (variable)
#define WEFT_PUBLISH(variable, value) ((void)((variable) = (value)))

typedef struct {
    uint8_t unused;
} weft_lock_t;

/* The mask as it was. */
typedef unsigned weft_key_t;
#define WEFT_SIM_UNMASKED_ 256U

weft_key_t weft_sim_mask(uint8_t priority);
void weft_sim_unmask(weft_key_t earlier);
void weft_sim_kernel_step_(void);

WEFT_INLINE weft_key_t weft_port_lock(weft_lock_t *lock)
{
    (void)lock;
    return weft_sim_mask(0);
}

WEFT_INLINE void weft_port_unlock(weft_key_t key)
{
    weft_sim_unmask(key);
}

WEFT_INLINE weft_key_t weft_port_lock_among_fibers(weft_lock_t *lock)
{
    (void)lock;
    weft_sim_kernel_step_();
    return 0;
}

WEFT_INLINE void weft_port_unlock_among_fibers(weft_key_t key)
{
    (void)key;
    weft_sim_kernel_step_();
}

WEFT_END_C

#endif

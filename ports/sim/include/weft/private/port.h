/* Private: what inline code needs of the simulator. As on Cortex-M, every lock masks all
 * interrupts. Taking or releasing one is a step, where an interrupt may land. */
#ifndef WEFT_PRIVATE_PORT_H
#define WEFT_PRIVATE_PORT_H

#include <weft/private/base.h>
#include <weft/private/port_stack.h>

WEFT_BEGIN_C

#define WEFT_PORT_HAS_ISRS 1
#define WEFT_PORT_HAS_THREADS 0
#define WEFT_PORT_MANY_VCPUS 0
#define WEFT_PORT_TYPES_HEADER "../../ports/sim/port_types.h"
#define WEFT_PORT_INLINE_HEADER "../../ports/sim/port_inline.h"

typedef struct {
    uint8_t unused;
} weft_lock_t;

/* The mask as it was. */
typedef unsigned weft_key_t;
#define WEFT_SIM_UNMASKED_ 256U

weft_key_t weft_sim_mask(uint8_t priority);
void weft_sim_unmask(weft_key_t earlier);
bool weft_sim_in_isr_(void);
void weft_sim_take_request_(void);
extern struct weft_vcpu weft_the_vcpu;

WEFT_INLINE weft_key_t weft_port_lock(weft_lock_t *lock)
{
    (void)lock;
    return weft_sim_mask(0);
}

WEFT_INLINE void weft_port_unlock(weft_key_t key)
{
    weft_sim_unmask(key);
}

WEFT_INLINE void weft_port_pause(weft_key_t key)
{
    weft_sim_unmask(key);
    weft_sim_mask(0);
}

WEFT_INLINE void weft_port_take_request(void)
{
    weft_sim_take_request_();
}

WEFT_INLINE struct weft_vcpu *weft_port_vcpu(void)
{
    return &weft_the_vcpu;
}

/* A step too. */
WEFT_INLINE bool weft_port_in_isr(void)
{
    return weft_sim_in_isr_();
}

WEFT_INLINE uint32_t weft_port_critical_enter(void)
{
    return weft_sim_mask(0);
}

WEFT_INLINE void weft_port_critical_leave(uint32_t earlier)
{
    weft_sim_unmask(earlier);
}

WEFT_END_C

#endif

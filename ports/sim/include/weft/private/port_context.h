/* Private: where the caller is, in the simulator. */
#ifndef WEFT_PRIVATE_PORT_CONTEXT_H
#define WEFT_PRIVATE_PORT_CONTEXT_H

#include <weft/private/layout.h>

WEFT_BEGIN_C

extern struct weft_vcpu weft_the_vcpu;

/* Each is a step too. */
bool weft_sim_in_isr_(void);
bool weft_sim_cannot_switch_(void);

WEFT_INLINE struct weft_vcpu_head *weft_port_vcpu_head(void)
{
    return (struct weft_vcpu_head *)(void *)&weft_the_vcpu;
}

WEFT_INLINE bool weft_port_in_fiber(void)
{
    return !weft_sim_in_isr_() && weft_port_vcpu_head()->current != NULL;
}

WEFT_END_C

#endif

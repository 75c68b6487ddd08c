/* Private: where the caller is, on Linux. */
#ifndef WEFT_PRIVATE_PORT_CONTEXT_H
#define WEFT_PRIVATE_PORT_CONTEXT_H

#include <weft/private/layout.h>

/* The vCPU's record follows the thread's. */
WEFT_INLINE struct weft_vcpu_head *weft_port_vcpu_head(void)
{
    return (struct weft_vcpu_head *)(void *)(weft_this_thread() + 1);
}

WEFT_INLINE bool weft_port_in_fiber(void)
{
    return weft_port_vcpu_head()->current != NULL;
}

#endif

/* Sleeping with no fiber ready. */
#ifndef WEFT_CORTEX_M_IDLE_H
#define WEFT_CORTEX_M_IDLE_H

#include "../../kernel/core/vcpu.h"

/* WFI ends on a pending interrupt even while PRIMASK keeps it out, so none can slip in between the
 * test and the sleep. */
WEFT_INLINE void weft_cortex_m_sleep(weft_idle_hook_t hook, uint64_t us)
{
    __asm__ volatile("cpsid i" ::: "memory");
    if (!weft_vcpu_has_work(&weft_the_vcpu)) {
        if (hook != NULL) {
            hook(us);
        } else {
            __asm__ volatile("dsb\n\twfi" ::: "memory");
        }
    }
    __asm__ volatile("cpsie i\n\tisb" ::: "memory");
    weft_cortex_m_others_ran();
}

#endif

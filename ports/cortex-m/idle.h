/* Sleeping with no fiber ready. */
#ifndef WEFT_CORTEX_M_IDLE_H
#define WEFT_CORTEX_M_IDLE_H

#include "../../kernel/core/vcpu.h"

/* WFI ends on a pending interrupt even while PRIMASK keeps it out, so none can slip in between the
 * test and the sleep. */
WEFT_INLINE void weft_cortex_m_sleep(weft_idle_hook_t hook, uint64_t us)
{
#ifdef WEFT_BASEPRI
    /* What BASEPRI keeps out does not end WFI. WFE needs no mask: the return from an ISR that comes
     * after the test sets the event register. */
    if (hook == NULL) {
        weft_vcpu_allow_preemption();
        if (!weft_vcpu_has_work(&weft_the_vcpu)) {
            __asm__ volatile("dsb\n\twfe" ::: "memory");
        }
        weft_cortex_m_others_ran();
        return;
    }
#endif
    __asm__ volatile("cpsid i" ::: "memory");
    if (!weft_vcpu_has_work(&weft_the_vcpu)) {
        if (hook != NULL) {
            hook(us);
        } else {
            __asm__ volatile("dsb\n\twfi" ::: "memory");
        }
    }
    weft_vcpu_allow_preemption();
    __asm__ volatile("cpsie i\n\tisb" ::: "memory");
    weft_cortex_m_others_ran();
}

#endif

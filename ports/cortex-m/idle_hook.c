/* The firmware's own way to sleep. */
#include "idle.h"

static weft_idle_hook_t idle_hook;
static bool unmasked;

weft_idle_hook_t weft_set_idle_hook(weft_idle_hook_t hook)
{
    weft_idle_hook_t previous = idle_hook;
    idle_hook = hook;
    unmasked = false;
    return previous;
}

weft_idle_hook_t weft_set_unmasked_idle_hook(weft_idle_hook_t hook)
{
    weft_idle_hook_t previous = weft_set_idle_hook(hook);
    unmasked = true;
    return previous;
}

void weft_idle_wfi(uint64_t us)
{
    (void)us;
    __asm__ volatile("dsb\n\twfi" ::: "memory");
}

bool weft_cortex_m_idle_with_hook(uint64_t deadline)
{
    weft_idle_hook_t hook = idle_hook;
    if (hook == NULL) {
        return false;
    }
    uint64_t now = weft_port_now();
    uint64_t us = deadline == UINT64_MAX ? UINT64_MAX : deadline > now ? deadline - now : 1;
    if (!unmasked) {
        weft_cortex_m_sleep(hook, us);
    } else if (!weft_vcpu_has_work(&weft_the_vcpu)) {
        hook(us);
    }
    return true;
}

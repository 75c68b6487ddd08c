/* The firmware's own way to sleep. */
#include "timeouts.h"

static weft_idle_hook_t idle_hook;

weft_idle_hook_t weft_set_idle_hook(weft_idle_hook_t hook)
{
    weft_idle_hook_t previous = idle_hook;
    idle_hook = hook;
    return previous;
}

bool weft_cortex_m_idle_with_hook(const struct weft_vcpu *vcpu)
{
    weft_idle_hook_t hook = idle_hook;
    if (hook == NULL) {
        return false;
    }
    uint64_t deadline = weft_timeouts_next(vcpu);
    uint64_t now = weft_clock_now();
    if (deadline <= now) {
        weft_clock_interrupt(); /* no need to wait for a tick */
    } else {
        weft_cortex_m_sleep(vcpu, hook, deadline == UINT64_MAX ? UINT64_MAX : deadline - now);
    }
    return true;
}

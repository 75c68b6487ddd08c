/* The program's own idle hook. */
#include "../../kernel/core/vcpu.h"

#include <weft/idle.h>

int weft_vcpu_set_idle_hook(weft_vcpu_idle_hook_t hook, void *arg)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    if (weft_vcpu_here() == NULL) {
        return -EPERM;
    }
    self->idle_hook = hook;
    self->idle_hook_arg = arg;
    return 0;
}

int weft_vcpu_wake(weft_vcpu_t vcpu)
{
    struct weft_vcpu *record = vcpu.private_;
    if (record == NULL) {
        return -ESRCH;
    }
    weft_key_t key = weft_vcpu_lock(record);
    bool is_open = vcpu.id_ != 0 && record->id == vcpu.id_;
    weft_port_unlock(key);
    if (is_open) {
        weft_idle_interrupt(record);
    }
    return is_open ? 0 : -ESRCH;
}

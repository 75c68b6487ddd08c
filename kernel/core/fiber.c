/* What a handle tells about its fiber. */
#include "fiber.h"

weft_fiber_t weft_self(void)
{
    struct weft_fiber *self = weft_fiber_here();
    return self != NULL ? weft_fiber_handle(self) : (weft_fiber_t){NULL, 0};
}

const char *weft_fiber_name(weft_fiber_t fiber)
{
    weft_key_t key;
    if (weft_handle_lock(fiber, &key) == NULL) {
        return NULL;
    }
    const char *name = ((const struct weft_fiber *)fiber.private_)->name;
    weft_port_unlock(key);
    return name != NULL ? name : "unnamed";
}

weft_state_t weft_fiber_state_locked(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber)
{
    if ((fiber->status & WEFT_STATUS_DONE) != 0) {
        return WEFT_DONE;
    }
    bool is_current = WEFT_PEEK(vcpu->head.current) == fiber;
    if ((fiber->status & WEFT_STATUS_SUSPENDED) != 0 && !is_current) {
        return WEFT_SUSPENDED;
    }
    if (fiber->wait != NULL) {
        return WEFT_WAITING;
    }
    return is_current ? WEFT_RUNNING : WEFT_READY;
}

int weft_fiber_state(weft_fiber_t fiber)
{
    weft_key_t key;
    const struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (vcpu == NULL) {
        return -WEFT_ESRCH;
    }
    weft_state_t state = weft_fiber_state_locked(vcpu, fiber.private_);
    weft_port_unlock(key);
    return (int)state;
}

int weft_fiber_check_ready(struct weft_vcpu *vcpu, weft_fiber_t handle)
{
    weft_key_t key;
    const struct weft_vcpu *owner = weft_handle_lock(handle, &key);
    if (owner == NULL) {
        return -WEFT_ESRCH;
    }
    bool ready = owner == vcpu && weft_fiber_is_queued(handle.private_);
    weft_port_unlock(key);
    return ready ? 0 : -WEFT_EBUSY;
}

weft_vcpu_t weft_vcpu_of(weft_fiber_t fiber)
{
    weft_vcpu_t handle = {NULL, 0};
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (vcpu != NULL) {
        if (vcpu->id != 0 && weft_fiber_state_locked(vcpu, fiber.private_) != WEFT_DONE) {
            handle = (weft_vcpu_t){vcpu, vcpu->id};
        }
        weft_port_unlock(key);
    }
    return handle;
}

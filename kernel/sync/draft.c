/* A draft is only a stack. Nothing ties it to a vCPU until it is started. */
#include "draft.h"

/* Returns the reserved bytes, or NULL if they leave too little of the stack. */
static char *reserve(const struct weft_fiber *fiber, size_t size, size_t align)
{
    char *top = weft_fiber_extension(fiber, WEFT_DRAFT_EXTENSION);
    ptrdiff_t room = top - fiber->stack_base - WEFT_PORT_STACK_RESERVE;
    size_t padding = ((uintptr_t)top - size) & ((align - 1U) | (WEFT_PORT_FRAME_ALIGN - 1U));
    bool fits = room >= 0 && size <= (size_t)room && padding <= (size_t)room - size;
    return fits ? top - size - padding : NULL;
}

/* To another spawn, the caller's stack now looks like that of a fiber that is yet to be joined. No
 * handle has this id. */
static void mark_in_use(struct weft_fiber *fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_vcpu_lock(vcpu);
    weft_ended_add(fiber);
    fiber->status = WEFT_STATUS_DONE;
    WEFT_PUBLISH(fiber->id, weft_port_new_id(vcpu));
    WEFT_PUBLISH(fiber->waiter.fiber, fiber);
    weft_port_unlock(key);
}

static void give_back(struct weft_fiber *fiber)
{
    if (fiber->pool != NULL) {
        fiber->pool->put_(fiber->pool, fiber);
    } else {
        weft_port_stack_unguard(fiber);
        weft_key_t key = weft_vcpu_lock(weft_port_vcpu());
        weft_ended_remove(fiber);
        weft_fiber_release(fiber, key);
    }
}

int weft_draft_open_(weft_draft_t *draft, size_t size, size_t align, const weft_options_t *options)
{
    static const weft_options_t defaults;
    options = options != NULL ? options : &defaults;
    int error = weft_prepare_spawn();
    if (WEFT_UNLIKELY(error != 0)) {
        return error;
    }
    if (WEFT_UNLIKELY(draft == NULL || options->arg_size != 0 || align == 0 ||
                      (align & (align - 1U)) != 0)) {
        return -WEFT_EINVAL;
    }
    weft_preempt_hold();
    struct weft_fiber *fiber = NULL;
    error = weft_fiber_find_stack(options, &fiber);
    if (WEFT_LIKELY(error == 0)) {
        if (fiber->pool == NULL) {
            mark_in_use(fiber);
        }
        char *arg = reserve(fiber, size, align);
        if (WEFT_UNLIKELY(arg == NULL)) {
            give_back(fiber);
            error = -WEFT_EINVAL;
        } else {
            *draft = (weft_draft_t){arg, fiber, options};
        }
    }
    weft_preempt_release();
    return error;
}

void weft_draft_start(weft_draft_t *draft, weft_fiber_t *out, weft_entry_t entry)
{
    weft_preempt_hold();
    weft_fiber_start(weft_draft_create(draft, entry), weft_fiber_finish, out);
    weft_preempt_release();
}

void weft_draft_discard(weft_draft_t *draft)
{
    weft_preempt_hold();
    give_back(weft_draft_close(draft));
    weft_preempt_release();
}

/* The start of a fiber. */
#include "fiber.h"

#include <string.h>

/* Returns the copy, which lies below `top`. If it does not fit, gives the stack back. */
WEFT_INLINE char *copy_argument(struct weft_fiber *fiber, char *top, const void *arg, size_t size)
{
    ptrdiff_t room = top - fiber->stack_base - WEFT_PORT_STACK_RESERVE;
    if (arg != NULL && room >= 0 && size <= (size_t)room) {
        return memcpy(top - WEFT_ROUND_UP(size, WEFT_PORT_FRAME_ALIGN), arg, size);
    }
    if (fiber->pool != NULL) {
        fiber->pool->put_(fiber->pool, fiber);
    } else {
        weft_port_stack_unguard(fiber);
    }
    return NULL;
}

WEFT_INLINE int find_stack(const weft_options_t *options, struct weft_fiber **out)
{
    char *memory = options->stack;
    weft_stack_pool_t *pool = options->pool;
    if (memory == NULL) {
        pool = pool != NULL ? pool : weft_port_default_pool();
        if (WEFT_UNLIKELY(pool == NULL || pool->take_ == NULL)) {
            return -WEFT_ENOMEM;
        }
        struct weft_fiber *taken;
        int error = pool->take_(pool, options->stack_size, &taken);
        *out = error == 0 ? taken : NULL;
        return error;
    }
    if (WEFT_UNLIKELY(pool != NULL || options->stack_size < WEFT_PORT_STACK_MINIMUM)) {
        return -WEFT_EINVAL;
    }
    struct weft_fiber *fiber = weft_fiber_place(memory + options->stack_size);
    if (weft_port_stack_in_use(fiber)) {
        return -WEFT_EBUSY;
    }
    fiber->pool = NULL;
    *out = fiber;
    return weft_port_stack_guard(fiber, memory);
}

WEFT_INLINE void init(struct weft_vcpu *vcpu, struct weft_fiber *fiber,
                      const weft_options_t *options)
{
    int8_t priority = options->priority;
    bool joinable = options->joinable;
    fiber->name = options->name;
    fiber->result = 0;
    fiber->wait = NULL;
    fiber->pending = 0;
    fiber->traits = 0;
    fiber->refusals = 0;
    fiber->status = joinable ? WEFT_STATUS_JOINABLE : 0U;
    fiber->base_priority = priority;
    fiber->held = NULL;
    fiber->joiner = NULL;
    fiber->timeout.link = NULL;
    fiber->timeout.order = 0;
#if WEFT_PORT_PREEMPTS
    weft_block_of(fiber)->preempt_depth = 0;
#endif
    weft_runq_set_priority(vcpu, fiber, priority);
    weft_remote_init(vcpu, fiber);
    WEFT_PUBLISH(fiber->waiter.fiber, fiber);
}

WEFT_INLINE int create(struct weft_fiber **out, weft_entry_t entry, void *arg,
                       const weft_options_t *options, size_t extension)
{
    static const weft_options_t defaults;
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (options == NULL) {
        WEFT_BRANCH();
        options = &defaults;
    }
    if (WEFT_UNLIKELY(entry == NULL)) {
        return -WEFT_EINVAL;
    }
    struct weft_fiber *fiber = NULL;
    int error = find_stack(options, &fiber);
    if (WEFT_UNLIKELY(error != 0)) {
        return error;
    }
    char *top = weft_fiber_extension(fiber, WEFT_ROUND_UP(extension, WEFT_PORT_FRAME_ALIGN));
    if (WEFT_UNLIKELY(options->arg_size != 0)) {
        arg = top = copy_argument(fiber, top, arg, options->arg_size);
        if (top == NULL) {
            return -WEFT_EINVAL;
        }
    }
    weft_observe_stack(fiber, top);
    weft_port_context_init(fiber, top, entry, arg);
    init(vcpu, fiber, options);
    *out = fiber;
    return 0;
}

/* Makes the fiber known and ready. `out` may be NULL. */
WEFT_INLINE void start(struct weft_fiber *fiber, weft_fiber_t *out)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_vcpu_lock(vcpu);
    WEFT_PUBLISH(fiber->id, weft_port_new_id(vcpu));
    if (out != NULL) {
        *out = weft_fiber_handle(fiber);
    }
    vcpu->live++;
    weft_fiber_enter(vcpu, fiber);
    weft_observe_wake(fiber, 0, WEFT_WOKEN_BY_SPAWN);
    weft_fiber_make_ready(fiber);
    weft_port_unlock(key);
}

int weft_spawn_(weft_fiber_t *out, weft_entry_t entry, void *arg, const weft_options_t *options)
{
    int error = weft_prepare_spawn();
    if (WEFT_UNLIKELY(error != 0)) {
        return error;
    }
    weft_preempt_hold();
    struct weft_fiber *fiber = NULL;
    error = create(&fiber, entry, arg, options, 0);
    if (WEFT_LIKELY(error == 0)) {
        start(fiber, out);
    }
    weft_preempt_release();
    return error;
}

int weft_fiber_create(struct weft_fiber **out, weft_entry_t entry, void *arg,
                      const weft_options_t *options, size_t size)
{
    return create(out, entry, arg, options, size);
}

void weft_fiber_start(struct weft_fiber *fiber, weft_exit_hook_t hook, weft_fiber_t *out)
{
    *(weft_exit_hook_t *)weft_fiber_extension(fiber, sizeof hook) = hook;
    fiber->traits |= WEFT_TRAIT_EXTENDED;
    start(fiber, out);
}

int weft_fiber_find_stack(const weft_options_t *options, struct weft_fiber **out)
{
    return find_stack(options, out);
}

void weft_fiber_create_on(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                          const weft_options_t *options)
{
    weft_observe_stack(fiber, top);
    weft_port_context_init(fiber, top, entry, top);
    init(weft_port_vcpu(), fiber, options);
}

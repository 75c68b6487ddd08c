/* The start of a fiber. */
#include "fiber.h"

#include <string.h>

WEFT_INLINE int adopt_stack(const weft_options_t *options, struct weft_fiber **out)
{
    char *memory = options->stack;
    if (options->pool != NULL || options->stack_size < WEFT_PORT_STACK_MINIMUM) {
        return -EINVAL;
    }
    struct weft_fiber *fiber = weft_fiber_place(memory + options->stack_size);
    weft_port_stack_inspect(fiber);
    if (WEFT_PEEK(fiber->id) != 0 && fiber->self == fiber) {
        return -EBUSY;
    }
    fiber->pool = NULL;
    *out = fiber;
    return weft_port_stack_guard(fiber, memory);
}

WEFT_INLINE int find_stack(const weft_options_t *options, struct weft_fiber **out)
{
    if (options->stack != NULL) {
        return adopt_stack(options, out);
    }
    weft_stack_pool_t *pool = options->pool != NULL ? options->pool : weft_port_default_pool();
    if (pool == NULL || pool->take_ == NULL) {
        return -ENOMEM;
    }
    struct weft_fiber *fiber;
    int error = pool->take_(pool, options->stack_size, &fiber);
    if (error == 0) {
        *out = fiber;
    }
    return error;
}

WEFT_INLINE void give_back_stack(struct weft_fiber *fiber)
{
    if (fiber->pool != NULL) {
        fiber->pool->put_(fiber->pool, fiber);
    } else {
        weft_port_stack_unguard(fiber);
    }
}

WEFT_INLINE void start(struct weft_vcpu *vcpu, struct weft_fiber *fiber,
                       const weft_options_t *options, unsigned rank)
{
    fiber->wait = NULL;
    fiber->result = 0;
    fiber->pending = 0;
    WEFT_PUBLISH(fiber->chain, NULL);
    fiber->held = NULL;
    fiber->joiner = NULL;
    fiber->name = options->name;
    fiber->status = (uint8_t)(rank | (options->joinable ? WEFT_STATUS_JOINABLE : 0U));
    fiber->traits = 0;
    fiber->refusals = 0;
    weft_ready_set_rank(vcpu, fiber, rank);
    weft_fiber_note_timeout(fiber, NULL);
    weft_port_fiber_init(fiber);
    weft_port_set_vcpu(fiber, vcpu);
    WEFT_PUBLISH(fiber->self, fiber);

    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    WEFT_PUBLISH(fiber->id, weft_port_new_id(vcpu));
    vcpu->live++;
    weft_fiber_enter(vcpu, fiber);
    weft_port_unlock_among_fibers(key);
    weft_ready_add(vcpu, fiber);
}

WEFT_HOT int create(struct weft_fiber **out, weft_entry_t entry, void *arg,
                    const weft_options_t *options, size_t annex)
{
    static const weft_options_t defaults;
    struct weft_vcpu *vcpu = weft_vcpu_here();
    if (WEFT_UNLIKELY(vcpu == NULL)) {
        return -EPERM;
    }
    if (options == NULL) {
        options = &defaults;
    }
    unsigned rank = (unsigned)(options->priority - WEFT_PRIORITY_MIN);
    if (WEFT_UNLIKELY(entry == NULL || rank >= WEFT_RANKS)) {
        return -EINVAL;
    }
    struct weft_fiber *fiber = NULL;
    int error = find_stack(options, &fiber);
    if (WEFT_UNLIKELY(error != 0)) {
        return error;
    }
    char *top = weft_fiber_annex(fiber, WEFT_ROUND_UP(annex, WEFT_PORT_FRAME_ALIGN));
    size_t copied = options->arg_size;
    if (WEFT_UNLIKELY(copied != 0)) {
        ptrdiff_t room = top - fiber->stack_base - WEFT_PORT_STACK_RESERVE;
        if (arg == NULL || room < 0 || copied > (size_t)room) {
            give_back_stack(fiber);
            return -EINVAL;
        }
        top -= WEFT_ROUND_UP(copied, WEFT_PORT_FRAME_ALIGN);
        arg = memcpy(top, arg, copied);
    }
    weft_observe_stack(fiber, top);
    weft_port_context_init(fiber, top, entry, arg);
    start(vcpu, fiber, options, rank);
    weft_observe_spawn(fiber);
    *out = fiber;
    return 0;
}

int weft_fiber_create(struct weft_fiber **out, weft_entry_t entry, void *arg,
                      const weft_options_t *options, size_t annex)
{
    return create(out, entry, arg, options, annex);
}

int weft_spawn(weft_fiber_t *out, weft_entry_t entry, void *arg, const weft_options_t *options)
{
    struct weft_fiber *fiber = NULL;
    int error = WEFT_FOR_SPEED ? create(&fiber, entry, arg, options, 0)
                               : weft_fiber_create(&fiber, entry, arg, options, 0);
    if (error == 0 && out != NULL) {
        *out = weft_fiber_handle(fiber);
    }
    return error;
}

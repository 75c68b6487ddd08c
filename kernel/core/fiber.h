/* Fibers, as the rest of the kernel and the ports see them. */
#ifndef WEFT_CORE_FIBER_H
#define WEFT_CORE_FIBER_H

#include "remote.h"

/* Weak, so that only a program that uses local storage links it and pays for its slots. */
void weft_local_destroy_all(struct weft_fiber *fiber) __attribute__((weak));

/* Set at run time, so that only a program in which a fiber gets libc state links it. */
extern void (*weft_libc_state_free)(struct weft_fiber *fiber);

/* Has the running fiber call `free_state` as it exits, after its locals' destructors. */
WEFT_INLINE void weft_fiber_own_libc_state(struct weft_fiber *self,
                                           void (*free_state)(struct weft_fiber *fiber))
{
    weft_libc_state_free = free_state;
    self->traits |= WEFT_TRAIT_LIBC;
}

/* The control block of the stack that ends at `top`. */
WEFT_INLINE struct weft_fiber *weft_fiber_place(char *top)
{
    char *block = top - sizeof(struct weft_block);
    if (weft_local_destroy_all != NULL) {
        block -= WEFT_PORT_LOCAL_KEYS * sizeof(void *);
    }
    block -= ((uintptr_t)block + WEFT_PORT_BLOCK_SKEW) % WEFT_PORT_BLOCK_ALIGN;
    return &((struct weft_block *)(void *)block)->fiber;
}

/* Takes the place of weft_fiber_finish once its fiber has stopped for good, and must call that. It
 * cannot block. A creator that wants one ends its extension with it. */
typedef void (*weft_exit_hook_t)(struct weft_fiber *fiber);

/* 0 if the caller has a vCPU to spawn on: one that runs, or that of its next weft_run. */
WEFT_INLINE int weft_prepare_spawn(void)
{
    if (WEFT_UNLIKELY(weft_port_in_isr())) {
        return -WEFT_EPERM;
    }
    return WEFT_LIKELY(weft_vcpu_head()->idle != NULL) ? 0 : weft_port_vcpu_reserve();
}

/* Whether the caller has such a vCPU already. */
WEFT_INLINE bool weft_can_manage_fibers(void)
{
#if WEFT_PORT_MANY_VCPUS
    return weft_port_has_vcpu();
#else
    return !weft_port_in_isr();
#endif
}

/* weft_spawn in two steps, under one hold, for a caller that has checked its context and the
 * priority. In between, it fills in an extension of `size` bytes. */
int weft_fiber_create(struct weft_fiber **out, weft_entry_t entry, void *arg,
                      const weft_options_t *options, size_t size);
void weft_fiber_start(struct weft_fiber *fiber, weft_exit_hook_t hook, weft_fiber_t *out);

/* The halves of weft_fiber_create, each under a hold. The frames lie below `top`, which is also the
 * argument of `entry`. */
int weft_fiber_find_stack(const weft_options_t *options, struct weft_fiber **out);
void weft_fiber_create_on(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                          const weft_options_t *options);

WEFT_INLINE void *weft_fiber_extension(const struct weft_fiber *fiber, size_t size)
{
    return (char *)weft_block_of(fiber) - size;
}

/* The hook also tells whose extension a fiber has. NULL if it has none. */
WEFT_INLINE weft_exit_hook_t weft_fiber_exit_hook(const struct weft_fiber *fiber)
{
    const weft_exit_hook_t *hook = weft_fiber_extension(fiber, sizeof *hook);
    return (fiber->traits & WEFT_TRAIT_EXTENDED) != 0 ? *hook : NULL;
}

/* Wakes the joiner, or frees the stack of a detached fiber. The fiber may be gone on return. */
void weft_fiber_finish(struct weft_fiber *fiber);

/* That, or the exit hook. The fiber is at the head of its ring. */
WEFT_INLINE void weft_fiber_end(struct weft_fiber *fiber)
{
    if (WEFT_UNLIKELY((fiber->traits & WEFT_TRAIT_EXTENDED) != 0)) {
        weft_exit_hook_t on_exit = weft_fiber_exit_hook(fiber);
        on_exit(fiber);
    } else {
        weft_fiber_finish(fiber);
    }
}

WEFT_INLINE void *weft_fiber_exit_value(const struct weft_fiber *fiber)
{
    return fiber->exit_value;
}

/* The priority in force. */
WEFT_INLINE int weft_fiber_priority(const struct weft_fiber *fiber)
{
    return weft_priority_of_bit(WEFT_PEEK(fiber->priority_bit));
}

/* On its vCPU. `traits` are WEFT_TRAIT_PINNED, _STEALABLE or _SENDS_FRONT. */
WEFT_INLINE void weft_fiber_set_traits(struct weft_fiber *fiber, uint8_t traits, bool on)
{
    fiber->traits = (uint8_t)(on ? fiber->traits | traits : fiber->traits & ~traits);
}

/* Under a lock. Appends a fiber of the caller's vCPU to the run queue. */
void weft_fiber_make_ready(struct weft_fiber *fiber);

/* Fiber. Runs `fiber`, which it has just started at its own priority, and resumes right after it.
 */
void weft_yield_to_child(struct weft_fiber *fiber);

/* Moves a fiber in the run queue to the head of its ring. */
void weft_fiber_move_to_front(struct weft_vcpu *vcpu, struct weft_fiber *fiber);

/* Lies on the joiner's stack. The `joiner` field of the fiber that it waits for points here. */
struct weft_join {
    struct weft_waitq queue;
    bool ended; /* with many vCPUs: the exit is done with this record */
};

#if WEFT_REGISTRY

/* Both need the vCPU's lock. A program may have reused the stack of a fiber that it will never
 * join. So in a list that `may_be_broken`, a neighbour is written only if it still points back. */
WEFT_INLINE void weft_blocks_insert(struct weft_block **list, struct weft_block *block,
                                    bool may_be_broken)
{
    struct weft_block *next = *list;
    block->next = next;
    block->link = list;
    if (next != NULL && (!may_be_broken || next->link == list)) {
        next->link = &block->next;
    }
    *list = block;
}

WEFT_INLINE void weft_blocks_remove(struct weft_block *block, bool may_be_broken)
{
    struct weft_block *next = block->next;
    struct weft_block **link = block->link;
    if (!may_be_broken || *link == block) {
        *link = next;
    }
    if (next != NULL && (!may_be_broken || next->link == &block->next)) {
        next->link = link;
    }
}

#endif

/* Under the vCPU's lock. From the first to the second, a fiber that is not live keeps its stack. */
#if WEFT_LISTS_ENDED
#define weft_ended_add(fiber)                                                                      \
    weft_blocks_insert(&weft_port_vcpu()->ended, weft_block_of(fiber), true)
#define weft_ended_remove(fiber) weft_blocks_remove(weft_block_of(fiber), true)
#else
#define weft_ended_add(fiber) ((void)(fiber))
#define weft_ended_remove(fiber) ((void)(fiber))
#endif

/* Under the vCPU's lock, which it releases. Makes every handle stale, and frees the stack. */
WEFT_INLINE void weft_fiber_release(struct weft_fiber *fiber, weft_key_t key)
{
    weft_stack_pool_t *pool = fiber->pool;
    WEFT_PUBLISH(fiber->id, 0); /* the caller's own memory is free from here on */
    weft_port_unlock(key);
    if (pool != NULL) {
        pool->put_(pool, fiber);
    }
}

/* It holds the id negated. Otherwise copies of a stale handle, in an array or in the frames of a
 * later stack, could look like its control block. */
WEFT_INLINE weft_fiber_t weft_fiber_handle(struct weft_fiber *fiber)
{
    return (weft_fiber_t){fiber, -fiber->id};
}

WEFT_INLINE bool weft_handle_is_current(weft_fiber_t handle)
{
    const struct weft_fiber *fiber = handle.private_;
    return WEFT_PEEK(fiber->id) + handle.id_ == 0 && WEFT_PEEK(fiber->waiter.fiber) == fiber;
}

/* Anywhere. Locks the vCPU of the handle's fiber, or returns NULL if the handle is stale. Until the
 * lock is held the memory may be anything, so it is only read; vCPU records are never freed. */
WEFT_INLINE struct weft_vcpu *weft_handle_lock(weft_fiber_t handle, weft_key_t *key)
{
    const struct weft_fiber *fiber = handle.private_;
    *key = 0;
    if (WEFT_UNLIKELY(fiber == NULL || !weft_port_handle_is_readable(handle))) {
        return NULL;
    }
    for (;;) {
        struct weft_vcpu *vcpu = weft_fiber_vcpu(fiber);
        /* Ids are not reused: one that holds now held when the vCPU was read. */
        if (WEFT_PORT_MANY_VCPUS && !weft_handle_is_current(handle)) {
            return NULL;
        }
        *key = weft_vcpu_lock(vcpu);
        bool moved = vcpu != weft_fiber_vcpu(fiber);
        if (WEFT_LIKELY(!moved && weft_handle_is_current(handle))) {
            return vcpu;
        }
        weft_port_unlock(*key);
        if (!moved) {
            return NULL;
        }
    }
}

/* Under its vCPU's lock: whether the fiber is in the run queue, where the running one is too. */
WEFT_INLINE bool weft_fiber_is_queued(const struct weft_fiber *fiber)
{
    return fiber->wait == NULL && !weft_fiber_in_transit(fiber) &&
           (fiber->status & WEFT_STATUS_DONE) == 0 &&
           !weft_fiber_is_parked(weft_fiber_vcpu(fiber), fiber);
}

/* Weak: no fiber is suspended unless the program can do that. Both need the vCPU's lock. The first,
 * on that vCPU, moves the fiber to the ring that its status asks for. */
void weft_suspend_settle(struct weft_vcpu *vcpu, struct weft_fiber *fiber) __attribute__((weak));
void weft_resume_locked(struct weft_vcpu *vcpu, struct weft_fiber *fiber) __attribute__((weak));

/* Under its vCPU's lock. */
weft_state_t weft_fiber_state_locked(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber);

/* 0 if the fiber is in the run queue of the caller's `vcpu`; otherwise -ESRCH or -EBUSY. */
int weft_fiber_check_ready(struct weft_vcpu *vcpu, weft_fiber_t handle);

/* Under the vCPU's lock. The caller keeps the count of live fibers. */
WEFT_INLINE void weft_fiber_enter(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
#if WEFT_REGISTRY
    weft_blocks_insert(&vcpu->blocks, weft_block_of(fiber), false);
#endif
    weft_remote_enter(vcpu, fiber);
}

WEFT_INLINE void weft_fiber_leave(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
#if WEFT_REGISTRY
    weft_blocks_remove(weft_block_of(fiber), false);
#endif
    weft_remote_leave(vcpu, fiber);
}

#endif

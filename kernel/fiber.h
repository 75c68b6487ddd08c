/* Fibers, as the rest of the kernel sees them. */
#ifndef WEFT_KERNEL_FIBER_H
#define WEFT_KERNEL_FIBER_H

#include "vcpu.h"

/* Weak, so that only a program that uses local storage links it and pays for its slots. */
void weft_local_destroy_all(struct weft_fiber *fiber) __attribute__((weak));

/* Runs once its fiber has stopped for good, and must call weft_fiber_finish. It cannot block. */
struct weft_exit_hook {
    void (*run)(struct weft_fiber *fiber);
};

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

/* weft_spawn on the caller's vCPU, with an annex of `annex` bytes for the caller to fill in. */
int weft_fiber_create(struct weft_fiber **out, weft_entry_t entry, void *arg,
                      const weft_options_t *options, size_t annex);

WEFT_INLINE void *weft_fiber_annex(const struct weft_fiber *fiber, size_t size)
{
    return (char *)weft_block_of(fiber) - size;
}

/* For a new fiber whose annex ends in room for the hook. */
WEFT_INLINE void weft_fiber_set_hook(struct weft_fiber *fiber, void (*run)(struct weft_fiber *))
{
    struct weft_exit_hook *hook = weft_fiber_annex(fiber, sizeof *hook);
    hook->run = run;
    fiber->traits |= WEFT_TRAIT_HOOKED;
}

/* Wakes the joiner, or frees the stack of a detached fiber. The fiber may be gone on return. */
void weft_fiber_finish(struct weft_fiber *fiber);

WEFT_INLINE weft_fiber_t weft_fiber_handle(struct weft_fiber *fiber)
{
    return (weft_fiber_t){fiber, fiber->id};
}

/* Locks the vCPU of a fiber that is known to exist, against other threads. */
WEFT_INLINE struct weft_vcpu *weft_fiber_lock_inner(const struct weft_fiber *fiber, weft_key_t *key)
{
    for (;;) {
        struct weft_vcpu *vcpu = weft_port_vcpu_of(fiber);
        *key = weft_port_lock_vcpu_inner(vcpu);
        if (WEFT_LIKELY(vcpu == weft_port_vcpu_of(fiber))) {
            return vcpu;
        }
        weft_port_unlock_among_fibers(*key);
    }
}

WEFT_INLINE bool weft_handle_is_current(weft_fiber_t handle)
{
    const struct weft_fiber *fiber = handle.private_;
    return WEFT_PEEK(fiber->id) == handle.id_ && WEFT_PEEK(fiber->self) == fiber;
}

/* Anywhere. Locks the vCPU of the handle's fiber, or returns NULL if the handle is stale. Until the
 * lock is held the memory may be anything, so it is only read; vCPU records are never freed. */
WEFT_HOT struct weft_vcpu *weft_handle_lock(weft_fiber_t handle, weft_key_t *key)
{
    const struct weft_fiber *fiber = handle.private_;
    *key = 0;
    if (fiber == NULL) {
        return NULL;
    }
    for (;;) {
        struct weft_vcpu *vcpu = weft_port_vcpu_of(fiber);
        /* Ids are not reused: one that holds now held when the vCPU was read. */
        if (WEFT_PORT_MANY_VCPUS && !weft_handle_is_current(handle)) {
            return NULL;
        }
        *key = weft_port_lock_vcpu(vcpu);
        bool moved = vcpu != weft_port_vcpu_of(fiber);
        if (!moved && weft_handle_is_current(handle)) {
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
    return fiber->wait == NULL && WEFT_PEEK(fiber->chain) == NULL &&
           (fiber->status & WEFT_STATUS_DONE) == 0;
}

/* Under its vCPU's lock. */
weft_state_t weft_fiber_state_locked(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber);

/* 0 if the fiber is in the run queue of the caller's `vcpu`; otherwise -ESRCH or -EBUSY. */
int weft_fiber_check_ready(struct weft_vcpu *vcpu, weft_fiber_t handle);

/* Yields from `self` to another fiber in the run queue. */
void weft_yield_to_ready(struct weft_vcpu *vcpu, struct weft_fiber *self, struct weft_fiber *next);

/* Under the vCPU's lock. The caller keeps the count of live fibers. */
WEFT_INLINE void weft_fiber_enter(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
#if WEFT_REGISTRY
    struct weft_block *block = weft_block_of(fiber);
    struct weft_block *next = vcpu->blocks;
    block->next = next;
    block->link = &vcpu->blocks;
    if (next != NULL) {
        next->link = &block->next;
    }
    __atomic_signal_fence(__ATOMIC_RELEASE); /* an ISR may walk the list */
    vcpu->blocks = block;
#endif
    weft_port_fiber_enter(vcpu, fiber);
}

WEFT_INLINE void weft_fiber_leave(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
#if WEFT_REGISTRY
    struct weft_block *block = weft_block_of(fiber);
    *block->link = block->next;
    if (block->next != NULL) {
        block->next->link = block->link;
    }
#endif
    weft_port_fiber_leave(vcpu, fiber);
}

/* Records the timeout of the fiber's wait, or NULL. */
WEFT_INLINE void weft_fiber_note_timeout(struct weft_fiber *fiber, struct weft_timeout *timeout)
{
#if WEFT_REGISTRY
    WEFT_PUBLISH(weft_block_of(fiber)->timeout, timeout);
#else
    (void)fiber;
    (void)timeout;
#endif
}

WEFT_INLINE struct weft_timeout *weft_fiber_timeout(const struct weft_fiber *fiber)
{
#if WEFT_REGISTRY
    return WEFT_PEEK(weft_block_of(fiber)->timeout);
#else
    (void)fiber;
    return NULL;
#endif
}

#endif

#include <weft/private/base.h>

#if WEFT_CMSIS

#include "../core/sleep_queue.h"
#include "mutex.h"
#include "priority.h"
#include "select.h"

#include <weft/control.h>

#if !WEFT_PORT_PREEMPTS
#error "WEFT_CMSIS needs preemption: the PendSV switch, or the simulator"
#endif

struct extension {
    weft_owner_t *owner;
    weft_exit_hook_t hook;
};

#define EXTENSION_SIZE WEFT_ROUND_UP(sizeof(struct extension), WEFT_PORT_FRAME_ALIGN)

WEFT_INLINE struct extension *extension_of(const struct weft_fiber *fiber)
{
    return weft_fiber_extension(fiber, sizeof(struct extension));
}

static void on_exit_owned(struct weft_fiber *fiber)
{
    weft_owner_t *owner = extension_of(fiber)->owner;
    owner->on_exit(owner);
    weft_fiber_finish(fiber);
}

WEFT_INLINE weft_owner_t *owner_of(const struct weft_fiber *fiber)
{
    return weft_fiber_exit_hook(fiber) == on_exit_owned ? extension_of(fiber)->owner : NULL;
}

int weft_spawn_owned(weft_fiber_t *out, weft_entry_t entry, weft_owner_t *owner,
                     const weft_options_t *options)
{
    int error = weft_vcpu_here() != NULL ? weft_use_priority_of_(options) : -WEFT_EPERM;
    if (error != 0) {
        return error;
    }
    weft_preempt_hold();
    struct weft_fiber *fiber;
    error = weft_fiber_create(&fiber, entry, owner, options, EXTENSION_SIZE);
    if (error == 0) {
        extension_of(fiber)->owner = owner;
        weft_fiber_start(fiber, on_exit_owned, out);
    }
    weft_preempt_release();
    return error;
}

weft_owner_t *weft_running_owner(void)
{
    const struct weft_vcpu_head *head = weft_vcpu_head();
    const struct weft_fiber *fiber = head->current;
    return fiber != head->idle ? owner_of(fiber) : NULL;
}

weft_owner_t *weft_fiber_owner(weft_fiber_t fiber)
{
    weft_key_t key;
    if (weft_handle_lock(fiber, &key) == NULL) {
        return NULL;
    }
    weft_owner_t *owner = owner_of(fiber.private_);
    weft_port_unlock(key);
    return owner;
}

/* The waits that leave nothing but their waiter pointing into the fiber's stack. */
#define DROPPABLE_WAITS                                                                            \
    (1U << WEFT_WAIT_SEM | 1U << WEFT_WAIT_SLEEP | 1U << WEFT_WAIT_MUTEX | 1U << WEFT_WAIT_COND |  \
     1U << WEFT_WAIT_SEND | 1U << WEFT_WAIT_RECV | 1U << WEFT_WAIT_EVENTS |                        \
     1U << WEFT_WAIT_SELECT | 1U << WEFT_WAIT_POOL)

/* Under a hold. */
static int drop_wait(weft_fiber_t handle, bool ends)
{
    struct weft_fiber *fiber = handle.private_;
    weft_key_t key;
    if (weft_handle_lock(handle, &key) == NULL) {
        return -WEFT_ESRCH;
    }
    int error = 0;
    if (fiber == weft_current() || owner_of(fiber) == NULL ||
        (fiber->status & WEFT_STATUS_DONE) != 0) {
        error = -WEFT_EINVAL;
    } else if (weft_is_cooperative_(fiber->base_priority) ||
               (fiber->wait != NULL && (DROPPABLE_WAITS >> fiber->wait->kind & 1U) == 0)) {
        error = -WEFT_EBUSY;
    } else if (ends && (WEFT_INSIGHT || fiber->held != NULL ||
                        (fiber->traits & (WEFT_TRAIT_LOCALS | WEFT_TRAIT_LIBC)) != 0)) {
        error = -WEFT_EAGAIN;
    } else if (fiber->wait != NULL) {
        weft_wait_cancel_locked(fiber, -WEFT_ECANCELED, WEFT_WOKEN_BY_INTERRUPT);
    }
    weft_port_unlock(key);
    return error;
}

/* Weak here: no fiber selects unless the program links select. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
int weft_select_withdraw(const struct weft_selection *selection) __attribute__((weak));

/* With no `entry`, the fiber ends. */
static int drop_frames(weft_fiber_t fiber, weft_entry_t entry)
{
    if (!weft_in_fiber()) {
        return -WEFT_EPERM;
    }
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *target = fiber.private_;
    uint32_t *depth = &weft_block_of(vcpu->head.current)->preempt_depth;
    weft_preempt_hold();
    ++*depth; /* so that the target is not chosen to run next as it becomes ready */
    int error = drop_wait(fiber, entry == NULL);
    if (error == 0) {
        if ((target->traits & WEFT_TRAIT_SELECTING) != 0) {
            target->traits &= (uint8_t)~WEFT_TRAIT_SELECTING;
            weft_select_withdraw(target->waiter.data);
        }
        if (target->timeout.link != NULL) {
            weft_sleepq_remove(&target->timeout);
        }
        weft_port_context_discard(target, entry == NULL);
    }
    if (error == 0 && entry != NULL) {
        target->result = 0;
        weft_block_of(target)->preempt_depth = 0;
        weft_port_context_init(target, weft_fiber_extension(target, EXTENSION_SIZE), entry,
                               extension_of(target)->owner);
    } else if (error == 0) {
        if ((target->status & WEFT_STATUS_SUSPENDED) != 0) {
            weft_resume(fiber);
        }
        weft_key_t key = weft_port_lock(NULL);
        if (*target->ring != &target->waiter) {
            weft_fiber_move_to_front(vcpu, target);
        }
        weft_port_unlock(key);
        on_exit_owned(target);
    }
    --*depth;
    weft_preempt_release();
    return error;
}

int weft_divert(weft_fiber_t fiber, weft_entry_t entry)
{
    return entry != NULL ? drop_frames(fiber, entry) : -WEFT_EINVAL;
}

int weft_terminate(weft_fiber_t fiber)
{
    return drop_frames(fiber, NULL);
}

int weft_abort_wait(weft_fiber_t fiber)
{
    struct weft_fiber *target = fiber.private_;
    weft_key_t key;
    if (weft_handle_lock(fiber, &key) == NULL) {
        return -WEFT_ESRCH;
    }
    bool waits = target->wait != NULL && target->result != WEFT_UNINTERRUPTIBLE;
    if (waits) {
        weft_wait_cancel_locked(target, -WEFT_ETIMEDOUT, WEFT_WOKEN_BY_INTERRUPT);
    }
    weft_port_unlock(key);
    weft_port_take_request();
    return waits ? 0 : -WEFT_EAGAIN;
}

weft_mutex_t *weft_mutex_next_held(weft_fiber_t fiber, const weft_mutex_t *after)
{
    const struct weft_fiber *holder = fiber.private_;
    if (holder == NULL || !weft_handle_is_current(fiber) ||
        (holder->status & WEFT_STATUS_DONE) != 0) {
        return NULL;
    }
    return after != NULL ? after->next_held_ : holder->held;
}

/* Owns what was abandoned. No waiter has a higher priority, so it is never written. */
static const struct weft_fiber nobody = {.priority_bit = WEFT_PRIORITY_BIT(WEFT_PRIORITY_HIGHEST),
                                         .base_priority = WEFT_PRIORITY_HIGHEST};

/* Under a hold, which is enough since no ISR locks a mutex. */
static void replace_owner(weft_mutex_t *mutex, const struct weft_fiber *heir)
{
    struct weft_fiber *owner = mutex->owner_;
    mutex->owner_ = (struct weft_fiber *)heir;
    if (owner != NULL && owner != &nobody) {
        weft_mutex_t **link = &owner->held;
        while (*link != mutex) {
            link = &(*link)->next_held_;
        }
        *link = mutex->next_held_;
        weft_priority_refresh(owner);
    }
}

void weft_mutex_abandon(weft_mutex_t *mutex, bool release)
{
    if (release) {
        weft_mutex_release(mutex, weft_port_lock(&mutex->queue_.lock));
        return;
    }
    weft_preempt_hold();
    replace_owner(mutex, &nobody);
    weft_preempt_release();
}

void weft_mutex_destroy(weft_mutex_t *mutex)
{
    weft_preempt_hold();
    replace_owner(mutex, NULL);
    weft_waitq_wake_all(&mutex->queue_, weft_port_lock(&mutex->queue_.lock), -WEFT_EPIPE);
    weft_preempt_release();
}

uint64_t weft_next_deadline(void)
{
    weft_preempt_hold();
    uint64_t deadline = weft_sleepq_sort(&weft_port_vcpu()->sleepers);
    weft_preempt_release();
    return deadline;
}

void weft_time_skip(uint64_t us)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_preempt_hold();
    weft_port_skip_time(us);
    weft_port_alarm(vcpu->sleepers.armed);
    weft_vcpu_alarm(vcpu);
    weft_preempt_release();
}

#endif

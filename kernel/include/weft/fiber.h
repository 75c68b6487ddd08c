/* Fibers and vCPUs.
 *
 * The next fiber to run is the ready one of highest priority, first in first out within a priority.
 * Handles go by value. One whose fiber has ended, and has been joined if it was joinable, gives
 * -ESRCH, provided that stack memory which the caller supplied still exists. */
#ifndef WEFT_FIBER_H
#define WEFT_FIBER_H

#include <weft/private/inline.h>
#include <weft/stack.h>
#include <weft/time.h>

WEFT_BEGIN_C

/* The cooperative band. Its fibers never overlap, so they need no locks among themselves. */
#define WEFT_PRIORITY_MIN (-4)
#define WEFT_PRIORITY_MAX 3

/* The bands above and below it, with `n` from 0, the lowest. In any pair of fibers that are not
 * both cooperative, a ready one of higher priority preempts at once. On Linux the bands only set
 * the order, and with SWITCH=call they give -ENOTSUP. The number next to each end of the
 * cooperative band is no priority, so that one off does not change what a fiber may share. */
#define WEFT_URGENT_PRIORITIES (WEFT_CMSIS ? 56 : 8)
#define WEFT_BACKGROUND_PRIORITIES 4
#define WEFT_PRIORITY_URGENT(n) (WEFT_PRIORITY_MAX + 2 + (n))
#define WEFT_PRIORITY_BACKGROUND(n) (WEFT_PRIORITY_MIN - 1 - WEFT_BACKGROUND_PRIORITIES + (n))
#define WEFT_PRIORITY_HIGHEST WEFT_PRIORITY_URGENT(WEFT_URGENT_PRIORITIES - 1)
#define WEFT_PRIORITY_LOWEST WEFT_PRIORITY_BACKGROUND(0)

typedef void *(*weft_entry_t)(void *arg);

typedef struct {
    void *private_;
    uintptr_t id_;
} weft_fiber_t;

typedef struct {
    void *private_;
    uintptr_t id_;
} weft_vcpu_t;

/* NULL or all zero gives the defaults. */
typedef struct {
    const char *name;        /* not copied: it must outlive the fiber */
    void *stack;             /* the caller's memory; holds the control block too */
    size_t stack_size;       /* the size of `stack`; without one, the usable bytes wanted */
    weft_stack_pool_t *pool; /* or take the stack from this pool */
    size_t arg_size;         /* not 0: copy *arg onto the new stack and pass the copy */
    int8_t priority;         /* in one of the bands; higher runs first */
    bool joinable;
} weft_options_t;

typedef enum { WEFT_RUNNING, WEFT_READY, WEFT_WAITING, WEFT_DONE, WEFT_SUSPENDED } weft_state_t;

/* The calls that take a priority check it inline. So a program in which the compiler can see that
 * all are cooperative does not link the code for preemption. */
#ifndef WEFT_BANDS_COST_FLASH_
#define WEFT_BANDS_COST_FLASH_ 0
#endif
int weft_use_band_(int priority);
int weft_run_(weft_entry_t first, void *arg, const weft_options_t *options);
int weft_spawn_(weft_fiber_t *out, weft_entry_t entry, void *arg, const weft_options_t *options);
int weft_set_priority_(weft_fiber_t fiber, int priority);

/* These take a handle in its parts, since GCC passes a structure through the stack on Arm. */
int weft_join_(void *fiber, uintptr_t id, void **result);
int weft_suspend_(void *fiber, uintptr_t id);
int weft_resume_(void *fiber, uintptr_t id);

WEFT_INLINE bool weft_is_cooperative_(int priority)
{
    return WEFT_LIKELY(priority >= WEFT_PRIORITY_MIN && priority <= WEFT_PRIORITY_MAX);
}

/* Returns `copy`, so that the address of the original goes nowhere and the compiler still knows
 * what it holds after other calls. Of an object that it cannot see, it knows nothing anyway. */
WEFT_INLINE const weft_options_t *weft_shield_(const weft_options_t *options, weft_options_t *copy)
{
    if (!WEFT_BANDS_COST_FLASH_ || options == NULL ||
        __builtin_object_size(options, 0) == SIZE_MAX) {
        return options;
    }
    /* Field by field, so that the original need not be built at all. */
    *copy = WEFT_LITERAL(weft_options_t, options->name, options->stack, options->stack_size,
                         options->pool, options->arg_size, options->priority, options->joinable);
    return copy;
}

WEFT_INLINE int weft_use_priority_of_(const weft_options_t *options)
{
    return options == NULL || weft_is_cooperative_(options->priority)
               ? 0
               : weft_use_band_(options->priority);
}

/* Makes the calling thread a vCPU that starts with `first`, and returns 0 once no live fiber and no
 * armed timer is left on it. -EBUSY when nested; otherwise fails as weft_spawn does, and then
 * runs nothing. */
WEFT_INLINE int weft_run(weft_entry_t first, void *arg, const weft_options_t *options)
{
    int error = weft_use_priority_of_(options);
    weft_options_t copy;
    return error != 0 ? error : weft_run_(first, arg, weft_shield_(options, &copy));
}

/* Not in an ISR. Makes a ready fiber on the caller's vCPU, or outside one for the thread's next
 * weft_run; until then the thread may detach, suspend and prioritise it. `out` may be NULL. -EINVAL
 * for bad options or a stack that is too small, -EBUSY for a stack that is in use, -ENOMEM when
 * there is no stack. */
WEFT_INLINE int weft_spawn(weft_fiber_t *out, weft_entry_t entry, void *arg,
                           const weft_options_t *options)
{
    int error = weft_use_priority_of_(options);
    weft_options_t copy;
    return error != 0 ? error : weft_spawn_(out, entry, arg, weft_shield_(options, &copy));
}

/* Fiber. Ends the caller, as returning `result` from its entry does. */
WEFT_NORETURN void weft_exit(void *result);

/* vCPU. Detaching a fiber that has ended frees its stack. -EINVAL while it is being joined. */
int weft_set_joinable(weft_fiber_t fiber, bool joinable);

/* Fiber. Waits for the end of `fiber` and frees its stack. `result` may be NULL. -EINVAL if it is
 * not joinable or is being joined, -EDEADLK for the caller. weft_join cannot be interrupted.
 * WEFT_NO_WAIT needs a vCPU. */
WEFT_INLINE int weft_join(weft_fiber_t fiber, void **result)
{
    return weft_join_(fiber.private_, fiber.id_, result);
}

int weft_join_until(weft_fiber_t fiber, void **result, weft_deadline_t deadline);

/* The same waits, after which the fiber is still joinable and its stack is still its own. With
 * WEFT_NO_WAIT, weft_await_until also works outside weft_run. */
int weft_await(weft_fiber_t fiber);
int weft_await_until(weft_fiber_t fiber, weft_deadline_t deadline);

/* Anywhere. Outside a fiber, a handle that gives -ESRCH. */
weft_fiber_t weft_self(void);

/* Anywhere. NULL for a stale handle; "unnamed" for a fiber with no name. */
const char *weft_fiber_name(weft_fiber_t fiber);

/* Anywhere. A weft_state_t, or -ESRCH. */
int weft_fiber_state(weft_fiber_t fiber);

WEFT_INLINE bool weft_fiber_equal(weft_fiber_t a, weft_fiber_t b)
{
    return a.id_ == b.id_;
}

/* Fiber. Goes behind the other ready fibers of the caller's priority. */
void weft_yield(void);

/* Fiber. Yields, and runs `fiber` next whatever its priority. -EBUSY unless it is ready on the
 * caller's vCPU. Across bands it only goes ahead of those that it could not be preempted by. */
int weft_yield_to(weft_fiber_t fiber);

/* vCPU. Moves `fiber` behind the others of its new priority, also in the queue that it waits in.
 * Another vCPU follows at its next switch. */
WEFT_INLINE int weft_set_priority(weft_fiber_t fiber, int priority)
{
    int error = weft_is_cooperative_(priority) ? 0 : weft_use_band_(priority);
    return error != 0 ? error : weft_set_priority_(fiber, priority);
}

/* Anywhere. Stores the priority in force, which includes any that is inherited. */
int weft_get_priority(weft_fiber_t fiber, int *priority);

/* Anywhere. From the first to the matching second no fiber preempts the caller, while interrupts
 * stay on. They nest. The caller may block or yield in between, and others then run as usual. */
void weft_preempt_disable(void);
void weft_preempt_enable(void);

/* vCPU. Keeps `fiber`, which may be the caller, from running until weft_resume or its shutdown. A
 * wait that it is in goes on. A cooperative fiber that was preempted, or one that runs on another
 * vCPU, first ends its turn. -ECANCELED if it is shut down. */
WEFT_INLINE int weft_suspend(weft_fiber_t fiber)
{
    return weft_suspend_(fiber.private_, fiber.id_);
}

/* Anywhere. Undoes any number of suspensions. One that comes first is not remembered. */
WEFT_INLINE int weft_resume(weft_fiber_t fiber)
{
    return weft_resume_(fiber.private_, fiber.id_);
}

/* Anywhere. Ends the interruptible wait of `fiber` with -code, where code > 0. If it is in none,
 * the first code stays pending for its next such call that would block. */
int weft_interrupt(weft_fiber_t fiber, int code);

/* Fiber. The caller's pending code, or 0. weft_interrupt_clear also removes it. */
int weft_interrupt_pending(void);
int weft_interrupt_clear(void);

/* Anywhere. While on, every interruptible wait of `fiber` that would block gives -ECANCELED. */
int weft_shutdown(weft_fiber_t fiber, bool on);

/* Anywhere. Whether the caller is a fiber that is shut down. */
bool weft_shutdown_requested(void);

/* Anywhere. For a stale handle or an ended fiber, a vCPU handle that gives -ESRCH. */
weft_vcpu_t weft_vcpu_of(weft_fiber_t fiber);

WEFT_INLINE bool weft_vcpu_equal(weft_vcpu_t a, weft_vcpu_t b)
{
    return a.id_ == b.id_;
}

/* vCPU. Moves the caller, or a ready fiber of the caller's vCPU; any other, or a timer's fiber,
 * gives -EBUSY. -ESRCH if `to` has ended. Compilers keep the addresses of thread-local variables,
 * errno among them, so a function must not use one both before and after its fiber moves. */
int weft_migrate(weft_fiber_t fiber, weft_vcpu_t to);

WEFT_END_C

#endif

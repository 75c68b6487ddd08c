/* The port contract: all that the kernel asks of a machine. docs/porting.md explains it.
 *
 * The port's <weft/private/port.h>, which applications see too, defines the first group, and:
 *   WEFT_PORT_HAS_ISRS      handlers may call in at any instruction that no lock covers
 *   WEFT_PORT_HAS_THREADS   other threads may call in, so shared words need atomics
 *   WEFT_PORT_MANY_VCPUS    several threads may be vCPUs at once
 *   weft_lock_t, weft_key_t a lock, free when all zero, and what releases one
 *   WEFT_PORT_STACK_OVERHEAD, WEFT_PORT_STACK_ALIGN, WEFT_PORT_LOCAL_KEYS
 *   WEFT_PORT_IN_FIBER()    optional: the CPU's own, quicker answer to weft_in_fiber
 *   WEFT_PORT_INLINE_HEADER the file that defines the rest of what is WEFT_INLINE here
 *   WEFT_PORT_TYPES_HEADER  the file that defines weft_port_fiber_t, which lies right below each
 *                           control block, and WEFT_PORT_PREEMPTS, _STACK_MINIMUM, _STACK_RESERVE,
 *                           _FRAME_ALIGN, _BLOCK_ALIGN and _BLOCK_SKEW; with many vCPUs, also
 *                           _WHEEL_SLOTS if it wants wheel.c */
#ifndef WEFT_CORE_PORT_H
#define WEFT_CORE_PORT_H

#include "records.h"

/* Where the caller is, and locks. These are defined by now:
 *
 * struct weft_vcpu *weft_port_vcpu(void)
 *     The thread's vCPU. Without one, a record that is all zero but for its lock and random_state.
 * bool weft_port_in_isr(void)
 * weft_key_t weft_port_lock(weft_lock_t *lock), void weft_port_unlock(weft_key_t key)
 *     Excludes other threads and ISRs. With one vCPU all locks are one, and nest.
 * void weft_port_pause(weft_key_t key)
 *     With ISRs: lets pending ones in, and takes the lock again.
 * void weft_port_take_request(void)
 *     After an unlock: a switch that was requested, and that nothing holds off, comes no later.
 * uint32_t weft_port_critical_enter(void), void weft_port_critical_leave(uint32_t earlier)
 *     <weft/critical.h>. Without ISRs they also set and clear WEFT_ATTENTION_CRITICAL. */

/* Contexts. */

/* Whether the caller has masked interrupts itself: now, or before it took the lock of `key`. */
WEFT_INLINE bool weft_port_is_masked(void);
WEFT_INLINE bool weft_port_was_masked(weft_key_t key);
/* weft_port_unlock for a caller that had not. */
WEFT_INLINE void weft_port_unmask(weft_key_t key);
/* Prepares `fiber` to run weft_exit(entry(arg)) on the stack below `top`. */
WEFT_INLINE void weft_port_context_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                        void *arg);
#if WEFT_PORT_PREEMPTS
/* weft_port_lock for such a caller. */
WEFT_INLINE weft_key_t weft_port_mask(void);
/* Anywhere. Once no ISR runs and nothing is masked, the port acts on the vCPU's head: it switches
 * to `next`; or first calls the `decide` of preempt.h; or, if that is not there, does nothing. */
WEFT_INLINE void weft_port_request_switch(void);
/* The same for a caller that is giving up the CPU. Returns when it has it again.
 * A port may define WEFT_PORT_IS_LOCKED(), a quicker weft_port_is_masked that sees only the mask of
 * its lock. This must then call weft_refuse_switch if it finds another. */
WEFT_INLINE void weft_port_dispatch(void);
#else
/* Makes `to` current and resumes it. Returns the result field of `from` once that is resumed.
 * They may be the same, and `to` may be the idle context. */
WEFT_INLINE int weft_port_switch(struct weft_fiber *from, struct weft_fiber *to,
                                 struct weft_vcpu *vcpu);
/* The same from the idle context, which runs on the stack of weft_run's caller. */
WEFT_INLINE void weft_port_leave_idle(struct weft_fiber *idle, struct weft_fiber *to,
                                      struct weft_vcpu *vcpu);
#endif
/* The running fiber's next switch is its last. */
WEFT_INLINE void weft_port_context_exit(struct weft_fiber *fiber);
/* Never 0, and unique in the process. */
WEFT_INLINE uintptr_t weft_port_new_id(struct weft_vcpu *vcpu);

/* Stacks. With one vCPU, a fiber's stack is given up while the fiber still runs on it. */

WEFT_INLINE weft_stack_pool_t *weft_port_default_pool(void);
/* Guards the bottom of the memory that starts at `memory`, and sets the fiber's stack_base. */
WEFT_INLINE int weft_port_stack_guard(struct weft_fiber *fiber, char *memory);
WEFT_INLINE void weft_port_stack_unguard(struct weft_fiber *fiber);
/* Whether this memory, which may never have been written, is a fiber's control block now. */
WEFT_INLINE bool weft_port_stack_in_use(const struct weft_fiber *fiber);
/* The memory of a handle may by now be anything. False only if it is stale, and always if a
 * plain read of the control block would fault or upset a memory checker. */
WEFT_INLINE bool weft_port_handle_is_readable(weft_fiber_t handle);
/* A stack goes back to a pool in the caller's memory, or is about to be taken from it again. */
WEFT_INLINE void weft_port_stack_shelve(struct weft_fiber *fiber);
WEFT_INLINE int weft_port_stack_unshelve(struct weft_fiber *fiber);

/* A vCPU. */

/* Outside weft_run, and in no ISR. Has weft_port_vcpu give the record that the thread's next
 * weft_run will open, so that it can take fibers. A close keeps the record if it has any. */
WEFT_INLINE int weft_port_vcpu_reserve(void);
/* Gives the calling thread a vCPU whose idle context is `idle`. */
int weft_port_vcpu_open(struct weft_fiber *idle);
void weft_port_vcpu_close(struct weft_vcpu *vcpu);
/* Sleeps until weft_vcpu_has_work; may return sooner. `deadline` is the first in the sleep queue,
 * or UINT64_MAX. No fiber preempts it before weft_vcpu_allow_preemption. An error ends weft_run. */
int weft_port_idle(struct weft_vcpu *vcpu, uint64_t deadline);

/* Time, in microseconds. */

WEFT_INLINE uint64_t weft_port_now(void);
/* Has weft_vcpu_alarm called at `deadline`, or at once if that has passed. It replaces the earlier
 * request. Extra calls are harmless, so a periodic tick will do. */
WEFT_INLINE void weft_port_alarm(uint64_t deadline);
/* Maps the count of timeouts so far to the order among equal deadlines. */
WEFT_INLINE uint32_t weft_port_timeout_order(uint32_t arrival);

/* memcpy, for the few bytes of a message; `size` is not 0. */
WEFT_INLINE void weft_port_copy(void *to, const void *from, size_t size);

/* Reports a panic and stops the program. `fiber` is a name, or NULL. */
WEFT_NORETURN void weft_port_panic(const char *fiber, const char *cause);

#if WEFT_CMSIS
/* The context of a fiber that is not running will never be resumed. Unless the fiber `ends`, it
 * gets a new one. */
WEFT_INLINE void weft_port_context_discard(struct weft_fiber *fiber, bool ends);
/* Under the lock. The time of the last tick, if the clock has ticks of this period; or else 0. */
WEFT_INLINE uint64_t weft_port_last_tick(uint32_t period_us);
/* Moves weft_port_now on. The caller then sets the alarm again. */
WEFT_INLINE void weft_port_skip_time(uint64_t us);
#endif

#if WEFT_PORT_MANY_VCPUS
/* A lock that is taken inside at most one of each lower level. weft_port_lock is level 0. */
enum weft_lock_level { WEFT_LOCK_OBJECT, WEFT_LOCK_VCPU, WEFT_LOCK_TRACE };
WEFT_INLINE weft_key_t weft_port_lock_at(weft_lock_t *lock, enum weft_lock_level level);
/* A hint that only the caller's vCPU is likely to take this fresh lock. */
WEFT_INLINE void weft_port_lock_prefer(weft_lock_t *lock);
/* Ends the sleep of weft_port_idle, after its attention was asked for under the vCPU's lock. */
WEFT_INLINE void weft_port_kick(struct weft_vcpu *vcpu);
/* Whether the calling thread has a record of its own, open or reserved. */
WEFT_INLINE bool weft_port_has_vcpu(void);
/* Not 0, and neither the address nor the id of a fiber. It stays the same in the child of a fork.
 */
uintptr_t weft_port_thread_id(void);
/* Pauses a thread that polls, for longer as the attempts add up. */
WEFT_INLINE void weft_port_back_off(unsigned attempt);
/* The port's share of answering an alarm, in the idle context. */
void weft_port_tick(struct weft_vcpu *vcpu);
#endif

/* For weft_port_stack_in_use: whether the bytes are those of a control block with a valid id. */
WEFT_INLINE bool weft_fiber_looks_alive(const struct weft_fiber *fiber)
{
    return WEFT_UNLIKELY(WEFT_PEEK(fiber->id) != 0) && fiber->waiter.fiber == fiber;
}

#include WEFT_PORT_INLINE_HEADER

#endif

/* The port contract. docs/porting.md explains it, and lists the headers that a port supplies; the
 * include path picks them. Its "port_inline.h" defines what is declared WEFT_INLINE here. */
#ifndef WEFT_PORT_H
#define WEFT_PORT_H

#include "records.h"

/* Where the caller is. */

/* The thread's vCPU. Without one, a record that is all zero but for its lock and dice. */
WEFT_INLINE struct weft_vcpu *weft_port_vcpu(void);
WEFT_INLINE bool weft_port_in_isr(void);
/* Whether interrupts were masked before the lock of `key` was taken. */
WEFT_INLINE bool weft_port_was_masked(weft_key_t key);
/* Whether the caller is an ISR or has interrupts masked. */
WEFT_INLINE bool weft_port_cannot_switch(void);

/* Locks. A vCPU's lock is taken last, inside at most one object lock. */

WEFT_INLINE weft_key_t weft_port_lock_vcpu(struct weft_vcpu *vcpu);
/* Need only exclude other threads. Released by weft_port_unlock_among_fibers. */
WEFT_INLINE weft_key_t weft_port_lock_vcpu_inner(struct weft_vcpu *vcpu);
/* Lets pending ISRs in. No fiber and no other thread gets the lock meanwhile. */
WEFT_INLINE void weft_port_pause(weft_key_t key);
/* A hint that only the caller's vCPU is likely to take this fresh lock. */
WEFT_INLINE void weft_port_lock_prefer(weft_lock_t *lock);

/* Contexts. */

/* Prepares `fiber` to run weft_exit(entry(arg)) on the stack below `top`. */
WEFT_INLINE void weft_port_context_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                        void *arg);
/* The running fiber's next switch is its last. */
WEFT_INLINE void weft_port_context_exit(struct weft_fiber *fiber);
/* The fiber will not be resumed. With one vCPU, the caller may still be on its stack. */
WEFT_INLINE void weft_port_context_destroy(struct weft_fiber *fiber);
/* Makes `to` current and resumes it. Returns the result field of `from` once that is resumed. */
WEFT_INLINE int weft_port_switch(struct weft_vcpu *vcpu, struct weft_fiber *from,
                                 struct weft_fiber *to);
/* The same from the idle context, which runs on the stack of weft_run's caller. */
WEFT_INLINE void weft_port_leave_idle(struct weft_vcpu *vcpu, struct weft_fiber *to);

/* Fibers and their vCPU. Enter and leave are called under that vCPU's lock. */

WEFT_INLINE void weft_port_fiber_init(struct weft_fiber *fiber);
WEFT_INLINE struct weft_vcpu *weft_port_vcpu_of(const struct weft_fiber *fiber);
WEFT_INLINE void weft_port_set_vcpu(struct weft_fiber *fiber, struct weft_vcpu *vcpu);
WEFT_INLINE void weft_port_fiber_enter(struct weft_vcpu *vcpu, struct weft_fiber *fiber);
WEFT_INLINE void weft_port_fiber_leave(struct weft_vcpu *vcpu, struct weft_fiber *fiber);
/* Under another vCPU's lock: has that vCPU call weft_priority_refresh for its fiber. */
WEFT_INLINE void weft_port_request_refresh(struct weft_vcpu *vcpu, struct weft_fiber *fiber);
/* Never 0, and unique in the process. */
WEFT_INLINE uintptr_t weft_port_new_id(struct weft_vcpu *vcpu);

/* Stacks. */

WEFT_INLINE weft_stack_pool_t *weft_port_default_pool(void);
/* Guards the bottom of the memory that starts at `memory`, and sets the fiber's stack_base. */
WEFT_INLINE int weft_port_stack_guard(struct weft_fiber *fiber, char *memory);
WEFT_INLINE void weft_port_stack_unguard(struct weft_fiber *fiber);
/* A control block that may never have been written is about to be read. If it is left over from a
 * fiber that no longer exists, this clears its id. */
WEFT_INLINE void weft_port_stack_inspect(struct weft_fiber *fiber);
/* A stack goes back to a pool in the caller's memory, or is about to be taken from it again. */
WEFT_INLINE void weft_port_stack_shelve(struct weft_fiber *fiber);
WEFT_INLINE int weft_port_stack_unshelve(struct weft_fiber *fiber);

/* vCPUs. */

/* Gives the calling thread a vCPU whose idle context is `idle`. Its queues are empty. */
int weft_port_vcpu_open(struct weft_fiber *idle);
void weft_port_vcpu_close(struct weft_vcpu *vcpu);
/* Sleeps until `calm` is 0; may return sooner. An error ends weft_run. */
int weft_port_idle(struct weft_vcpu *vcpu);
/* Ends that sleep, after `calm` was cleared under the vCPU's lock. */
WEFT_INLINE void weft_port_kick(struct weft_vcpu *vcpu);
/* Sets `calm`, ordered before the loads that follow. */
WEFT_INLINE void weft_port_calm(struct weft_vcpu *vcpu);
/* The port's share of serving a vCPU, at a switch. */
WEFT_INLINE void weft_port_serve(struct weft_vcpu *vcpu, bool alarm);

/* Time. */

WEFT_INLINE uint64_t weft_port_now(void);
/* Has weft_vcpu_alarm called at `deadline`, or at once if that has passed. It replaces the earlier
 * request. Extra calls are harmless. */
WEFT_INLINE void weft_port_alarm(struct weft_vcpu *vcpu, uint64_t deadline);
/* Maps the count of timeouts so far to the order among equal deadlines. */
WEFT_INLINE uint32_t weft_port_timeout_order(uint32_t arrival);

/* Reports a panic and stops the program. `fiber` is a name, or NULL. */
WEFT_NORETURN void weft_port_panic(const char *fiber, const char *cause);

#include "port_inline.h"

#endif

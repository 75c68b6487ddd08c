/* How Linux schedules threads. Every change is a request that may be refused, and none is made
 * under a seccomp filter, which may answer it by killing the process. None changes errno. */
#ifndef WEFT_LINUX_POLICY_H
#define WEFT_LINUX_POLICY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* That of sched_setattr(2), whose header clashes with <sched.h>. */
struct weft_sched_attr {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* For a thread that must wake on time. Linux lets the one on its core finish a slice of some
 * milliseconds, unless the newcomer's is shorter. Kernels before 6.12 ignore the request. */
void weft_policy_shorten_slice(void);

/* Whether the calling thread keeps every ordinary one off its core. */
bool weft_policy_is_real_time(void);

/* Returns whether `thread` now preempts the caller, which is real-time. */
bool weft_policy_raise_above_caller(pid_t thread);

/* Priority inheritance, for a thread that the caller waits for. All zero is no loan. */
struct weft_loan {
    pid_t thread;
    int urgency;
    struct weft_sched_attr before;
};

/* If `thread` is less urgent than the caller, it gets the caller's priority. That ends any other
 * loan of the caller's, and is not done while another thread has made one. */
void weft_policy_lend(struct weft_loan *loan, pid_t thread);
void weft_policy_end_loan(struct weft_loan *loan);

#endif

#include "policy.h"

#include "../../kernel/core/vcpu.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS 100000U
#define HIGHEST_PRIORITY 99
#define HIGHEST_NICE 19

/* Held for the length of a loan, so that no change is based on a priority that is only lent. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool get(pid_t thread, struct weft_sched_attr *attributes)
{
    *attributes = (struct weft_sched_attr){0};
    return WEFT_SYS(syscall(SYS_sched_getattr, thread, attributes, sizeof *attributes, 0)) == 0;
}

static bool set(pid_t thread, const struct weft_sched_attr *attributes)
{
    return !weft_seccomp_may_filter() &&
           WEFT_SYS(syscall(SYS_sched_setattr, thread, attributes, 0)) == 0;
}

/* One scale for all policies. Only a real-time thread is above 0. */
static int urgency(const struct weft_sched_attr *attributes)
{
    switch (attributes->policy) {
    case SCHED_DEADLINE:
        return HIGHEST_PRIORITY + 1;
    case SCHED_FIFO:
    case SCHED_RR:
        return (int)attributes->priority;
    case SCHED_IDLE:
        return -2 * (HIGHEST_NICE + 1);
    default:
        return -(HIGHEST_NICE + 1) - attributes->nice;
    }
}

void weft_policy_shorten_slice(void)
{
    struct weft_sched_attr attributes;
    if (get(0, &attributes) && attributes.policy == SCHED_OTHER) {
        attributes.runtime = SHORTEST_SLICE_NS;
        set(0, &attributes);
    }
}

bool weft_policy_is_real_time(void)
{
    /* Not libc's function, which musl does not implement. */
    long policy = WEFT_SYS(syscall(SYS_sched_getscheduler, 0)) & ~(long)SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

bool weft_policy_raise_above_caller(pid_t thread)
{
    struct weft_sched_attr own;
    struct weft_sched_attr other;
    pthread_mutex_lock(&lock);
    bool above = get(0, &own) && get(thread, &other);
    if (above && urgency(&other) <= urgency(&own)) {
        other = (struct weft_sched_attr){
            .size = sizeof other, .policy = SCHED_FIFO, .priority = (uint32_t)urgency(&own) + 1};
        above = urgency(&own) < HIGHEST_PRIORITY && set(thread, &other);
    }
    pthread_mutex_unlock(&lock);
    return above;
}

void weft_policy_lend(struct weft_loan *loan, pid_t thread)
{
    if (loan->thread == thread) {
        return;
    }
    weft_policy_end_loan(loan);
    if (pthread_mutex_trylock(&lock) != 0) {
        return;
    }
    struct weft_sched_attr own;
    if (get(0, &own) && get(thread, &loan->before) && urgency(&loan->before) < urgency(&own) &&
        own.policy != SCHED_DEADLINE) {
        own.flags = loan->before.flags;
        if (set(thread, &own)) {
            loan->thread = thread;
            loan->urgency = urgency(&own);
            return;
        }
    }
    pthread_mutex_unlock(&lock);
}

void weft_policy_end_loan(struct weft_loan *loan)
{
    if (loan->thread == 0) {
        return;
    }
    struct weft_sched_attr now; /* the program may have given it another priority meanwhile */
    if (get(loan->thread, &now) && urgency(&now) == loan->urgency) {
        set(loan->thread, &loan->before);
    }
    loan->thread = 0;
    pthread_mutex_unlock(&lock);
}

static void reset_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

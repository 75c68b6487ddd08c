/* The hog detector on Linux: its probes and its thread. */
#include "../../kernel/inspect/hog.h"
#include "../host/unload.h"
#include "policy.h"
#include "system.h"

#include <signal.h>
#include <weft/hog_thread.h>

#define CHECKS_PER_BUDGET 4U
#define SHORTEST_PERIOD_US 100U
#define LONGEST_PERIOD_US 1000000U

enum { STOPPED, CHANGING, RUNNING };

static struct {
    int state;
    pthread_t thread;
    struct weft_bell stop;
    uint64_t budget_us;
    weft_hog_hook_t hook;
    void *context;
    sigset_t blocked; /* in the starter's thread; a program that the hook starts inherits it */
} sampler;

static _Thread_local bool in_sampler;

struct weft_probe *weft_port_probe(const struct weft_vcpu *vcpu)
{
    static struct weft_probe probes[UINT16_MAX]; /* only the pages in use take memory */
    return &probes[weft_port_vcpu_number(vcpu)];
}

bool weft_port_vcpu_sleeps(const struct weft_vcpu *vcpu)
{
    return !__atomic_load_n(&weft_linux_vcpu_of(vcpu)->busy, __ATOMIC_RELAXED);
}

static void *sample(void *unused)
{
    in_sampler = true;
    weft_system_name_thread("weft-hog");
    weft_policy_shorten_slice();
    uint64_t period = sampler.budget_us / CHECKS_PER_BUDGET;
    period = period > SHORTEST_PERIOD_US ? period : SHORTEST_PERIOD_US;
    period = period < LONGEST_PERIOD_US ? period : LONGEST_PERIOD_US;
    do {
        sigset_t while_idle;
        pthread_sigmask(SIG_SETMASK, &sampler.blocked, &while_idle);
        weft_hog_check(sampler.budget_us, sampler.hook, sampler.context);
        pthread_sigmask(SIG_SETMASK, &while_idle, NULL);
    } while (!weft_bell_wait(&sampler.stop, weft_now() + period));
    return unused;
}

static bool leave_state(int state)
{
    return __atomic_compare_exchange_n(&sampler.state, &state, CHANGING, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

int weft_hog_thread_start(uint64_t budget_us, weft_hog_hook_t hook, void *context)
{
    if (budget_us == 0 || hook == NULL) {
        return -EINVAL;
    }
    if (!leave_state(STOPPED)) {
        return -EBUSY;
    }
    weft_unload_prepare();
    sampler.budget_us = budget_us;
    pthread_sigmask(SIG_BLOCK, NULL, &sampler.blocked);
    sampler.hook = hook;
    sampler.context = context;
    sampler.stop = (struct weft_bell){0};
    int error = weft_system_start_background(&sampler.thread, sample, NULL);
    WEFT_PUBLISH(sampler.state, error == 0 ? RUNNING : STOPPED);
    return error;
}

int weft_hog_thread_stop(void)
{
    if (in_sampler) {
        return -EDEADLK;
    }
    if (!leave_state(RUNNING)) {
        return -ESRCH;
    }
    weft_bell_ring(&sampler.stop);
    WEFT_SYS(pthread_join(sampler.thread, NULL));
    WEFT_PUBLISH(sampler.state, STOPPED);
    return 0;
}

WEFT_AT_UNLOAD static void stop_at_unload(void)
{
    if (weft_is_unloading()) {
        weft_hog_thread_stop();
    }
}

static void forget_in_child(void)
{
    sampler.state = STOPPED;
    weft_hog_forget_check();
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

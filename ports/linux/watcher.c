/* The watcher thread. A switch reads no clock, so this one tells busy vCPUs when to. It also gives
 * back the memory of stacks that have stayed free. With neither to do, it dozes.
 *
 * It sleeps on a timerfd, so a vCPU that wakes can start the ticks without waking it as well. */
#include "../../kernel/core/vcpu.h"
#include "policy.h"
#include "system.h"

#include <pthread.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <weft/panic.h>

#define QUIET_TICKS_BEFORE_DOZE 4U
#define KEEP_STACKS_US 250000U

/* A tick that is this late may have been kept off its core by a vCPU that has become real-time. */
#define SUSPICIOUS_DELAY_US 50000U

static pthread_t thread;
static pid_t thread_id; /* 0 until it has started */
static int timer_fd = -1;
static bool running;
static bool dozing;

/* Returns whether any vCPU is busy. `*was_busy` says whether any has been since the last tick. */
static bool tick(bool is_late, bool *was_busy)
{
    bool busy = false;
    *was_busy = false;
    for (struct weft_linux_vcpu *vcpu = WEFT_PEEK(weft_linux_vcpus); vcpu != NULL;
         vcpu = vcpu->next) {
        if (is_late) {
            __atomic_store_n(&vcpu->check_policy, true, __ATOMIC_RELAXED);
        }
        /* Sequentially consistent, as `dozing` is: one side always sees the other's store. */
        if (__atomic_load_n(&vcpu->busy, __ATOMIC_SEQ_CST)) {
            weft_vcpu_alarm(&vcpu->core);
            busy = true;
        } else if (__atomic_load_n(&vcpu->was_busy, __ATOMIC_RELAXED)) {
            __atomic_store_n(&vcpu->was_busy, false, __ATOMIC_RELAXED);
            *was_busy = true;
        }
    }
    return busy;
}

/* Replaces any earlier setting, and forgets its expiries. */
static void set_timer(uint64_t delay, uint64_t period)
{
    struct itimerspec when = {weft_system_timespec(period), weft_system_timespec(delay)};
    if (WEFT_SYS(timerfd_settime(timer_fd, 0, &when, NULL)) != 0) {
        weft_panic("cannot set the watcher's timer: its descriptor has been closed");
    }
}

static void start_ticks(void)
{
    set_timer(WEFT_TICK_US, WEFT_TICK_US);
}

/* Returns the number of expiries, or 0 when it is time to stop. The test comes after any set_timer
 * of this thread's, which may have replaced that of weft_watcher_stop. */
static uint64_t await_timer(void)
{
    uint64_t count = 0;
    while (WEFT_PEEK(running) && count == 0) {
        ssize_t size = WEFT_SYS(read(timer_fd, &count, sizeof count));
        if (size < 0 && size != -EINTR) {
            weft_panic("cannot read the watcher's timer: its descriptor has been closed");
        }
    }
    return count;
}

/* Returns how long it is until there is more to give back, or UINT64_MAX. It stops after half a
 * tick, so that neither the next tick nor a thread of lower priority waits for it. */
static uint64_t trim_stacks(void)
{
    uint64_t start = weft_now();
    uint64_t before = start > KEEP_STACKS_US ? start - KEEP_STACKS_US : 0;
    uint64_t oldest;
    while ((oldest = weft_stacks_trim(before)) < before) {
        if (weft_now() - start > WEFT_TICK_US / 2) {
            return 0;
        }
    }
    return oldest != UINT64_MAX ? oldest - before + 1 : UINT64_MAX;
}

/* Returns as await_timer does, with the ticks running. */
static uint64_t doze(uint64_t until_trim)
{
    set_timer(until_trim != UINT64_MAX ? until_trim : 0, WEFT_TICK_US);
    __atomic_store_n(&dozing, true, __ATOMIC_SEQ_CST);
    bool was_busy;
    if (tick(false, &was_busy) || was_busy) {
        start_ticks();
    }
    uint64_t expiries = await_timer();
    __atomic_store_n(&dozing, false, __ATOMIC_RELAXED); /* a stale true restarts the ticks */
    return expiries;
}

static void *watch(void *unused)
{
    weft_system_name_thread("weft-watcher");
    weft_policy_shorten_slice();
    WEFT_PUBLISH(thread_id, weft_system_thread_id());
    unsigned quiet_ticks = 0;
    bool after_long_doze = false;
    for (uint64_t expiries = await_timer(); WEFT_PEEK(running);) {
        bool was_busy;
        bool busy = tick(expiries > SUSPICIOUS_DELAY_US / WEFT_TICK_US, &was_busy);
        quiet_ticks = busy || was_busy ? 0 : quiet_ticks + 1;
        /* Work that comes seldom, and is over within a tick, is not worth staying up for. */
        bool is_quiet = quiet_ticks >= QUIET_TICKS_BEFORE_DOZE || (after_long_doze && !busy);
        uint64_t until_trim = trim_stacks();
        if (is_quiet && until_trim > WEFT_TICK_US) {
            uint64_t start = weft_now();
            expiries = doze(until_trim);
            after_long_doze = (weft_now() - start) / WEFT_TICK_US >= QUIET_TICKS_BEFORE_DOZE;
            quiet_ticks = 0;
        } else {
            after_long_doze = false;
            expiries = await_timer();
        }
    }
    return unused;
}

int weft_watcher_start(void)
{
    int fd = WEFT_SYS(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (fd < 0) {
        return fd;
    }
    timer_fd = fd;
    start_ticks();
    __atomic_store_n(&thread_id, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&dozing, false, __ATOMIC_RELAXED);
    WEFT_PUBLISH(running, true);
    int error = weft_system_start_background(&thread, watch, NULL);
    if (error != 0) {
        weft_watcher_forget();
    }
    return error;
}

void weft_watcher_stop(void)
{
    WEFT_PUBLISH(running, false);
    set_timer(1, 0);
    pthread_join(thread, NULL);
    weft_watcher_forget();
    while (weft_stacks_trim(UINT64_MAX) != UINT64_MAX) {
    }
}

void weft_watcher_forget(void)
{
    if (timer_fd >= 0) {
        WEFT_SYS(close(timer_fd));
    }
    timer_fd = -1;
}

bool weft_watcher_outrank_caller(void)
{
    if (!weft_policy_is_real_time()) {
        return true;
    }
    pid_t id;
    for (unsigned attempt = WEFT_BACK_OFF_SPINS; (id = WEFT_PEEK(thread_id)) == 0; attempt++) {
        weft_lock_back_off(attempt);
    }
    return weft_policy_raise_above_caller(id);
}

void weft_watcher_set_busy(struct weft_linux_vcpu *vcpu, bool busy)
{
    if (!busy) {
        /* Whoever sees it idle sees that it has been busy, and so looks for its free stacks. */
        __atomic_store_n(&vcpu->was_busy, true, __ATOMIC_RELAXED);
        WEFT_PUBLISH(vcpu->busy, false);
        return;
    }
    __atomic_store_n(&vcpu->busy, true, __ATOMIC_SEQ_CST);
    /* The exchange is relaxed: it only picks who starts the ticks. */
    if (__atomic_load_n(&dozing, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&dozing, false, __ATOMIC_RELAXED)) {
        start_ticks();
    }
}

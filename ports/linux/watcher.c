/* The watcher thread. A switch reads no clock, so this one tells busy vCPUs when to. It also gives
 * back the memory of stacks that have stayed free. With neither to do, it dozes.
 *
 * It sleeps on a timerfd, so a vCPU that wakes can start the ticks without waking it as well.
 *
 * Waking it takes a few percent of a core. An I/O call can afford to read the clock, so vCPUs that
 * make many of those relieve it: they make the ticks, and keep putting its timer off. */
#include "policy.h"
#include "system.h"
#include "tick.h"

#include <pthread.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <weft/panic.h>

#define QUIET_TICKS_BEFORE_DOZE 4U
#define KEEP_STACKS_US 250000U

/* A tick that is this late may have been kept off its core by a vCPU that has become real-time. */
#define SUSPICIOUS_DELAY_US 50000U

/* A tick that comes this soon after a deadline is not worth moving. */
#define TOLERANCE_US 20U

/* Setting a timer is slow too, above all in a virtual machine. So one postponement lasts for two
 * ticks, which is as long as deadlines allow if the I/O then stops. The next comes a margin before
 * the timer would expire. */
#define POSTPONEMENT_US 950U
#define RELIEF_MARGIN_US 90U
#define CALLS_PER_CLOCK_READ 8U
/* It still runs this often, to look for stacks that have stayed free. */
#define LONGEST_RELIEF_US (KEEP_STACKS_US / 4U)

/* All relaxed: the timer stays armed, so a stale value costs one needless tick or wake-up. */
static _Alignas(WEFT_CACHE_LINE) struct {
    uint64_t tick_at;  /* whichever vCPU moves this on makes that tick */
    uint64_t timer_at; /* when the watcher's timer expires */
    uint64_t until;    /* when the watcher has work of its own */
} relief;

static pthread_t thread;
static pid_t thread_id; /* 0 until it has started */
static int timer_fd = -1;
static bool running;
static bool dozing;

static bool alarm_if_busy(struct weft_linux_vcpu *vcpu)
{
    /* Sequentially consistent, as `dozing` is: one side always sees the other's store. */
    bool busy = __atomic_load_n(&vcpu->busy, __ATOMIC_SEQ_CST);
    if (busy) {
        weft_tick_request(vcpu);
    }
    return busy;
}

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
        if (alarm_if_busy(vcpu)) {
            busy = true;
        } else if (__atomic_load_n(&vcpu->was_busy, __ATOMIC_RELAXED)) {
            __atomic_store_n(&vcpu->was_busy, false, __ATOMIC_RELAXED);
            *was_busy = true;
        }
    }
    return busy;
}

/* Replaces any earlier setting, and forgets its expiries. Ticks follow the first, which with a
 * time of 0 never comes. */
static void set_timer(uint64_t first)
{
    struct itimerspec when = {weft_system_timespec(WEFT_TICK_US), weft_system_timespec(first)};
    if (WEFT_SYS(timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &when, NULL)) != 0) {
        weft_panic("cannot set the watcher's timer: its descriptor has been closed");
    }
}

static void start_ticks(void)
{
    set_timer(weft_now() + WEFT_TICK_US);
}

static void allow_relief(uint64_t now, uint64_t duration)
{
    WEFT_STORE_RELAXED(relief.until, now + duration);
    WEFT_STORE_RELAXED(relief.timer_at, now + WEFT_TICK_US);
    WEFT_STORE_RELAXED(relief.tick_at, now + WEFT_TICK_US - RELIEF_MARGIN_US);
}

/* The timer is set after the tick, to a time that was chosen before it. So however long this thread
 * is held up, no tick is more than a postponement after the last. */
static WEFT_NOINLINE void relieve(void)
{
    uint64_t now = weft_now();
    uint64_t due = WEFT_LOAD_RELAXED(relief.tick_at);
    if (now < due || now + POSTPONEMENT_US > WEFT_LOAD_RELAXED(relief.until)) {
        return;
    }
    uint64_t last_moment = WEFT_LOAD_RELAXED(relief.timer_at) - RELIEF_MARGIN_US;
    bool postpones = now >= last_moment;
    uint64_t next = postpones ? now + (POSTPONEMENT_US - RELIEF_MARGIN_US) / 2 : last_moment;
    if (!__atomic_compare_exchange_n(&relief.tick_at, &due, next, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED)) {
        return;
    }
    for (struct weft_linux_vcpu *vcpu = WEFT_PEEK(weft_linux_vcpus); vcpu != NULL;
         vcpu = vcpu->next) {
        alarm_if_busy(vcpu);
    }
    if (postpones) {
        WEFT_STORE_RELAXED(relief.timer_at, now + POSTPONEMENT_US);
        set_timer(now + POSTPONEMENT_US);
    }
}

bool weft_watcher_would_miss(uint64_t deadline)
{
    return deadline + TOLERANCE_US < WEFT_LOAD_RELAXED(relief.timer_at);
}

/* That is before `timer_at`, so whichever setting of the timer this replaces, no tick is late. */
void weft_watcher_tick_at(uint64_t deadline)
{
    WEFT_STORE_RELAXED(relief.timer_at, deadline);
    set_timer(deadline);
}

/* Never inline, so that no caller keeps the address of the count across a migration. */
WEFT_NOINLINE bool weft_tick_is_pending(void)
{
    static _Thread_local unsigned calls;
    if (WEFT_UNLIKELY(++calls % CALLS_PER_CLOCK_READ == 0)) {
        relieve();
    }
    return weft_vcpu_alarm_is_pending();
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
static uint64_t trim_stacks(uint64_t start)
{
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
static uint64_t doze(uint64_t now, uint64_t until_trim)
{
    allow_relief(now, 0);
    set_timer(until_trim != UINT64_MAX ? now + until_trim : 0);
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
        uint64_t now = weft_now();
        bool was_busy;
        bool busy = tick(expiries > SUSPICIOUS_DELAY_US / WEFT_TICK_US, &was_busy);
        quiet_ticks = busy || was_busy ? 0 : quiet_ticks + 1;
        /* Work that comes seldom, and is over within a tick, is not worth staying up for. */
        bool is_quiet = quiet_ticks >= QUIET_TICKS_BEFORE_DOZE || (after_long_doze && !busy);
        uint64_t until_trim = trim_stacks(now);
        if (is_quiet && until_trim > WEFT_TICK_US) {
            expiries = doze(now, until_trim);
            after_long_doze = (weft_now() - now) / WEFT_TICK_US >= QUIET_TICKS_BEFORE_DOZE;
            quiet_ticks = 0;
        } else {
            after_long_doze = false;
            allow_relief(now, until_trim < LONGEST_RELIEF_US ? until_trim : LONGEST_RELIEF_US);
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
    allow_relief(0, 0);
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
    set_timer(1);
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

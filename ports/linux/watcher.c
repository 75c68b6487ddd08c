/* The watcher thread. A switch reads no clock, so this one tells busy vCPUs when to. It also gives
 * back the memory of stacks that have stayed free. With neither to do, it sleeps.
 *
 * Each tick takes a core from a vCPU for a moment. While every busy vCPU keeps returning to its
 * epoll by itself, the next tick is therefore put off, but not past any deadline. */
#include "port.h"
#include "system.h"

#include <pthread.h>
#include <semaphore.h>

#define TICK_US 500U
#define PUT_OFF_US 3500U
#define PROMPT_TICKS_AFTER_CALL 64U
#define QUIET_TICKS_BEFORE_SLEEP 4U
#define KEEP_STACKS_US 250000U

static pthread_t thread;
static sem_t bell;
static bool running;
static bool dozing;
static uint64_t put_off_until; /* 0 if it is not, or if a vCPU has called for the tick */

enum pace { QUIET, POLLING, BUSY };

/* Returns the most that any vCPU has done since the last tick. */
static enum pace tick(void)
{
    enum pace pace = QUIET;
    for (struct weft_linux_vcpu *vcpu = WEFT_PEEK(weft_linux_vcpus); vcpu != NULL;
         vcpu = vcpu->next) {
        /* Sequentially consistent, as `dozing` is: one side always sees the other's store. */
        bool busy = __atomic_load_n(&vcpu->busy, __ATOMIC_SEQ_CST);
        if (busy) {
            weft_vcpu_alarm(&vcpu->core);
        }
        if (__atomic_load_n(&vcpu->was_busy, __ATOMIC_RELAXED)) {
            __atomic_store_n(&vcpu->was_busy, false, __ATOMIC_RELAXED);
            pace = pace == QUIET ? POLLING : pace;
        } else if (busy) {
            pace = BUSY;
        }
    }
    return pace;
}

/* Sequentially consistent: this sees a new deadline, or weft_watcher_set_due sees the delay. */
static uint64_t put_off(uint64_t next_tick)
{
    uint64_t until = next_tick + PUT_OFF_US;
    __atomic_store_n(&put_off_until, until, __ATOMIC_SEQ_CST);
    for (const struct weft_linux_vcpu *vcpu = WEFT_PEEK(weft_linux_vcpus); vcpu != NULL;
         vcpu = vcpu->next) {
        uint64_t due = __atomic_load_n(&vcpu->due, __ATOMIC_SEQ_CST);
        until = due < until ? due : until;
    }
    return until > next_tick ? until : next_tick;
}

void weft_watcher_set_due(struct weft_linux_vcpu *vcpu, uint64_t deadline)
{
    __atomic_store_n(&vcpu->due, deadline, __ATOMIC_SEQ_CST);
    /* The exchange is relaxed: it only picks who rings, and the bell publishes it. */
    if (deadline < __atomic_load_n(&put_off_until, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&put_off_until, 0, __ATOMIC_RELAXED) != 0) {
        sem_post(&bell);
    }
}

struct ticker {
    uint64_t next;
    unsigned quiet_ticks;
    unsigned prompt_ticks; /* so that a run of short sleeps does not ring for each */
    bool is_put_off;
};

static void tick_if_due(struct ticker *ticker, uint64_t now)
{
    bool called = ticker->is_put_off && __atomic_load_n(&put_off_until, __ATOMIC_RELAXED) == 0;
    if (now < ticker->next && !called) {
        return;
    }
    __atomic_store_n(&put_off_until, 0, __ATOMIC_RELAXED); /* a stale value costs one ring */
    enum pace pace = tick();
    ticker->quiet_ticks = pace == QUIET ? ticker->quiet_ticks + 1 : 0;
    ticker->prompt_ticks =
        called ? PROMPT_TICKS_AFTER_CALL : ticker->prompt_ticks - (ticker->prompt_ticks != 0);
    ticker->is_put_off = pace == POLLING && ticker->prompt_ticks == 0;
    ticker->next = ticker->is_put_off ? put_off(now + TICK_US) : now + TICK_US;
}

static void sleep_until(uint64_t deadline)
{
    struct timespec when = weft_system_timespec(deadline);
    sem_clockwait(&bell, CLOCK_MONOTONIC, &when);
}

/* Returns when there will be more to give back. */
static uint64_t trim_stacks(uint64_t now)
{
    uint64_t oldest = weft_stacks_trim(now > KEEP_STACKS_US ? now - KEEP_STACKS_US : 0);
    return oldest != UINT64_MAX ? oldest + KEEP_STACKS_US + 1 : UINT64_MAX;
}

static void *watch(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "weft-watcher");
    struct ticker ticker = {.next = weft_now() + TICK_US};
    while (WEFT_PEEK(running)) {
        uint64_t now = weft_now();
        tick_if_due(&ticker, now);
        uint64_t next_trim = trim_stacks(now);
        if (ticker.quiet_ticks < QUIET_TICKS_BEFORE_SLEEP || next_trim <= now) {
            sleep_until(next_trim < ticker.next ? next_trim : ticker.next);
            continue;
        }
        __atomic_store_n(&dozing, true, __ATOMIC_SEQ_CST);
        if (tick() == QUIET) {
            sleep_until(trim_stacks(now));
        }
        __atomic_store_n(&dozing, false, __ATOMIC_RELAXED); /* a stale true costs one ring */
        ticker = (struct ticker){.next = weft_now() + TICK_US};
    }
    return NULL;
}

int weft_watcher_start(void)
{
    sem_init(&bell, 0, 0);
    __atomic_store_n(&dozing, false, __ATOMIC_RELAXED);
    __atomic_store_n(&put_off_until, 0, __ATOMIC_RELAXED);
    WEFT_PUBLISH(running, true);
    return weft_system_start_background(&thread, watch, NULL);
}

void weft_watcher_stop(void)
{
    WEFT_PUBLISH(running, false);
    sem_post(&bell);
    pthread_join(thread, NULL);
    while (weft_stacks_trim(UINT64_MAX) != UINT64_MAX) {
    }
}

void weft_watcher_set_busy(struct weft_linux_vcpu *vcpu, bool busy)
{
    if (!busy) {
        /* Relaxed: a stale value costs one more tick. */
        __atomic_store_n(&vcpu->was_busy, true, __ATOMIC_RELAXED);
        __atomic_store_n(&vcpu->busy, false, __ATOMIC_RELAXED);
        return;
    }
    __atomic_store_n(&vcpu->busy, true, __ATOMIC_SEQ_CST);
    /* The exchange is relaxed: it only picks who rings. */
    if (__atomic_load_n(&dozing, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&dozing, false, __ATOMIC_RELAXED)) {
        sem_post(&bell);
    }
}

/* The watcher thread. A switch reads no clock, so this one tells busy vCPUs when to. It also gives
 * back the memory of stacks that have stayed free. With neither to do, it sleeps. */
#include "port.h"
#include "system.h"

#include <pthread.h>
#include <semaphore.h>

#define TICK_US 500U
#define QUIET_TICKS_BEFORE_SLEEP 4U
#define KEEP_STACKS_US 250000U

static pthread_t thread;
static sem_t bell;
static bool running;
static bool dozing;

/* Returns whether any vCPU has been busy since the last tick. */
static bool tick(void)
{
    bool lively = false;
    for (struct weft_linux_vcpu *vcpu = WEFT_PEEK(weft_linux_vcpus); vcpu != NULL;
         vcpu = vcpu->next) {
        /* Sequentially consistent, as `dozing` is: one side always sees the other's store. */
        if (__atomic_load_n(&vcpu->busy, __ATOMIC_SEQ_CST)) {
            weft_vcpu_alarm(&vcpu->core);
            lively = true;
        } else if (__atomic_load_n(&vcpu->was_busy, __ATOMIC_RELAXED)) {
            __atomic_store_n(&vcpu->was_busy, false, __ATOMIC_RELAXED);
            lively = true;
        }
    }
    return lively;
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
    weft_system_shorten_slice();
    unsigned quiet_ticks = 0;
    uint64_t next_tick = weft_now() + TICK_US;
    while (WEFT_PEEK(running)) {
        uint64_t now = weft_now();
        if (now >= next_tick) {
            quiet_ticks = tick() ? 0 : quiet_ticks + 1;
            next_tick = now + TICK_US;
        }
        uint64_t next_trim = trim_stacks(now);
        if (quiet_ticks < QUIET_TICKS_BEFORE_SLEEP || next_trim <= now) {
            sleep_until(next_trim < next_tick ? next_trim : next_tick);
            continue;
        }
        __atomic_store_n(&dozing, true, __ATOMIC_SEQ_CST);
        if (!tick()) {
            sleep_until(trim_stacks(now));
        }
        __atomic_store_n(&dozing, false, __ATOMIC_RELAXED); /* a stale true costs one ring */
        quiet_ticks = 0;
        next_tick = weft_now() + TICK_US;
    }
    return NULL;
}

int weft_watcher_start(void)
{
    sem_init(&bell, 0, 0);
    __atomic_store_n(&dozing, false, __ATOMIC_RELAXED);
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

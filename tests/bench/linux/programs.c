/* The rows that are shaped like whole programs: pipelines, shared mutexes and crowds. */
#include "calls.h"
#include "host.h"

#include <stdlib.h>

static void run_tasks(const struct bench_task *tasks, size_t count)
{
    weft_fiber_t *fibers = bench_allocate(count, sizeof *fibers);
    for (size_t i = 0; i < count; i++) {
        fibers[i] = bench_spawn(tasks[i].entry, tasks[i].arg, 0);
        BENCH_CHECK(tasks[i].vcpu == 0 || weft_migrate(fibers[i], bench_other_vcpu) == 0);
    }
    for (size_t i = 0; i < count; i++) {
        bench_join(fibers[i]);
    }
    free(fibers);
}

static void *open_channel(void)
{
    weft_chan_t *chan = bench_allocate(1, sizeof *chan + CHAN_CAPACITY * sizeof(struct parcel));
    BENCH_CHECK(weft_chan_init(chan, chan + 1, sizeof(struct parcel), CHAN_CAPACITY) == 0);
    return chan;
}

#define send_item(chan, item) wrapped_chan_send(chan, item, WEFT_FOREVER)
#define receive_item(chan, item) wrapped_chan_recv(chan, item, WEFT_FOREVER)
#include "pipeline.h"

typedef weft_mutex_t entrant_mutex_t;
#define lock weft_mutex_lock
#define unlock weft_mutex_unlock
#define yield weft_yield
#include "locking.h"

#define sleep_us(us) BENCH_CHECK(weft_sleep(us) == 0)
#include "loaded.h"

static void *nap(void *unused)
{
    for (uint32_t us = bench_next_nap(); us != 0; us = bench_next_nap()) {
        BENCH_CHECK(weft_sleep(us) == 0);
    }
    return unused;
}

static double sleepers(size_t fibers)
{
    if (!bench_has_stacks(fibers)) {
        return BENCH_ABSENT;
    }
    weft_group_t group = WEFT_GROUP_INIT;
    const weft_options_t options = {.stack_size = STACK_BYTES};
    for (size_t i = 0; i < fibers; i++) {
        BENCH_CHECK(weft_group_spawn(&group, NULL, nap, NULL, &options) == 0);
    }
    BENCH_CHECK(weft_group_join(&group) == 0);
    return bench_cpu_for_a_wake();
}

static weft_sem_t gate;
static size_t started;

static void *wait_at_gate(void *unused)
{
    started++;
    BENCH_CHECK(weft_sem_take(&gate, WEFT_FOREVER) == 0);
    return unused;
}

/* Until all have started and wait, so none can have another's stack. */
static double spawn_first(size_t fibers)
{
    if (!bench_has_stacks(fibers)) {
        return BENCH_ABSENT;
    }
    const weft_options_t options = {.stack_size = STACK_BYTES};
    bench_begin();
    for (size_t i = 0; i < fibers; i++) {
        BENCH_CHECK(weft_spawn(NULL, wait_at_gate, NULL, &options) == 0);
    }
    weft_yield();
    double cost = bench_end(fibers);
    BENCH_CHECK(started == fibers && weft_sem_give_many(&gate, (uint32_t)fibers) == 0);
    return cost;
}

BENCH(pipeline_1, pipeline, 1);
BENCH(pipeline_2, pipeline, 2);
BENCH_CACHE_LINE(pipeline_2);
BENCH(mutex_contended, share_mutexes, 1);
BENCH_CACHE_LINE(mutex_contended);
BENCH(mutex_spread, share_mutexes, SPREAD_MUTEXES);
BENCH_CACHE_LINE(mutex_spread);
BENCH(visit, visit, false);
BENCH_CACHE_LINE(visit);
BENCH(visit_owner, visit, true);
BENCH_CACHE_LINE(visit_owner);
BENCH(lateness_loaded, lateness_loaded, 5000);
BENCH(lateness_switching, lateness_loaded, 200);
BENCH(sleepers_100k, sleepers, CROWD);
BENCH(spawn_first, spawn_first, CROWD);

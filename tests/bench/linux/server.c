/* The rows of the scheduler, offload and memory. */
#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/linux.h>

#define BATCH 100
#define SCALING_TASKS 400

static size_t counted;

static void *count(void *arg)
{
    counted++;
    return arg;
}

static weft_scheduler_t *start_scheduler(unsigned vcpus)
{
    weft_scheduler_t *scheduler;
    weft_scheduler_options_t options = {.vcpus = vcpus, .stack_size = STACK_BYTES};
    BENCH_CHECK(weft_scheduler_create(&scheduler, &options) == 0);
    BENCH_CHECK(weft_scheduler_start(scheduler) == 0);
    return scheduler;
}

/* Until the last task has ended. */
static double end_scheduler(weft_scheduler_t *scheduler, size_t operations)
{
    BENCH_CHECK(weft_scheduler_stop(scheduler) == 0);
    double figure = bench_end(operations);
    weft_scheduler_destroy(scheduler);
    return figure;
}

static double submit(size_t tasks)
{
    weft_scheduler_t *scheduler = start_scheduler(1);
    bench_begin();
    for (size_t i = 0; i < tasks; i++) {
        BENCH_CHECK(weft_scheduler_submit(scheduler, count, NULL, WEFT_ANY_VCPU) == 0);
    }
    double figure = end_scheduler(scheduler, tasks);
    BENCH_CHECK(counted == tasks);
    return figure;
}

static double submit_batch(size_t tasks)
{
    weft_task_t batch[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        batch[i] = (weft_task_t){count, NULL};
    }
    weft_scheduler_t *scheduler = start_scheduler(1);
    bench_begin();
    for (size_t i = 0; i < tasks; i += BATCH) {
        BENCH_CHECK(weft_scheduler_submit_batch(scheduler, batch, BATCH, 0, WEFT_FOREVER) == BATCH);
    }
    double figure = end_scheduler(scheduler, tasks);
    BENCH_CHECK(counted == tasks);
    return figure;
}

static double offload(size_t calls)
{
    bench_begin();
    for (size_t i = 0; i < calls; i++) {
        BENCH_CHECK(weft_offload(count, NULL, NULL, WEFT_FOREVER) == 0);
    }
    BENCH_CHECK(counted == calls);
    return bench_end(calls);
}

static size_t steps_per_task;

static void *compute(void *out)
{
    uint64_t state = 1;
    for (size_t i = 0; i < steps_per_task; i++) {
        state = (state ^ state >> 29U) * 0x9e3779b97f4a7c15U;
    }
    *(uint64_t *)out = state;
    return NULL;
}

/* The tasks go to this task's own vCPU, so any other has to steal them. */
static void *submit_computations(void *results)
{
    for (size_t i = 0; i < SCALING_TASKS; i++) {
        BENCH_CHECK(weft_scheduler_submit(weft_scheduler_self(), compute, (uint64_t *)results + i,
                                          WEFT_ANY_VCPU) == 0);
    }
    return NULL;
}

static double time_computations(unsigned vcpus)
{
    uint64_t results[SCALING_TASKS] = {0};
    weft_scheduler_t *scheduler = start_scheduler(vcpus);
    bench_begin();
    BENCH_CHECK(weft_scheduler_submit(scheduler, submit_computations, results, 0) == 0);
    double figure = end_scheduler(scheduler, 1);
    for (size_t i = 0; i < SCALING_TASKS; i++) {
        BENCH_CHECK(results[i] != 0 && results[i] == results[0]);
    }
    return figure;
}

static double scaling(size_t steps)
{
    steps_per_task = steps;
    return time_computations(1) / time_computations(2);
}

struct subtree {
    uint64_t first_leaf;
    uint64_t leaves;
    uint64_t sum;
    weft_sem_t *done;
};

static void *sum_leaves(void *arg)
{
    struct subtree *tree = arg;
    tree->sum = tree->first_leaf;
    if (tree->leaves > 1) {
        struct subtree branches[BRANCHES];
        weft_sem_t done;
        weft_sem_init(&done, 0);
        uint64_t leaves = tree->leaves / BRANCHES;
        for (size_t i = 0; i < BRANCHES; i++) {
            branches[i] = (struct subtree){tree->first_leaf + i * leaves, leaves, 0, &done};
            BENCH_CHECK(weft_scheduler_submit(weft_scheduler_self(), sum_leaves, &branches[i],
                                              WEFT_ANY_VCPU) == 0);
        }
        for (size_t i = 0; i < BRANCHES; i++) {
            BENCH_CHECK(weft_sem_take(&done, WEFT_FOREVER) == 0);
        }
        tree->sum = 0;
        for (size_t i = 0; i < BRANCHES; i++) {
            tree->sum += branches[i].sum;
        }
    }
    if (tree->done != NULL) {
        weft_sem_give(tree->done);
    }
    return NULL;
}

static double fork_join(size_t vcpus)
{
    struct subtree root = {.leaves = LEAVES};
    weft_scheduler_t *scheduler = start_scheduler((unsigned)vcpus);
    bench_begin();
    BENCH_CHECK(weft_scheduler_call(scheduler, sum_leaves, &root, 0, NULL) == 0);
    double figure = bench_end(LEAVES);
    BENCH_CHECK(root.sum == SUM_OF_LEAVES);
    weft_scheduler_destroy(scheduler);
    return figure;
}

static double resident_bytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    BENCH_CHECK(file != NULL && fgets(text, sizeof text, file) != NULL && fclose(file) == 0);
    return strtod(text + strcspn(text, " "), NULL) * (double)sysconf(_SC_PAGESIZE);
}

static void *sleep_long(void *unused)
{
    counted++;
    BENCH_CHECK(weft_sleep(UINT32_MAX) == -ECANCELED);
    return unused;
}

static double resident(size_t fibers)
{
    if (!bench_has_stacks(fibers)) {
        return BENCH_ABSENT;
    }
    double before = resident_bytes();
    bench_crowd_begin(sleep_long, fibers, false);
    double figure = (resident_bytes() - before) / (double)fibers;
    BENCH_CHECK(counted == fibers);
    bench_crowd_end();
    return figure;
}

BENCH_PLAIN(submit, "weft", NULL, submit, 2000000);
BENCH_PLAIN(submit_batch, "weft", NULL, submit_batch, 2000000);
BENCH_CACHE_LINE(submit);
BENCH_CACHE_LINE(submit_batch);
BENCH(offload, offload, 20000);
BENCH_CACHE_LINE(offload);
BENCH_PLAIN(scaling, "weft", "x", scaling, 200000);
BENCH_PLAIN(fork_join, "weft", NULL, fork_join, 2);
BENCH_CACHE_LINE(fork_join);
BENCH_ENTRY(resident, "resident", "weft", "bytes", resident, 1000000, true);

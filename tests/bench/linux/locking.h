/* The rows in which two vCPUs share mutexes, for any library. Before including this, an entrant
 * defines run_tasks as for pipeline.h, the type entrant_mutex_t, lock(mutex), unlock(mutex) and
 * yield(). */
#ifndef LOCKING_H
#define LOCKING_H

#include "host.h"

#define LOCKERS ((size_t)2 * LOCKERS_PER_VCPU)

static struct __attribute__((aligned(64))) {
    entrant_mutex_t mutex;
    size_t uses;
} guarded[SPREAD_MUTEXES];

static struct __attribute__((aligned(128))) {
    size_t mutexes;
    unsigned arrived; /* a bit for each vCPU */
    bool visits_done;
    size_t owner_uses;
    double owner_time;
    double visitor_time;
} sharing;

static inline void use(size_t index)
{
    lock(&guarded[index].mutex);
    guarded[index].uses++;
    unlock(&guarded[index].mutex);
}

static size_t all_uses(void)
{
    size_t sum = 0;
    for (size_t i = 0; i < SPREAD_MUTEXES; i++) {
        sum += guarded[i].uses;
    }
    return sum;
}

/* Keeps a vCPU from getting through its share alone while the other is still waking. */
static void meet(size_t vcpu)
{
    __atomic_fetch_or(&sharing.arrived, 1U << vcpu, __ATOMIC_RELAXED);
    while (__atomic_load_n(&sharing.arrived, __ATOMIC_RELAXED) != 3) {
        yield();
    }
}

static void *lock_at_random(void *index)
{
    const uint64_t mutexes = sharing.mutexes;
    uint32_t random = (uint32_t)(size_t)index * 2654435761U;
    meet((size_t)index % 2);
    for (size_t left = LOCKS_PER_FIBER(mutexes) / LOCKS_PER_YIELD; left != 0; left--) {
        for (size_t i = 0; i < LOCKS_PER_YIELD; i++) {
            random = random * 1664525U + 1013904223U;
            use(random * mutexes >> 32U);
        }
        yield();
    }
    return NULL;
}

static double share_mutexes(size_t mutexes)
{
    struct bench_task tasks[LOCKERS];
    for (size_t i = 0; i < LOCKERS; i++) {
        tasks[i].entry = lock_at_random;
        tasks[i].arg = (void *)i;
        tasks[i].vcpu = i % 2;
    }
    sharing.mutexes = mutexes;
    bench_begin();
    run_tasks(tasks, LOCKERS);
    double cost = bench_end(LOCKERS * LOCKS_PER_FIBER(mutexes));
    BENCH_CHECK(all_uses() == LOCKERS * LOCKS_PER_FIBER(mutexes));
    return cost;
}

static void *use_heavily(void *unused)
{
    size_t uses = 0;
    meet(0);
    double began = bench_clock(CLOCK_MONOTONIC);
    for (; !__atomic_load_n(&sharing.visits_done, __ATOMIC_RELAXED); uses += VISITED_MUTEXES) {
        for (size_t i = 0; i < VISITED_MUTEXES; i++) {
            use(i);
        }
    }
    sharing.owner_time = bench_clock(CLOCK_MONOTONIC) - began;
    sharing.owner_uses = uses;
    return unused;
}

/* It computes between visits, so that no library's way of sleeping changes the gaps. */
static void *visit_now_and_then(void *unused)
{
    double spent = 0;
    meet(1);
    for (size_t i = 0; i < VISITS; i++) {
        size_t index = bench_random(VISITED_MUTEXES);
        uint32_t gap = LEAST_VISIT_GAP_US + bench_random(MOST_VISIT_GAP_US - LEAST_VISIT_GAP_US);
        double now = bench_clock(CLOCK_MONOTONIC);
        const double due = now + gap * 1e3;
        while (now < due) {
            now = bench_clock(CLOCK_MONOTONIC);
        }
        use(index);
        spent += bench_clock(CLOCK_MONOTONIC) - now;
    }
    sharing.visitor_time = spent;
    __atomic_store_n(&sharing.visits_done, true, __ATOMIC_RELAXED);
    return unused;
}

static double visit(size_t for_owner)
{
    const struct bench_task tasks[] = {{visit_now_and_then, NULL, 1}, {use_heavily, NULL, 0}};
    run_tasks(tasks, 2);
    BENCH_CHECK(all_uses() == sharing.owner_uses + VISITS);
    return for_owner != 0 ? sharing.owner_time / (double)sharing.owner_uses
                          : sharing.visitor_time / VISITS;
}

#endif

/* The benchmark framework. A workload checks its own result, and returns its cost for one
 * operation: nanoseconds on a host, instructions on a board. */
#ifndef BENCH_H
#define BENCH_H

#include <weft.h>

WEFT_BEGIN_C

struct bench {
    const char *row;
    const char *who;  /* "weft", or a peer */
    const char *unit; /* NULL: what bench_end gives */
    double (*run)(size_t size);
    size_t size;
    bool in_fiber; /* as a fiber of priority 0; on Linux, with a second vCPU alive */
};

#if __has_attribute(no_reorder)
#define BENCH_IN_ORDER __attribute__((no_reorder))
#else
#define BENCH_IN_ORDER
#endif

/* Adds a figure to the table. Rows keep the order of the source. A workload that cannot run here
 * returns BENCH_ABSENT. On a host each run has a process of its own. */
#define BENCH_ENTRY(id, row, who, unit, run, size, in_fiber)                                       \
    static const struct bench entry_##id = {row, who, unit, run, size, in_fiber};                  \
    __attribute__((used, section("bench_list")))                                                   \
    BENCH_IN_ORDER static const struct bench *const link_##id = &entry_##id
#define BENCH(row, run, size) BENCH_ENTRY(row, #row, "weft", NULL, run, size, true)
#define BENCH_PLAIN(row, who, unit, run, size)                                                     \
    BENCH_ENTRY(row##_##run, #row, who, unit, run, size, false)
#define BENCH_ABSENT (-1.0)

extern const struct bench *const __start_bench_list[];
extern const struct bench *const __stop_bench_list[];

/* How often to repeat an operation that takes tens of nanoseconds or instructions. */
extern const size_t bench_repeats;

void bench_begin(void);
double bench_end(size_t operations);

#define BENCH_CHECK(condition) ((condition) ? (void)0 : bench_fail(__FILE__, __LINE__))
WEFT_NORETURN void bench_fail(const char *file, int line);

/* The options of a joinable fiber: 64 KiB of the built-in pool on a host. */
weft_options_t bench_options(int priority);

/* Whether there are stacks for so many. */
bool bench_has_stacks(size_t count);

/* On a host: runs `first` as a fiber. On Linux bench_other_vcpu is alive meanwhile. */
void bench_run_vcpus(weft_entry_t first, void *arg);
extern weft_vcpu_t bench_other_vcpu;

/* On a host. Sorts the figures. */
double bench_median(double *figures, size_t count);

/* On a board: measures and prints the rows that `prefixes` selects. */
void bench_run_rows(const char *prefixes);

/* helpers.c */
weft_fiber_t bench_spawn(weft_entry_t entry, void *arg, int priority);
void bench_join(weft_fiber_t fiber);
void *bench_allocate(size_t count, size_t size); /* zeroed; free it with free */
uint32_t bench_random(uint32_t bound);

/* Whether `row` starts with one of the words of `prefixes`. None selects all but the wide rows. */
bool bench_selects(const char *prefixes, const char *row);

/* Starts `count` fibers that run entry(their index) in a group, which bench_crowd_end shuts down
 * and waits for. They have the priorities -3 to 3 in turn if `mixed`, and have all blocked or
 * yielded once on return. */
void bench_crowd_begin(weft_entry_t entry, size_t count, bool mixed);
void bench_crowd_end(void);

/* Runs every other ready fiber until it blocks. */
void bench_settle(void);

/* Starts a crowd that sleeps for 1 to 9 s at a time. */
void bench_sleepers_begin(size_t count);

/* A workload's shape: how many partners the timed fiber has, and whether their priority is 0, as
 * its own is, or 1. The number of partners divides bench_repeats. */
#define BENCH_SHAPE(partners, priority) ((size_t)2 * (partners) + (priority))
#define BENCH_PARTNERS(shape) ((shape) / 2)
#define BENCH_PRIORITY(shape) ((int)((shape) % 2))
#define BENCH_EQUAL BENCH_SHAPE(1, 0)
#define BENCH_HIGHER BENCH_SHAPE(1, 1)

/* Starts the partners, which run entry(turns), and lets each have its first turn.
 * bench_partners_end joins them. */
void bench_partners_begin(weft_entry_t entry, size_t shape, size_t turns);
bool bench_partners_wait(void); /* whether all of them are blocked */
void bench_partners_end(void);

/* workloads.c: those that every port has, with direct and with wrapped calls. */
#define BENCH_WORKLOAD(name)                                                                       \
    double bench_##name(size_t shape);                                                             \
    double bench_##name##_wrapped(size_t shape)
BENCH_WORKLOAD(yield);
BENCH_WORKLOAD(sem_pingpong);
BENCH_WORKLOAD(sem_uncontended);
BENCH_WORKLOAD(mutex);
BENCH_WORKLOAD(mutex_handover);
BENCH_WORKLOAD(chan_local);
BENCH_WORKLOAD(chan_pingpong);
BENCH_WORKLOAD(timed_wait);
BENCH_WORKLOAD(timed_10k); /* timed_wait among SLEEPERS */

WEFT_END_C

#endif

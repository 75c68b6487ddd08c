/* What the Linux rows of Weft and of its peers share. */
#ifndef HOST_H
#define HOST_H

#include "shapes.h"

#include <time.h>

WEFT_BEGIN_C

/* The floor for any exchange between two cores. A host may move them nearer or further apart, so
 * each row that crosses cores has it as an entrant. */
double bench_cache_line(size_t ms);
#define BENCH_CACHE_LINE(row) BENCH_PLAIN(row, "cache line", NULL, bench_cache_line, 15)

double bench_clock(clockid_t clock); /* in nanoseconds */

/* A fiber to run on vCPU 0, which is the caller's, or on vCPU 1. */
struct bench_task {
    weft_entry_t entry;
    void *arg;
    size_t vcpu;
};

/* What a pipeline carries. */
struct parcel {
    uint32_t words[PIPELINE_WORDS];
};

/* Each of CROWD fibers on one vCPU sleeps for bench_next_nap() microseconds, until that is 0. */
uint32_t bench_next_nap(void);
double bench_cpu_for_a_wake(void);

/* A server's CPU time for a request. It echoes on non-blocking sockets until they end. */
typedef void (*bench_server_t)(const int *sockets, size_t count);
double bench_echo(bench_server_t serve, size_t count);

WEFT_END_C

#endif

#include "host.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

weft_vcpu_t bench_other_vcpu;

static sem_t other_is_up;
static weft_sem_t other_may_end;

static void *stay_alive(void *unused)
{
    bench_other_vcpu = weft_vcpu_of(weft_self());
    sem_post(&other_is_up);
    weft_sem_take(&other_may_end, WEFT_FOREVER);
    return unused;
}

static void *run_other(void *unused)
{
    BENCH_CHECK(weft_run(stay_alive, NULL, NULL) == 0);
    return unused;
}

void bench_run_vcpus(weft_entry_t first, void *arg)
{
    pthread_t thread;
    BENCH_CHECK(sem_init(&other_is_up, 0, 0) == 0);
    BENCH_CHECK(pthread_create(&thread, NULL, run_other, NULL) == 0);
    BENCH_CHECK(sem_wait(&other_is_up) == 0 && weft_run(first, arg, NULL) == 0);
    weft_sem_give(&other_may_end);
    BENCH_CHECK(pthread_join(thread, NULL) == 0);
}

#define LAST_TURN SIZE_MAX
#define TRIPS_PER_LOOK 64U

static _Alignas(128) size_t line;

static size_t await_other_than(size_t turn)
{
    size_t seen;
    while ((seen = __atomic_load_n(&line, __ATOMIC_ACQUIRE)) == turn) {
    }
    return seen;
}

static void *answer_line(void *unused)
{
    for (size_t turn = 0; await_other_than(turn) != LAST_TURN; turn += 2) {
        __atomic_store_n(&line, turn + 2, __ATOMIC_RELEASE);
    }
    return unused;
}

static void bounce_line(size_t trip)
{
    __atomic_store_n(&line, 2 * trip + 1, __ATOMIC_RELEASE);
    BENCH_CHECK(await_other_than(2 * trip + 1) == 2 * trip + 2);
}

/* It runs for a time, because on a busy machine each trip may take two time slices. */
double bench_cache_line(size_t ms)
{
    cpu_set_t cores;
    pthread_t thread;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < 2) {
        return BENCH_ABSENT;
    }
    BENCH_CHECK(pthread_create(&thread, NULL, answer_line, NULL) == 0);
    size_t trips = 0;
    bounce_line(0);
    bench_begin();
    while (++trips % TRIPS_PER_LOOK != 0 || bench_end(1) < (double)ms * 1e6) {
        bounce_line(trips);
    }
    double cost = bench_end(trips - 1);
    __atomic_store_n(&line, LAST_TURN, __ATOMIC_RELEASE);
    BENCH_CHECK(pthread_join(thread, NULL) == 0);
    return cost;
}

double bench_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define ALL_NAPS (UNTIMED_NAPS + TIMED_WAKES)

static size_t naps;
static double cpu_for_wakes;

uint32_t bench_next_nap(void)
{
    naps++;
    if (naps == UNTIMED_NAPS) {
        cpu_for_wakes = -bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    } else if (naps == ALL_NAPS) {
        cpu_for_wakes += bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    }
    return naps <= ALL_NAPS ? LEAST_NAP_US + bench_random(MOST_NAP_US - LEAST_NAP_US) : 0;
}

double bench_cpu_for_a_wake(void)
{
    BENCH_CHECK(naps == ALL_NAPS + CROWD);
    return cpu_for_wakes / TIMED_WAKES;
}

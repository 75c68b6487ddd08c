/* Tries the seeds on every core, up to the lowest that fails. */
#include "explore.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_JOBS 256U
#define DEFAULT_SECONDS 10U

/* Steering learns in rounds that double in length, until this many seeds have run. */
#define FIRST_ROUND 2U
#define LEARNING_SEEDS 64U

static struct {
    uint64_t taken;       /* how many seeds have been handed out */
    uint64_t last_wanted; /* the lowest seed that has failed, or the last of all */
} * progress;

static uint64_t first_seed;
static uint64_t seed_count;
static size_t jobs;
static struct weft_sim_run *runs[MOST_JOBS];

/* A terminal gets one line that changes; a log gets a new one now and then. */
static void show_progress(uint64_t index)
{
    static double next;
    double now = weft_sim_real_seconds();
    if (now < next) {
        return;
    }
    bool terminal = isatty(STDOUT_FILENO) != 0;
    if (next != 0) {
        printf("seed %" PRIu64 " (%" PRIu64 " of %" PRIu64 ")%s", first_seed + index, index + 1,
               seed_count, terminal ? "\r" : "\n");
    }
    next = now + (terminal ? 0.1 : 5);
}

static void note_failure(uint64_t seed)
{
    uint64_t last = __atomic_load_n(&progress->last_wanted, __ATOMIC_RELAXED);
    while (seed < last && !__atomic_compare_exchange_n(&progress->last_wanted, &last, seed, true,
                                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

/* It stops at its first failure, so that run stays on record. */
static _Noreturn void work(struct weft_sim_run *run, uint64_t end)
{
    while (run->status == 0) {
        uint64_t index = __atomic_fetch_add(&progress->taken, 1, __ATOMIC_RELAXED);
        if (index >= end ||
            first_seed + index > __atomic_load_n(&progress->last_wanted, __ATOMIC_RELAXED)) {
            _exit(0);
        }
        if (run == runs[0]) {
            show_progress(index);
        }
        weft_sim_run(run, first_seed + index, NULL, &progress->last_wanted);
    }
    note_failure(run->seed);
    _exit(0);
}

/* Returns the run of the lowest seed that failed, or NULL. */
static const struct weft_sim_run *play_round(uint64_t begin, uint64_t end)
{
    pid_t workers[MOST_JOBS];
    size_t count = end - begin < jobs ? end - begin : jobs;
    progress->taken = begin;
    for (size_t i = 0; i < count; i++) {
        runs[i] = runs[i] != NULL ? runs[i] : weft_sim_run_new();
        workers[i] = weft_sim_fork();
        if (workers[i] == 0) {
            work(runs[i], end);
        }
    }
    const struct weft_sim_run *failed = NULL;
    for (size_t i = 0; i < count; i++) {
        int status = 0;
        if (waitpid(workers[i], &status, 0) < 0 || status != 0) {
            errno = ECANCELED;
            weft_sim_give_up("a worker has ended");
        }
        if (runs[i]->status != 0 && (failed == NULL || runs[i]->seed < failed->seed)) {
            failed = runs[i];
        }
    }
    return failed;
}

static _Noreturn void search(void)
{
    progress = weft_sim_share(sizeof *progress);
    progress->last_wanted = first_seed + (seed_count - 1);
    weft_sim_runs_prepare();
    weft_sim_steer_prepare();
    /* The runs inherit this, so one that aborts loses no output. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);

    const struct weft_sim_run *failed = NULL;
    for (uint64_t begin = 0, end = 0; failed == NULL && begin < seed_count; begin = end) {
        end = begin == 0 ? FIRST_ROUND : 2 * begin;
        end = begin < LEARNING_SEEDS && end < seed_count ? end : seed_count;
        weft_sim_steer_update(begin < LEARNING_SEEDS);
        failed = play_round(begin, end);
    }
    printf("%s", isatty(STDOUT_FILENO) != 0 ? "\033[K" : "");
    if (failed != NULL) {
        weft_sim_report(failed);
    }
    printf("%" PRIu64 " passed, %d failed\n",
           failed != NULL ? failed->seed - first_seed : seed_count, failed != NULL);
    (void)fflush(stdout);
    _exit(failed != NULL);
}

static uint64_t cores(void)
{
    cpu_set_t set;
    int count = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : (int)MOST_JOBS;
    return count < (int)MOST_JOBS ? (uint64_t)count : MOST_JOBS;
}

void weft_sim_explore(void)
{
    weft_sim_plan_read_settings();
    seed_count = weft_sim_setting("WEFT_EXPLORE", 0, 1, INT64_MAX);
    if (seed_count == 0) {
        return;
    }
    first_seed = weft_sim_setting("WEFT_SEED", 1, 0, UINT64_MAX - (seed_count - 1));
    weft_sim_run_seconds = weft_sim_setting("WEFT_SEED_SECONDS", DEFAULT_SECONDS, 1, UINT32_MAX);
    jobs = weft_sim_setting("WEFT_JOBS", cores(), 1, MOST_JOBS);
    /* A program that a run starts is no exploration of its own. */
    unsetenv("WEFT_EXPLORE");
    if (setjmp(weft_sim_start_of_run) == 0) {
        search();
    }
}

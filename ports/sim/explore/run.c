/* One run, in a child: its output, and its limit in real time. */
#include "explore.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LOOKS_PER_SECOND 20
/* For a run whose time is up to say who waits for what. */
#define GRACE_SECONDS 3

jmp_buf weft_sim_start_of_run;
uint64_t weft_sim_run_seconds;

static sigset_t child_ended;
static sigset_t original_mask;
static const struct weft_sim_run *own_run;

_Noreturn void weft_sim_give_up(const char *what)
{
    (void)fprintf(stderr, "weft: cannot explore: %s: %s\n", what, strerror(errno));
    _exit(2);
}

void *weft_sim_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        weft_sim_give_up("mmap");
    }
    return memory;
}

double weft_sim_real_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void weft_sim_runs_prepare(void)
{
    (void)signal(SIGCHLD, SIG_DFL);
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, &original_mask);
    int nothing = open("/dev/null", O_RDONLY);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0) {
        weft_sim_give_up("/dev/null");
    }
}

int weft_sim_fork(void)
{
    (void)fflush(stdout);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0) {
        weft_sim_give_up("fork");
    }
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) {
        _exit(2);
    }
    return child;
}

struct weft_sim_run *weft_sim_run_new(void)
{
    struct weft_sim_run *run = weft_sim_share(sizeof *run);
    run->output = memfd_create("output", MFD_CLOEXEC);
    if (run->output < 0) {
        weft_sim_give_up("memfd_create");
    }
    return run;
}

static _Noreturn void become(struct weft_sim_run *run, const struct weft_sim_plan *plan)
{
    char seed[24];
    (void)snprintf(seed, sizeof seed, "%" PRIu64, run->seed);
    if (dup2(run->output, STDOUT_FILENO) < 0 || dup2(run->output, STDERR_FILENO) < 0 ||
        setenv("WEFT_SEED", seed, 1) != 0) {
        weft_sim_give_up("preparing a run");
    }
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    own_run = run;
    weft_sim_set_seed(run->seed);
    weft_sim_plan_begin(plan, run);
    if (plan == NULL) {
        weft_sim_steer_begin(run->seed);
    }
    longjmp(weft_sim_start_of_run, 1);
}

void weft_sim_run_heed_limit(void)
{
    if (own_run != NULL &&
        __atomic_load_n(&own_run->status, __ATOMIC_RELAXED) == WEFT_SIM_TIMED_OUT) {
        weft_sim_freeze(true);
        (void)fflush(stdout);
        weft_waits_print(weft_sim_write, stderr);
        _exit(1);
    }
}

/* A program that prints without end must not fill the memory. */
static void drop_old_output(const struct weft_sim_run *run)
{
    off_t old = lseek(run->output, 0, SEEK_CUR) - WEFT_SIM_SHOWN_BYTES;
    if (old > 0) {
        fallocate(run->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, old);
    }
}

void weft_sim_run(struct weft_sim_run *run, uint64_t seed, const struct weft_sim_plan *plan,
                  const uint64_t *last_wanted)
{
    run->seed = seed;
    run->status = 0;
    run->count = 0;
    run->stall_count = 0;
    if (ftruncate(run->output, 0) != 0 || lseek(run->output, 0, SEEK_SET) != 0) {
        weft_sim_give_up("emptying the output");
    }
    pid_t child = weft_sim_fork();
    if (child == 0) {
        become(run, plan);
    }
    double limit = weft_sim_real_seconds() + (double)weft_sim_run_seconds;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        double overtime = weft_sim_real_seconds() - limit;
        if (overtime > 0) {
            __atomic_store_n(&run->status, WEFT_SIM_TIMED_OUT, __ATOMIC_RELAXED);
        }
        if (overtime > GRACE_SECONDS || __atomic_load_n(last_wanted, __ATOMIC_RELAXED) < seed) {
            kill(child, SIGKILL);
        }
        struct timespec interval = {.tv_nsec = 1000000000 / LOOKS_PER_SECOND};
        if (sigtimedwait(&child_ended, NULL, &interval) < 0) {
            drop_old_output(run);
        }
    }
    run->status = run->status != 0 ? run->status : status;
}

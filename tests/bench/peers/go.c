/* Go, from Debian's golang-go. Its rows are in rows.go, a program that lies beside this one. It is
 * given the shapes in its environment, and prints its figure. */
#include "linux/host.h"

#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void set_shape(const char *name, size_t value)
{
    char text[32];
    snprintf(text, sizeof text, "%zu", value);
    BENCH_CHECK(setenv(name, text, 1) == 0);
}

static void set_shapes(void)
{
#define SET(name) set_shape(#name, name)
    set_shape("CONTENDED_LOCKS", LOCKS_PER_FIBER(1));
    set_shape("SPREAD_LOCKS", LOCKS_PER_FIBER(SPREAD_MUTEXES));
    SET(LOCKERS_PER_VCPU);
    SET(LOCKS_PER_YIELD);
    SET(SPREAD_MUTEXES);
    SET(VISITED_MUTEXES);
    SET(VISITS);
    SET(LEAST_VISIT_GAP_US);
    SET(MOST_VISIT_GAP_US);
    SET(LEAVES);
    SET(BRANCHES);
    SET(CROWD);
    SET(LEAST_NAP_US);
    SET(MOST_NAP_US);
    SET(UNTIMED_NAPS);
    SET(TIMED_WAKES);
}

static double run_go(size_t row)
{
    char path[PATH_MAX];
    char output[64] = "";
    int ends[2];
    int status;
    pid_t child;
    char *self = realpath("/proc/self/exe", NULL);
    BENCH_CHECK(self != NULL && snprintf(path, sizeof path, "%s-go", self) < PATH_MAX);
    free(self);
    set_shapes();
    posix_spawn_file_actions_t actions;
    BENCH_CHECK(pipe(ends) == 0 && posix_spawn_file_actions_init(&actions) == 0);
    BENCH_CHECK(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0);
    char *arguments[] = {path, (char *)row, NULL};
    BENCH_CHECK(posix_spawn(&child, path, &actions, NULL, arguments, environ) == 0);
    BENCH_CHECK(waitpid(child, &status, 0) == child && status == 0);
    BENCH_CHECK(read(ends[0], output, sizeof output - 1) > 0);
    return strtod(output, NULL);
}

#define GO(row) BENCH_PLAIN(row, "Go", NULL, run_go, (size_t) #row)
GO(mutex_contended);
GO(mutex_spread);
GO(visit);
GO(visit_owner);
GO(fork_join);
GO(sleepers_100k);
GO(spawn_first);

#include "failures.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_CALLS 2000
#define MOST_NAMES 64

struct footprint {
    long allocations;
    long mapped_bytes;
    long descriptors;
};

/* Shared with the child. */
static struct outcome {
    const char *failed; /* NULL: the run made too few calls */
    struct footprint kept;
} * outcome;

int offload_threads;

static int countdown;
static int injected;
static struct footprint held;
static struct tally {
    const char *name;
    int calls;
} tallies[MOST_NAMES];

static int *tally_of(const char *name)
{
    for (struct tally *tally = tallies;; tally++) {
        const char *found = NULL;
        if (__atomic_compare_exchange_n(&tally->name, &found, name, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST) ||
            strcmp(found, name) == 0) {
            return &tally->calls;
        }
    }
}

int calls_of(const char *name)
{
    return LOAD(*tally_of(name));
}

static bool fails(const char *name, int error)
{
    ADD(*tally_of(name), 1);
    if (ADD(countdown, -1) != 0) {
        return false;
    }
    outcome->failed = name;
    ADD(injected, error);
    errno = error;
    return true;
}

bool is_injected(long error)
{
    return error == -LOAD(injected);
}

/* The Makefile finds the names in lines that start with WRAP. */
#define WRAP_BY_HAND(type, name, parameters)                                                       \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

#define WRAP(type, name, error, parameters, arguments)                                             \
    WRAP_BY_HAND(type, name, parameters)                                                           \
    {                                                                                              \
        return fails(#name, error) ? -1 : __real_##name arguments;                                 \
    }

/* Each fails in a way that its manual page lists. Calls that can fail only through a bad argument
 * are left out. */
/* clang-format off */
WRAP(int, accept4, EMFILE, (int a, struct sockaddr *b, socklen_t *c, int d), (a, b, c, d))
WRAP(int, connect, EADDRNOTAVAIL, (int a, const struct sockaddr *b, socklen_t c), (a, b, c))
WRAP(int, epoll_create1, EMFILE, (int a), (a))
WRAP(int, epoll_ctl, ENOSPC, (int a, int b, int c, struct epoll_event *d), (a, b, c, d))
WRAP(int, epoll_wait, EINTR, (int a, struct epoll_event *b, int c, int d), (a, b, c, d))
WRAP(int, eventfd, ENFILE, (unsigned a, int b), (a, b))
WRAP(int, fstat, ENOMEM, (int a, struct stat *b), (a, b))
WRAP(int, getsockopt, ENOBUFS, (int a, int b, int c, void *d, socklen_t *e), (a, b, c, d, e))
WRAP(int, madvise, ENOMEM, (void *a, size_t b, int c), (a, b, c))
WRAP(int, mprotect, ENOMEM, (void *a, size_t b, int c), (a, b, c))
WRAP(int, poll, ENOMEM, (struct pollfd *a, nfds_t b, int c), (a, b, c))
WRAP(ssize_t, readv, EINTR, (int a, const struct iovec *b, int c), (a, b, c))
WRAP(ssize_t, recv, ENOMEM, (int a, void *b, size_t c, int d), (a, b, c, d))
WRAP(ssize_t, recvmsg, ENOMEM, (int a, struct msghdr *b, int c), (a, b, c))
WRAP(int, sched_getaffinity, EINVAL, (pid_t a, size_t b, cpu_set_t *c), (a, b, c))
WRAP(int, sem_wait, EINTR, (sem_t *a), (a))
WRAP(ssize_t, send, ENOBUFS, (int a, const void *b, size_t c, int d), (a, b, c, d))
WRAP(ssize_t, sendmsg, ENOBUFS, (int a, const struct msghdr *b, int c), (a, b, c))
WRAP(int, socket, EMFILE, (int a, int b, int c), (a, b, c))
WRAP(int, timerfd_create, ENOMEM, (int a, int b), (a, b))
WRAP(ssize_t, writev, EIO, (int a, const struct iovec *b, int c), (a, b, c))
/* clang-format on */

WRAP_BY_HAND(int, sigaltstack, (const stack_t *stack, stack_t *old))
{
    bool installs = stack != NULL && stack->ss_flags == 0;
    return installs && fails("sigaltstack", ENOMEM) ? -1 : __real_sigaltstack(stack, old);
}

WRAP_BY_HAND(int, fcntl, (int fd, int command, int flags))
{
    return command == F_SETFL && fails("fcntl", EPERM) ? -1 : __real_fcntl(fd, command, flags);
}

/* membarrier, the calls on how threads are scheduled, and the removal from an epoll. */
WRAP_BY_HAND(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    bool may_fail = number != SYS_gettid && number != SYS_futex;
    return may_fail && fails("syscall", ENOMEM) ? -1 : __real_syscall(number, a, b, c, d, e, f);
}

WRAP_BY_HAND(int, pthread_create,
             (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *),
              void *arg))
{
    return fails("pthread_create", EAGAIN) ? EAGAIN
                                           : __real_pthread_create(thread, attributes, run, arg);
}

WRAP_BY_HAND(void *, mmap, (void *at, size_t size, int protection, int flags, int fd, off_t offset))
{
    if (fails("mmap", ENOMEM)) {
        return MAP_FAILED;
    }
    ADD(held.mapped_bytes, (flags & MAP_FIXED) == 0 ? (long)size : 0);
    return __real_mmap(at, size, protection, flags, fd, offset);
}

WRAP_BY_HAND(int, munmap, (void *at, size_t size))
{
    ADD(held.mapped_bytes, -(long)size);
    return __real_munmap(at, size);
}

static bool allocation_fails(const char *name, const void *old)
{
    bool failed = fails(name, ENOMEM);
    ADD(held.allocations, !failed && old == NULL);
    return failed;
}

WRAP_BY_HAND(void *, realloc, (void *old, size_t size))
{
    return allocation_fails("realloc", old) ? NULL : __real_realloc(old, size);
}

/* What a compiler may make of realloc(NULL, size). */
WRAP_BY_HAND(void *, malloc, (size_t size))
{
    return allocation_fails("malloc", NULL) ? NULL : __real_malloc(size);
}

WRAP_BY_HAND(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return allocation_fails("aligned_alloc", NULL) ? NULL : __real_aligned_alloc(alignment, size);
}

WRAP_BY_HAND(void, free, (void *memory))
{
    ADD(held.allocations, -(memory != NULL));
    __real_free(memory);
}

static long count_descriptors(void)
{
    long count = 0;
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory != NULL);
    while (readdir(directory) != NULL) {
        count++;
    }
    closedir(directory);
    return count;
}

/* With 0, no call fails. */
static bool run_in_child(void (*scenario)(void), int failing_call)
{
    *outcome = (struct outcome){0};
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        long threads = process_status("Threads");
        countdown = failing_call;
        scenario();
        __atomic_store_n(&countdown, 0, __ATOMIC_SEQ_CST);
        WAIT_UNTIL(process_status("Threads") <= threads + offload_threads);
        held.descriptors = count_descriptors();
        outcome->kept = held;
        _exit(0);
    }
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool exceeds(struct footprint kept, struct footprint usual)
{
    return kept.allocations > usual.allocations || kept.mapped_bytes > usual.mapped_bytes ||
           kept.descriptors > usual.descriptors;
}

/* A run that by chance never waits keeps less than usual, so a suspect is held against more. */
static bool is_leak(struct footprint kept, struct footprint *usual, void (*scenario)(void))
{
    for (int tries = 0; exceeds(kept, *usual) && tries < 5; tries++) {
        CHECK(run_in_child(scenario, 0));
        *usual = outcome->kept;
    }
    return exceeds(kept, *usual);
}

void fail_each_call(void (*scenario)(void))
{
    outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(outcome != MAP_FAILED);
    CHECK(run_in_child(scenario, 0));
    struct footprint usual = outcome->kept;
    const char *failed;
    int call = 0;
    do {
        CHECK(++call < MOST_CALLS);
        bool ended_well = run_in_child(scenario, call);
        failed = outcome->failed;
        bool leaked = is_leak(outcome->kept, &usual, scenario);
        if (!ended_well || leaked) {
            dprintf(STDOUT_FILENO, "with call %d failing, to %s:\n", call, failed);
        }
        CHECK(ended_well);
        CHECK(!leaked);
    } while (failed != NULL);
    CHECK(call > 5);
}

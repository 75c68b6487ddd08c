#include "system.h"

#include "port.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS 100000U

void *weft_system_resize(void *memory, size_t size)
{
    int saved = *weft_errno();
    void *resized = realloc(memory, size);
    *weft_errno() = saved;
    return resized;
}

void *weft_system_allocate_lines(size_t size)
{
    int saved = *weft_errno();
    void *memory = aligned_alloc(WEFT_CACHE_LINE, size);
    *weft_errno() = saved;
    return memory != NULL ? memset(memory, 0, size) : NULL;
}

int weft_system_start_thread(pthread_t *thread, void *(*run)(void *), void *arg)
{
    int saved = *weft_errno();
    int error = pthread_create(thread, NULL, run, arg);
    *weft_errno() = saved;
    return -error;
}

int weft_system_start_background(pthread_t *thread, void *(*run)(void *), void *arg)
{
    /* A fault with its signal blocked would bypass the program's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = weft_system_start_thread(thread, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void weft_system_shorten_slice(void)
{
    struct weft_sched_attr attributes = {0};
    if (WEFT_SYS(syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0)) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.runtime = SHORTEST_SLICE_NS;
        WEFT_SYS(syscall(SYS_sched_setattr, 0, &attributes, 0));
    }
}

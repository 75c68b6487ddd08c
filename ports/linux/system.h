/* The libc calls that WEFT_SYS does not fit. None of these changes errno. */
#ifndef WEFT_LINUX_SYSTEM_H
#define WEFT_LINUX_SYSTEM_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* realloc. */
void *weft_system_resize(void *memory, size_t size);

/* Zeroed, and aligned to a cache line, of which `size` is a multiple. */
void *weft_system_allocate_lines(size_t size);

/* 0 or -errno. A background thread takes none of the signals that are sent to the process. */
int weft_system_start_thread(pthread_t *thread, void *(*run)(void *), void *arg);
int weft_system_start_background(pthread_t *thread, void *(*run)(void *), void *arg);

static inline struct timespec weft_system_timespec(uint64_t us)
{
    return (struct timespec){(time_t)(us / 1000000U), (long)(us % 1000000U * 1000U)};
}

/* That of sched_setattr(2), whose header clashes with <sched.h>. */
struct weft_sched_attr {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* For a thread that must wake on time. Linux lets the one on its core finish a slice of some
 * milliseconds, unless the newcomer's is shorter. Kernels before 6.12 ignore the request. */
void weft_system_shorten_slice(void);

#endif

/* The libc calls that WEFT_SYS does not fit. None of these changes errno. */
#ifndef WEFT_LINUX_SYSTEM_H
#define WEFT_LINUX_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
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

/* The calling thread's number to Linux. Only a thread's first call is a system call. */
pid_t weft_system_thread_id(void);

/* Names the calling thread. Linux keeps 15 bytes. */
void weft_system_name_thread(const char *name);

/* Whether the caller is one of the threads that Weft has started, each of which names itself. */
bool weft_system_is_own_thread(void);

/* Whether polling for another thread's answer has paid lately. It does while both have a core, and
 * otherwise only keeps the other waiting. All zero says to try. */
struct weft_spin_history {
    uint8_t failures; /* in a row */
    uint8_t pause;    /* the waits that are left until it is tried again */
};

static inline bool weft_spin_is_due(struct weft_spin_history *history)
{
    bool is_due = history->pause == 0;
    history->pause = (uint8_t)(history->pause - !is_due);
    return is_due;
}

/* Each failure after the first doubles the pause, up to 255 waits. */
static inline void weft_spin_record(struct weft_spin_history *history, bool has_paid)
{
    history->failures = (uint8_t)(has_paid ? 0 : history->failures + (history->failures <= 8));
    history->pause = (uint8_t)(((1U << history->failures) - 1U) / 2U);
}

/* What one thread waits for and another rings. All zero is silent. Unlike a sem_t, it has deadlines
 * on the monotonic clock with any libc, and its wait is no cancellation point. */
struct weft_bell {
    uint32_t state;
};

/* The bell may be gone on return. */
void weft_bell_ring(struct weft_bell *bell);

/* Returns whether it has rung by `deadline`, and if so silences it. UINT64_MAX is no deadline. */
bool weft_bell_wait(struct weft_bell *bell, uint64_t deadline);

/* The same, but it first polls for a moment if that has lately paid on the calling thread. */
bool weft_bell_poll_and_wait(struct weft_bell *bell, uint64_t deadline);

#endif

/* What file I/O and name lookup need of offload. */
#ifndef WEFT_LINUX_OFFLOAD_H
#define WEFT_LINUX_OFFLOAD_H

#include <signal.h>
#include <weft/offload.h>

/* Each has a pool of its own, so that slow calls of one kind hold up no other. */
enum { WEFT_POOL_DEFAULT, WEFT_POOL_FILES, WEFT_POOL_LOOKUPS, WEFT_BUILT_IN_POOLS };
extern weft_offload_pool_t weft_offload_pools[WEFT_BUILT_IN_POOLS];

/* Its maker sets the first three fields. */
struct weft_job {
    weft_entry_t call;
    void *arg;
    void (*finish)(struct weft_job *job); /* the thread's last use of the job */
    void *result;
    weft_offload_pool_t *pool;
    sigset_t blocked; /* in the caller's thread; a program that the call starts inherits it */
    void *object;     /* for a new thread: the handle that keeps its code loaded */
};

/* Fiber. Waits for a place in the pool, and hands the job to a thread. */
int weft_job_start(struct weft_job *job, weft_offload_pool_t *pool, weft_deadline_t deadline);

#endif

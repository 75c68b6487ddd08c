/* The inside of a scheduler. A worker is one of its vCPUs, with a backlog and a staff of fibers.
 *
 * The keeper is the first fiber, and has the highest priority. For each priority that tasks use it
 * hires a dispatcher of that priority, which starts those tasks when its turn comes. So a task
 * competes as a ready fiber would, but has no stack and can be stolen until the moment it runs. */
#ifndef WEFT_LINUX_WORKER_H
#define WEFT_LINUX_WORKER_H

#include "../gate.h"
#include "task_queue.h"

#include <semaphore.h>

/* A rank is a priority, counted from 0. */
#define WEFT_RANKS WEFT_PRIORITIES

/* Each rank has a queue of each kind. Only loose tasks are stolen. */
enum { WEFT_PINNED, WEFT_LOOSE, WEFT_QUEUE_KINDS };

/* Dispatchers are known by their rank. */
#define WEFT_KEEPER WEFT_RANKS

enum weft_worker_phase { WEFT_OPEN, WEFT_INSIDERS_ONLY, WEFT_ENDED };

/* A task that needs more than two words. It is queued as a task with no entry. */
struct weft_order {
    weft_task_t task;
    weft_options_t options;
    struct weft_call *call; /* NULL: the order is on the heap, with any copied argument after it */
};

/* Somebody waits for this task. */
struct weft_call {
    struct weft_gate ended;
    void *result;
};

struct weft_worker {
    /* Under `intake`, the lock of submitters. */
    _Alignas(WEFT_CACHE_LINE) weft_lock_t intake;
    size_t pushed;      /* published; all queues together, as is `popped` */
    size_t popped_seen; /* a past value of `popped` */
    uint8_t phase;
    uint8_t ranks; /* a bit for each that needs a dispatcher */
    bool should_share;
    weft_vcpu_t vcpu; /* all zero until it runs */
    struct weft_gate_line wanting_room;
    struct weft_waitq parked[WEFT_KEEPER + 1]; /* these waits never fail, so need no other lock */
    struct weft_task_tail tails[WEFT_QUEUE_KINDS][WEFT_RANKS];

    /* Under `outlet`, the lock of dispatchers and thieves. */
    _Alignas(WEFT_CACHE_LINE) weft_lock_t outlet;
    size_t popped;       /* published */
    size_t make_room_at; /* a hint from the intake: the value of `popped` that is waited for */
    struct weft_task_head heads[WEFT_QUEUE_KINDS][WEFT_RANKS];

    /* The vCPU's own. Others read the counts while it is resting. */
    _Alignas(WEFT_CACHE_LINE) struct weft_vcpu_hooks hooks;
    ptrdiff_t unfinished; /* tasks started here, less tasks ended here */
    size_t staff;
    unsigned ticks;
    unsigned starved; /* dispatchers that wait for `stack_freed` */
    struct weft_waitq stack_freed;
    struct weft_task_chunk *spare; /* so that a theft cannot fail half way */
    bool resting;                  /* changes under the scheduler's mutex */

    _Alignas(WEFT_CACHE_LINE) weft_scheduler_t *scheduler;
    unsigned index;
    bool hungry; /* idle, and nobody has yet told it of work */
    pthread_t thread;
    int start_error;
};

struct weft_scheduler {
    char *name;
    unsigned count;
    bool use_caller;
    pthread_t creator;
    size_t backlog;
    weft_options_t task_options;
    bool started; /* this and the next two are published under the mutex */
    bool stopping;
    bool cancelled;

    _Alignas(WEFT_CACHE_LINE) unsigned hungry; /* never fewer than the workers that are */

    /* Only for starting and stopping. */
    _Alignas(WEFT_CACHE_LINE) pthread_mutex_t mutex;
    sem_t reported; /* a new thread's vCPU is up, or has failed */
    sem_t decided;  /* `started` now says whether to go on */
    unsigned resting;
    unsigned running; /* workers that have not left weft_run */
    ptrdiff_t ended_abroad;
    bool joined;
    struct weft_gate_line stoppers;

    struct weft_worker workers[];
};

/* The worker whose vCPU the caller is on, or NULL. */
WEFT_INLINE struct weft_worker *weft_worker_here(void)
{
    struct weft_vcpu_hooks *hooks = weft_linux_self()->hooks;
    return hooks != NULL ? WEFT_CONTAINER(hooks, struct weft_worker, hooks) : NULL;
}

WEFT_INLINE weft_vcpu_t weft_worker_vcpu(struct weft_worker *worker)
{
    weft_key_t key = weft_port_lock(&worker->intake);
    weft_vcpu_t vcpu = worker->vcpu;
    weft_port_unlock(key);
    return vcpu;
}

/* Under the intake lock, which it releases. Tells the staff that `rank` has tasks. The worker may
 * be gone on return. */
WEFT_INLINE void weft_worker_announce(struct weft_worker *worker, unsigned rank, weft_key_t key)
{
    unsigned who = rank;
    if (WEFT_UNLIKELY((worker->ranks & 1U << rank) == 0)) {
        worker->ranks |= (uint8_t)(1U << rank);
        who = WEFT_KEEPER;
    }
    if (worker->parked[who].first != NULL) {
        weft_waitq_wake_first(&worker->parked[who]);
    }
    weft_waitq_unlock(&worker->parked[who], key);
}

/* worker.c */

/* The keeper's body, once the scheduler has started. */
void weft_worker_keep(struct weft_worker *worker);
/* Whether the caller is on one of its vCPUs, or is one of its tasks that has migrated away. */
bool weft_scheduler_has_caller(const weft_scheduler_t *scheduler);

/* submit.c */

/* Refuses now what spawn would refuse for good when the task's turn came. */
int weft_task_check_options(const weft_options_t *options, const void *arg);
/* Under the intake lock. The submitters that there is now room for. */
struct weft_gate *weft_worker_admit(struct weft_worker *worker);
void weft_worker_make_room(struct weft_worker *worker);

/* steal.c */

/* Claims a hungry worker, `first` if it is one, for the caller to stir. Otherwise NULL. */
struct weft_vcpu *weft_steal_find_thief(struct weft_worker *first);
/* Calls a thief if there is one and `worker` has something for it. */
void weft_steal_invite(struct weft_worker *worker);
/* Around an idle spell. */
void weft_steal_before_idle(struct weft_worker *worker);
void weft_steal_after_idle(struct weft_worker *worker);
/* At a tick: whether the keeper should call weft_steal_share, which hands over started fibers. */
bool weft_steal_should_share(const struct weft_worker *worker);
void weft_steal_share(struct weft_worker *worker);

/* scheduler.c */

/* Around an idle spell of a scheduler that is stopping. */
void weft_scheduler_rest(struct weft_worker *worker);
void weft_scheduler_resume(struct weft_worker *worker);
/* One of its tasks has ended on a foreign vCPU. */
void weft_scheduler_end_abroad(weft_scheduler_t *scheduler);

#endif

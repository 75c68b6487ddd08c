/* The inside of a scheduler. A worker is one of its vCPUs, with a backlog and fibers of its own.
 *
 * The keeper is the first fiber, and has the highest priority. For each priority that tasks use it
 * spawns a dispatcher of that priority, which starts those tasks when its turn comes. So a task
 * competes as a ready fiber would, but has no stack and can be stolen until the moment it runs. */
#ifndef WEFT_LINUX_WORKER_H
#define WEFT_LINUX_WORKER_H

#include "../gate.h"
#include "task_queue.h"

#include <semaphore.h>

/* A level is a priority as an index, counted from the lowest. */
WEFT_INLINE unsigned weft_level_of(int priority)
{
    return (unsigned)(priority - (WEFT_PRIORITY_IDLE + 1));
}

WEFT_INLINE int8_t weft_priority_at(unsigned level)
{
    return (int8_t)((int)level + WEFT_PRIORITY_IDLE + 1);
}

_Static_assert(WEFT_PRIORITIES <= 32, "a set of levels is a uint32_t");

/* Each level has a queue of each kind. Only unpinned tasks go to other workers. */
enum { WEFT_PINNED, WEFT_UNPINNED, WEFT_QUEUE_KINDS };

/* Dispatchers are known by their level. */
#define WEFT_KEEPER WEFT_PRIORITIES

/* What a keeper can be asked to do. */
#define WEFT_JOB_SHARE 1U /* pass stealable fibers to an idle worker */
#define WEFT_JOB_RETRY 2U /* start tasks that wait for a stack */

/* How long work may lie on a worker before others take it for stuck. */
#define WEFT_STUCK_US 1000U

enum weft_worker_phase { WEFT_OPEN, WEFT_INSIDERS_ONLY, WEFT_ENDED };

/* A task that needs more than two words. It is queued as a task with no entry. */
struct weft_full_task {
    weft_task_t task;
    weft_options_t options;
    struct weft_call *call; /* NULL: this is on the heap, with any copied argument after it */
    struct {
        struct weft_worker *worker; /* whose backlog it came from */
        struct weft_full_task *next;
        uint64_t arrival;
        bool pinned;
        /* Only in the first of a group: */
        struct weft_full_task *next_group;
        struct weft_full_task *last;
        size_t count;
    } deferred; /* see deferred.c */
};

/* Somebody waits for this task. */
struct weft_call {
    struct weft_gate ended;
    void *result;
};

struct weft_worker {
    /* Under `push_lock`, the lock of submitters. */
    _Alignas(WEFT_CACHE_LINE) weft_lock_t push_lock;
    size_t pushed;      /* published; all queues together, as is `popped` */
    size_t popped_seen; /* a past value of `popped` */
    uint32_t levels;    /* a bit for each that needs a dispatcher */
    uint8_t phase;
    uint8_t keeper_jobs;
    weft_vcpu_t vcpu;                          /* all zero until it runs */
    struct weft_waitq parked[WEFT_KEEPER + 1]; /* these waits never fail, so need no other lock */
    struct weft_task_tail tails[WEFT_QUEUE_KINDS][WEFT_PRIORITIES];

    /* Under `pop_lock`, the lock of dispatchers and thieves. */
    _Alignas(WEFT_CACHE_LINE) weft_lock_t pop_lock;
    size_t popped;    /* published */
    bool room_wanted; /* relaxed; changes under the scheduler's `line_lock` */
    struct weft_task_head heads[WEFT_QUEUE_KINDS][WEFT_PRIORITIES];

    /* The vCPU's own. Others read the counts while it is quiescent. */
    _Alignas(WEFT_CACHE_LINE) struct weft_vcpu_hooks hooks;
    ptrdiff_t unfinished; /* tasks started here, less tasks ended here */
    size_t own_fibers;    /* the keeper and the dispatchers */
    unsigned ticks;
    size_t submitted[WEFT_PRIORITIES]; /* unpinned tasks that its own fibers have queued here */
    unsigned out_of_memory;            /* own fibers that wait in `stack_freed` */
    struct weft_waitq stack_freed;
    struct weft_task_chunk *spare; /* so that a move of tasks cannot fail half way */
    uint64_t steal_at;             /* when to look again at tasks that it has left alone, or 0 */
    unsigned compared;             /* the distance to the worker that it last compared loads with */
    bool quiescent;                /* changes under the scheduler's mutex */

    /* What other workers go by. All relaxed, since a wrong guess costs only balance. */
    _Alignas(WEFT_CACHE_LINE) size_t load; /* its fibers, but for its own */
    size_t deferred;                       /* its tasks that wait for a stack */
    uint64_t watched_since;                /* when a thief first left its tasks alone, or 0 */
    size_t watched_load;                   /* its load then */
    uint64_t watched_cpu;                  /* its thread's CPU time then */
    bool is_idle;
    bool is_behind; /* it has been found stuck, and has not caught up since */

    _Alignas(WEFT_CACHE_LINE) weft_scheduler_t *scheduler;
    unsigned index;
    bool seeking; /* idle, and nobody has yet told it of work */
    clockid_t cpu_clock;
    struct weft_shared_sleepers *sleepers; /* published; NULL until it runs */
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
    uint64_t cancel_at; /* the creator's own: the deadline of its drain while it is vCPU 0 */

    _Alignas(WEFT_CACHE_LINE) unsigned seekers; /* never fewer than the workers that are seeking */

    _Alignas(WEFT_CACHE_LINE) struct {
        weft_lock_t lock; /* the innermost */
        size_t count;     /* published */
        uint64_t arrivals;
        struct weft_full_task *groups;
        bool in_retry; /* a keeper is going through them, and it alone removes any */
        bool retry_again;
    } deferred;

    _Alignas(WEFT_CACHE_LINE) weft_lock_t line_lock; /* guards the next three */
    struct weft_gate_line wanting_room;
    struct weft_gate_line stoppers;
    unsigned running; /* workers that have not left weft_run */

    /* Only for starting and stopping. */
    pthread_mutex_t mutex;
    sem_t reported; /* a new thread's vCPU is up, or has failed */
    sem_t decided;  /* `started` now says whether to go on */
    unsigned quiescent;
    ptrdiff_t ended_elsewhere;
    bool joined;

    struct weft_worker workers[];
};

/* The worker whose vCPU the caller is on, or NULL. */
WEFT_INLINE struct weft_worker *weft_worker_here(void)
{
    struct weft_vcpu_hooks *hooks = weft_linux_self()->hooks;
    return hooks != NULL ? WEFT_CONTAINER(hooks, struct weft_worker, hooks) : NULL;
}

WEFT_INLINE struct weft_worker *weft_worker_after(const struct weft_worker *worker,
                                                  unsigned distance)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    return &scheduler->workers[(worker->index + distance) % scheduler->count];
}

WEFT_INLINE weft_vcpu_t weft_worker_vcpu(struct weft_worker *worker)
{
    weft_key_t key = weft_port_lock(&worker->push_lock);
    weft_vcpu_t vcpu = worker->vcpu;
    weft_port_unlock(key);
    return vcpu;
}

/* The push lock may be held. */
WEFT_INLINE weft_key_t weft_worker_lock_pops(struct weft_worker *worker)
{
    return weft_port_lock_at(&worker->pop_lock, WEFT_LOCK_VCPU);
}

/* With no lock. */
WEFT_INLINE size_t weft_worker_queued(const struct weft_worker *worker)
{
    size_t popped = WEFT_PEEK(worker->popped);
    size_t pushed = WEFT_PEEK(worker->pushed);
    return pushed > popped ? pushed - popped : 0; /* a pop can overtake the count of a push */
}

/* Under the push lock, which it releases. Tells the worker that `level` has tasks. It may be gone
 * on return. */
WEFT_INLINE void weft_worker_announce(struct weft_worker *worker, unsigned level, weft_key_t key)
{
    unsigned who = level;
    if (WEFT_UNLIKELY((worker->levels & 1U << level) == 0)) {
        worker->levels |= 1U << level;
        who = WEFT_KEEPER;
    }
    if (worker->parked[who].first != NULL) {
        weft_waitq_wake_first(&worker->parked[who]);
    }
    weft_waitq_unlock(&worker->parked[who], key);
}

/* Tasks with the same source compete for the same stacks. */
WEFT_INLINE uintptr_t weft_stack_source(const weft_options_t *options)
{
    return options->pool != NULL    ? (uintptr_t)options->pool
           : options->stack != NULL ? (uintptr_t)options->stack
                                    : options->stack_size;
}

/* worker.c */

/* The keeper's body, once the scheduler has started. */
void weft_worker_keep(struct weft_worker *worker);
/* On the worker. Returns the task's fiber, which is ready, or NULL if it has no stack yet. */
struct weft_fiber *weft_worker_start(struct weft_worker *worker, const struct weft_full_task *full);
/* Whether the caller is on one of its vCPUs, or is one of its tasks that has migrated away. */
bool weft_scheduler_has_caller(const weft_scheduler_t *scheduler);

/* submit.c */

/* Refuses now what spawn would refuse for good when the task's turn came. */
int weft_task_check_options(const weft_options_t *options, const void *arg);

/* room.c */

struct weft_room_request {
    struct weft_gate gate;
    uintptr_t source;
    unsigned first; /* the workers that would do, up to but not including `end` */
    unsigned end;
    struct weft_worker *found; /* the one that it was woken for, or NULL */
    bool has_paused;           /* since it last queued a task */
};

/* Waits until one of the workers may have room, or `stopping` is no longer as the caller last saw
 * it. With no deadline it cannot be interrupted. Returns as weft_gate_wait_in_line. */
int weft_room_await(weft_scheduler_t *scheduler, struct weft_room_request *request,
                    bool was_stopping, const weft_deadline_t *deadline);
/* With no lock held. Wakes the submitters that the worker has room for. */
void weft_room_announce(struct weft_worker *worker);

/* After a pop. Relaxed: a submitter sets this, passes through the pop lock, and then looks itself.
 */
WEFT_INLINE void weft_room_announce_if_wanted(struct weft_worker *worker)
{
    if (WEFT_UNLIKELY(WEFT_LOAD_RELAXED(worker->room_wanted))) {
        weft_room_announce(worker);
    }
}

/* deferred.c */

/* On the worker. Returns the task's fiber, or NULL if the task has been set aside. */
struct weft_fiber *weft_deferred_start(struct weft_worker *worker, struct weft_full_task *full,
                                       bool pinned);
/* In the keeper. Starts those that there now are stacks for. */
void weft_deferred_retry(struct weft_worker *worker);
/* How much of the worker's backlog is taken by tasks that wait for `source`. */
size_t weft_deferred_count_slowly(struct weft_worker *worker, uintptr_t source);

WEFT_INLINE size_t weft_deferred_count(struct weft_worker *worker, uintptr_t source)
{
    return WEFT_LIKELY(WEFT_PEEK(worker->scheduler->deferred.count) == 0)
               ? 0
               : weft_deferred_count_slowly(worker, source);
}

/* steal.c */

/* Claims a seeking worker, `first` if it is one, for the caller to wake. Otherwise NULL. */
struct weft_vcpu *weft_steal_find_thief(struct weft_worker *first);
/* Calls a thief if there is one and `worker` has something for it. */
void weft_steal_invite(struct weft_worker *worker);
/* Has every other idle worker work out afresh when to wake. */
void weft_steal_wake_seekers(struct weft_worker *worker);
/* In a dispatcher. Passes unpinned tasks to a worker that has fewer fibers. */
void weft_steal_spread(struct weft_worker *worker, unsigned level);
/* Around an idle spell, and at a tick. The last returns whether the keeper has WEFT_JOB_SHARE. */
void weft_steal_before_idle(struct weft_worker *worker);
void weft_steal_after_idle(struct weft_worker *worker);
bool weft_steal_on_tick(struct weft_worker *worker);
void weft_steal_share(struct weft_worker *worker);

/* Once any fiber has opted in. Relaxed. */
extern bool weft_anyone_is_stealable;

/* Workers whose loads differ by no more than this count as even. */
#define WEFT_LOAD_MARGIN 2U

/* On the worker. */
WEFT_INLINE size_t weft_worker_update_load(struct weft_worker *worker)
{
    size_t load = weft_vcpu_fiber_count(weft_port_vcpu()) - worker->own_fibers;
    if (load != WEFT_LOAD_RELAXED(worker->load)) {
        WEFT_STORE_RELAXED(worker->load, load);
    }
    return load;
}

/* sleepers.c, in the idle context */

/* Ends the waits of the vCPU's own stealable fibers that are due. */
void weft_sleepers_expire(void);
/* Takes over those that are overdue on other workers. Returns when to do either next. */
uint64_t weft_sleepers_rescue(struct weft_worker *worker);

/* start.c */

/* Under the mutex. No task runs until every thread has its vCPU. */
int weft_scheduler_start_threads(weft_scheduler_t *scheduler);
/* Those of the workers before `end`. */
void weft_scheduler_join_threads(const weft_scheduler_t *scheduler, unsigned end);
/* Makes the calling thread the worker's vCPU, until the scheduler has stopped. */
int weft_worker_run(struct weft_worker *worker);

/* stop.c */

/* 0 if the caller may wait for the scheduler to stop. */
int weft_scheduler_check_stopper(const weft_scheduler_t *scheduler);
/* Around an idle spell of a scheduler that is stopping. */
void weft_scheduler_quiesce(struct weft_worker *worker);
void weft_scheduler_resume(struct weft_worker *worker);
/* One of its tasks has ended on a foreign vCPU. */
void weft_scheduler_end_elsewhere(weft_scheduler_t *scheduler);

#endif

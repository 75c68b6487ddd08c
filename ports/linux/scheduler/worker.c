/* A worker's own fibers: the keeper, and the dispatchers that turn tasks into fibers. */
#include "worker.h"

#include <weft/panic.h>

/* A dispatcher's turn also ends at a tick, so a long backlog does not hold up ready fibers. */
#define TASKS_PER_TURN 64U

/* Only the end of a task announces a free stack, so a worker whose tasks need one keeps looking.
 * The others do so too, in case it is stuck. */
#define RETRY_US 1000U
#define BYSTANDER_RETRY_US 10000U

/* The extension of a task's fiber. */
struct task_extension {
    weft_scheduler_t *scheduler;
    struct weft_call *call;
    weft_exit_hook_t hook; /* last */
};

/* A task that submits others and then blocks is most likely waiting for them. Those go first, so a
 * tree of tasks runs depth first, and needs stacks for one path in place of all its inner nodes.
 * Thieves still take the oldest, which are the largest subtrees. So does the dispatcher after each
 * tick, so that no task starves. */
struct dispatcher {
    struct weft_worker *worker;
    unsigned level;
    weft_options_t options;
    size_t forked;  /* how many of the newest unpinned tasks go first */
    unsigned ticks; /* the worker's, when that was last 0 */
};

static struct task_extension *extension_of(const struct weft_fiber *fiber)
{
    return weft_fiber_extension(fiber, sizeof(struct task_extension));
}

static void ask_keeper(struct weft_worker *worker, unsigned jobs)
{
    weft_key_t key = weft_port_lock(&worker->push_lock);
    worker->keeper_jobs |= (uint8_t)jobs;
    weft_waitq_wake_all(&worker->parked[WEFT_KEEPER], key, 0);
}

static bool has_deferred_tasks(const weft_scheduler_t *scheduler)
{
    return WEFT_UNLIKELY(WEFT_PEEK(scheduler->deferred.count) != 0);
}

static void end_task(struct weft_fiber *fiber)
{
    weft_scheduler_t *scheduler = extension_of(fiber)->scheduler;
    struct weft_call *call = extension_of(fiber)->call;
    void *result = weft_fiber_exit_value(fiber);
    weft_fiber_finish(fiber);
    if (call != NULL) {
        call->result = result;
        weft_gate_open(&call->ended);
    }
    struct weft_worker *worker = weft_worker_here();
    if (WEFT_UNLIKELY(worker == NULL || worker->scheduler != scheduler)) {
        weft_scheduler_end_elsewhere(scheduler);
        return;
    }
    worker->unfinished--;
    if (has_deferred_tasks(scheduler)) {
        ask_keeper(worker, WEFT_JOB_RETRY);
    }
    if (WEFT_UNLIKELY(worker->out_of_memory != 0)) {
        weft_waitq_wake_all(&worker->stack_freed, weft_port_lock(&worker->stack_freed.lock), 0);
    }
}

bool weft_scheduler_has_caller(const weft_scheduler_t *scheduler)
{
    const struct weft_fiber *self = weft_fiber_here();
    return weft_scheduler_self() == scheduler ||
           (self != NULL && weft_fiber_exit_hook(self) == end_task &&
            extension_of(self)->scheduler == scheduler);
}

static WEFT_NOINLINE void wait_for_memory(struct weft_worker *worker)
{
    worker->out_of_memory++;
    weft_key_t key = weft_port_lock(&worker->stack_freed.lock);
    weft_wait_make_uninterruptible();
    weft_wait_until(&worker->stack_freed, key, weft_after(RETRY_US), NULL);
    worker->out_of_memory--;
}

WEFT_INLINE struct weft_fiber *start_task(struct weft_worker *worker, weft_task_t task,
                                          const weft_options_t *options, struct weft_call *call)
{
    struct weft_fiber *fiber = NULL;
    int error =
        weft_fiber_create(&fiber, task.entry, task.arg, options, sizeof(struct task_extension));
    if (WEFT_UNLIKELY(error != 0)) {
        if (error == -EINVAL) {
            weft_panic("the stack options of a task that was accepted have become invalid");
        }
        return NULL;
    }
    extension_of(fiber)->scheduler = worker->scheduler;
    extension_of(fiber)->call = call;
    weft_fiber_start(fiber, end_task, NULL);
    worker->unfinished++;
    return fiber;
}

struct weft_fiber *weft_worker_start(struct weft_worker *worker, const struct weft_full_task *full)
{
    return start_task(worker, full->task, &full->options, full->call);
}

/* An accepted task is never dropped. One of two words lacks a stack only when memory has run out,
 * and there is then nowhere to set it aside, so the dispatcher waits with it. */
WEFT_INLINE void run_task(struct weft_worker *worker, weft_task_t task, unsigned kind,
                          const weft_options_t *options)
{
    struct weft_fiber *fiber;
    if (task.entry == NULL) {
        fiber = weft_deferred_start(worker, task.arg, kind == WEFT_PINNED);
    } else {
        while ((fiber = start_task(worker, task, options, NULL)) == NULL) {
            wait_for_memory(worker);
        }
    }
    if (fiber != NULL) {
        weft_yield_to_child(fiber);
    }
}

WEFT_INLINE bool take_task(struct dispatcher *self, unsigned kind, weft_task_t *task)
{
    struct weft_worker *worker = self->worker;
    struct weft_task_head *head = &worker->heads[kind][self->level];
    struct weft_task_tail *tail = &worker->tails[kind][self->level];
    if (kind == WEFT_UNPINNED && self->ticks != worker->ticks) {
        self->ticks = worker->ticks;
        self->forked = 0;
    }
    bool takes_newest = kind == WEFT_UNPINNED && self->forked != 0;
    weft_key_t push_key = takes_newest ? weft_port_lock(&worker->push_lock) : NULL;
    weft_key_t key = weft_worker_lock_pops(worker);
    bool found = weft_task_available(head, tail) != 0;
    if (found) {
        /* First, so whoever sees the queue empty sees the room. */
        WEFT_PUBLISH(worker->popped, worker->popped + 1);
        *task = takes_newest ? weft_task_pop_newest(head, tail) : weft_task_pop(head, tail);
    }
    weft_port_unlock(key);
    if (takes_newest) {
        weft_port_unlock(push_key);
        self->forked = found ? self->forked - 1 : 0;
    }
    if (found) {
        weft_room_announce_if_wanted(worker);
    }
    return found;
}

/* Returns whether the queue ran out. */
static bool take_turn(struct dispatcher *self, unsigned kind)
{
    struct weft_worker *worker = self->worker;
    unsigned ticks = worker->ticks;
    for (unsigned left = TASKS_PER_TURN; left != 0 && ticks == worker->ticks; left--) {
        if (kind == WEFT_UNPINNED && weft_worker_update_load(worker) > WEFT_LOAD_MARGIN) {
            weft_steal_spread(worker, self->level);
        }
        weft_task_t task = {NULL, NULL};
        if (!take_task(self, kind, &task)) {
            return true;
        }
        /* Relaxed: a worker that begins to seek later looks at the queues itself. */
        if (WEFT_UNLIKELY(WEFT_LOAD_RELAXED(worker->scheduler->seekers) != 0)) {
            weft_steal_invite(worker); /* this task may keep the vCPU for long */
        }
        size_t submitted = worker->submitted[self->level];
        ptrdiff_t unfinished = worker->unfinished;
        run_task(worker, task, kind, &self->options);
        if (worker->unfinished > unfinished) {
            self->forked += worker->submitted[self->level] - submitted;
        }
    }
    return false;
}

/* Waits unless there are tasks. Returns false once the worker has ended. */
static bool park_dispatcher(struct weft_worker *worker, unsigned level)
{
    weft_key_t key = weft_port_lock(&worker->push_lock);
    bool ended = worker->phase == WEFT_ENDED;
    bool has_tasks = false;
    for (unsigned kind = 0; kind < WEFT_QUEUE_KINDS; kind++) {
        has_tasks |= weft_task_any(&worker->heads[kind][level], &worker->tails[kind][level]);
    }
    if (ended || has_tasks) {
        weft_port_unlock(key);
        return !ended;
    }
    if (WEFT_UNLIKELY(WEFT_LOAD_RELAXED(worker->watched_since) != 0)) {
        WEFT_STORE_RELAXED(worker->watched_since, 0);
        WEFT_STORE_RELAXED(worker->is_behind, false);
    }
    weft_wait_uninterruptibly(&worker->parked[level], key);
    return true;
}

static void pin_self(void)
{
    weft_fiber_set_traits(weft_current(), WEFT_TRAIT_PINNED, true);
}

static void *dispatch(void *arg)
{
    struct weft_worker *worker = arg;
    unsigned level = weft_level_of(weft_fiber_priority(weft_current()));
    struct dispatcher self = {
        .worker = worker, .level = level, .options = worker->scheduler->task_options};
    self.options.priority = weft_priority_at(level);
    pin_self();
    for (;;) {
        bool ran_out = take_turn(&self, WEFT_PINNED);
        if (!take_turn(&self, WEFT_UNPINNED) || !ran_out) {
            weft_yield();
        } else if (!park_dispatcher(worker, level)) {
            return NULL;
        }
    }
}

/* For the highest of `levels`. Returns its bit, or 0 to be called again. */
static uint32_t spawn_dispatcher(struct weft_worker *worker, uint32_t levels)
{
    unsigned level = 31U - (unsigned)__builtin_clz(levels);
    weft_options_t options = {.name = "dispatcher", .priority = weft_priority_at(level)};
    if (weft_spawn(NULL, dispatch, worker, &options) != 0) {
        wait_for_memory(worker);
        return 0;
    }
    worker->own_fibers++;
    return 1U << level;
}

static uint64_t earlier_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Only the thread that drains can watch its deadline, and only from here while it is vCPU 0. */
static uint64_t cancel_at(const struct weft_worker *worker)
{
    return worker->index == 0 && worker->scheduler->use_caller ? worker->scheduler->cancel_at
                                                               : UINT64_MAX;
}

static uint64_t before_idle(void)
{
    struct weft_worker *worker = weft_worker_here();
    weft_steal_before_idle(worker);
    uint64_t wake_at =
        earlier_of(cancel_at(worker), worker->steal_at != 0 ? worker->steal_at : UINT64_MAX);
    if (WEFT_LOAD_RELAXED(weft_anyone_is_stealable)) {
        wake_at = earlier_of(wake_at, weft_sleepers_rescue(worker));
    }
    if (has_deferred_tasks(worker->scheduler)) {
        bool has_own = WEFT_LOAD_RELAXED(worker->deferred) != 0;
        wake_at = earlier_of(wake_at, weft_now() + (has_own ? RETRY_US : BYSTANDER_RETRY_US));
    }
    if (WEFT_PEEK(worker->scheduler->stopping)) {
        weft_scheduler_quiesce(worker);
    }
    return wake_at;
}

static void after_idle(void)
{
    struct weft_worker *worker = weft_worker_here();
    if (worker->quiescent) {
        weft_scheduler_resume(worker);
    }
    weft_sleepers_expire();
    weft_steal_after_idle(worker);
}

static void on_tick(void)
{
    struct weft_worker *worker = weft_worker_here();
    worker->ticks++;
    weft_sleepers_expire();
    if (cancel_at(worker) != UINT64_MAX && weft_now() >= cancel_at(worker)) {
        worker->scheduler->cancel_at = UINT64_MAX;
        weft_scheduler_cancel(worker->scheduler);
    }
    unsigned jobs = (weft_steal_on_tick(worker) ? WEFT_JOB_SHARE : 0) |
                    (has_deferred_tasks(worker->scheduler) ? WEFT_JOB_RETRY : 0);
    if (jobs != 0) {
        ask_keeper(worker, jobs);
    }
}

void weft_worker_keep(struct weft_worker *worker)
{
    pin_self();
    worker->own_fibers = 1;
    weft_waitq_init(&worker->stack_freed, WEFT_WAIT_TASKS);
    worker->hooks = (struct weft_vcpu_hooks){before_idle, after_idle, on_tick};
    weft_linux_self()->hooks = &worker->hooks;
    for (uint32_t served = 0;;) {
        weft_key_t key = weft_port_lock(&worker->push_lock);
        bool ended = worker->phase == WEFT_ENDED;
        unsigned jobs = worker->keeper_jobs;
        uint32_t unserved = worker->levels & ~served;
        if (!ended && jobs == 0 && unserved == 0) {
            weft_wait_uninterruptibly(&worker->parked[WEFT_KEEPER], key);
            continue;
        }
        worker->keeper_jobs = 0;
        weft_port_unlock(key);
        if (ended) {
            break;
        }
        if ((jobs & WEFT_JOB_RETRY) != 0) {
            weft_deferred_retry(worker);
        }
        if ((jobs & WEFT_JOB_SHARE) != 0) {
            weft_steal_share(worker);
        }
        if (unserved != 0) {
            served |= spawn_dispatcher(worker, unserved);
        }
    }
    weft_linux_self()->hooks = NULL;
}

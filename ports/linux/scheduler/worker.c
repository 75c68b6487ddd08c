/* A worker's staff: the keeper, and the dispatchers that turn tasks into fibers. */
#include "worker.h"

#include <weft/panic.h>

/* A dispatcher's turn also ends at a tick, so a long backlog does not hold up ready fibers. */
#define TASKS_PER_TURN 64U

/* Stacks that other vCPUs free are not announced. */
#define RETRY_US 1000U

/* The extension of a task's fiber. */
struct task_extension {
    weft_scheduler_t *scheduler;
    struct weft_call *call;
    weft_exit_hook_t hook; /* last */
};

static struct task_extension *extension_of(const struct weft_fiber *fiber)
{
    return weft_fiber_extension(fiber, sizeof(struct task_extension));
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
        weft_scheduler_end_abroad(scheduler);
        return;
    }
    worker->unfinished--;
    if (WEFT_UNLIKELY(worker->starved != 0)) {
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

static WEFT_NOINLINE void wait_for_stack(struct weft_worker *worker, int error)
{
    if (error == -EINVAL) {
        weft_panic("the stack options of a task that was accepted have become invalid");
    }
    worker->starved++;
    weft_key_t key = weft_port_lock(&worker->stack_freed.lock);
    weft_wait_make_uninterruptible();
    weft_wait_until(&worker->stack_freed, key, weft_after(RETRY_US), NULL);
    worker->starved--;
}

/* An accepted task is never dropped, so this waits for a stack if it must. */
WEFT_INLINE struct weft_fiber *start_task(struct weft_worker *worker, weft_task_t task,
                                          const weft_options_t *options)
{
    struct weft_order *order = task.entry == NULL ? task.arg : NULL;
    struct weft_call *call = NULL;
    if (order != NULL) {
        task = order->task;
        options = &order->options;
        call = order->call;
    }
    struct weft_fiber *fiber = NULL;
    int error;
    while (WEFT_UNLIKELY(error = weft_fiber_create(&fiber, task.entry, task.arg, options,
                                                   sizeof(struct task_extension)))) {
        wait_for_stack(worker, error);
    }
    extension_of(fiber)->scheduler = worker->scheduler;
    extension_of(fiber)->call = call;
    weft_fiber_start(fiber, end_task, NULL);
    worker->unfinished++;
    if (order != NULL && call == NULL) {
        free(order);
    }
    return fiber;
}

WEFT_INLINE bool take_task(struct weft_worker *worker, unsigned kind, unsigned rank,
                           weft_task_t *task)
{
    struct weft_task_head *head = &worker->heads[kind][rank];
    const struct weft_task_tail *tail = &worker->tails[kind][rank];
    weft_key_t key = weft_port_lock(&worker->outlet);
    bool found = weft_task_available(head, tail) != 0;
    size_t popped = worker->popped + found;
    WEFT_PUBLISH(worker->popped, popped); /* first, so whoever sees the queue empty sees the room */
    if (found) {
        *task = weft_task_pop(head, tail);
    }
    weft_port_unlock(key);
    /* Relaxed: a hint that is missed here is made up for in park_dispatcher. */
    if (WEFT_UNLIKELY(popped >= __atomic_load_n(&worker->make_room_at, __ATOMIC_RELAXED))) {
        weft_worker_make_room(worker);
    }
    return found;
}

/* Returns whether the queue ran out. */
static bool take_turn(struct weft_worker *worker, unsigned kind, unsigned rank,
                      const weft_options_t *options)
{
    const unsigned *hungry = &worker->scheduler->hungry;
    unsigned ticks = worker->ticks;
    for (unsigned left = TASKS_PER_TURN; left != 0 && ticks == worker->ticks; left--) {
        weft_task_t task = {NULL, NULL};
        if (!take_task(worker, kind, rank, &task)) {
            return true;
        }
        /* Relaxed: a worker that goes hungry later looks at the queues itself. */
        if (WEFT_UNLIKELY(__atomic_load_n(hungry, __ATOMIC_RELAXED) != 0)) {
            weft_steal_invite(worker); /* this task may keep the vCPU for long */
        }
        weft_yield_to_child(start_task(worker, task, options));
    }
    return false;
}

/* Waits unless there are tasks. Returns false once the worker has ended. */
static bool park_dispatcher(struct weft_worker *worker, unsigned rank)
{
    weft_key_t key = weft_port_lock(&worker->intake);
    bool ended = worker->phase == WEFT_ENDED;
    bool has_tasks = false;
    for (unsigned kind = 0; kind < WEFT_QUEUE_KINDS; kind++) {
        has_tasks |= weft_task_any(&worker->heads[kind][rank], &worker->tails[kind][rank]);
    }
    if (ended || has_tasks) {
        weft_port_unlock(key);
        return !ended;
    }
    /* Under the lock, this makes up for any hint that the pops have missed. */
    struct weft_gate *admitted = weft_worker_admit(worker);
    weft_wait_make_uninterruptible();
    weft_wait_begin(&worker->parked[rank], key);
    weft_gate_open_all(admitted);
    weft_wait_finish(UINT64_MAX);
    return true;
}

static void join_staff(void)
{
    weft_fiber_set_traits(weft_current(), WEFT_TRAIT_PINNED, true);
}

static void *dispatch(void *arg)
{
    struct weft_worker *worker = arg;
    unsigned rank = (unsigned)(weft_fiber_priority(weft_current()) - WEFT_PRIORITY_MIN);
    weft_options_t options = worker->scheduler->task_options;
    options.priority = (int8_t)((int)rank + WEFT_PRIORITY_MIN);
    join_staff();
    for (;;) {
        bool ran_out = take_turn(worker, WEFT_PINNED, rank, &options);
        if (!take_turn(worker, WEFT_LOOSE, rank, &options) || !ran_out) {
            weft_yield();
        } else if (!park_dispatcher(worker, rank)) {
            return NULL;
        }
    }
}

/* Hires for the highest of `ranks`. Returns its bit, or 0 to be called again. */
static unsigned hire(struct weft_worker *worker, unsigned ranks)
{
    int rank = 31 - __builtin_clz(ranks);
    weft_options_t options = {.name = "dispatcher", .priority = (int8_t)(rank + WEFT_PRIORITY_MIN)};
    int error = weft_spawn(NULL, dispatch, worker, &options);
    if (error != 0) {
        wait_for_stack(worker, error);
        return 0;
    }
    worker->staff++;
    return 1U << rank;
}

static void before_idle(void)
{
    struct weft_worker *worker = weft_worker_here();
    weft_steal_before_idle(worker);
    if (WEFT_PEEK(worker->scheduler->stopping)) {
        weft_scheduler_rest(worker);
    }
}

static void after_idle(void)
{
    struct weft_worker *worker = weft_worker_here();
    if (worker->resting) {
        weft_scheduler_resume(worker);
    }
    weft_steal_after_idle(worker);
}

static void on_tick(void)
{
    struct weft_worker *worker = weft_worker_here();
    worker->ticks++;
    if (weft_steal_should_share(worker)) {
        weft_key_t key = weft_port_lock(&worker->intake);
        worker->should_share = true;
        weft_waitq_wake_all(&worker->parked[WEFT_KEEPER], key, 0);
    }
}

void weft_worker_keep(struct weft_worker *worker)
{
    join_staff();
    worker->staff = 1;
    weft_waitq_init(&worker->stack_freed, WEFT_WAIT_TASKS);
    worker->hooks = (struct weft_vcpu_hooks){before_idle, after_idle, on_tick};
    weft_linux_self()->hooks = &worker->hooks;
    for (unsigned hired = 0;;) {
        weft_key_t key = weft_port_lock(&worker->intake);
        bool ended = worker->phase == WEFT_ENDED;
        bool should_share = worker->should_share;
        unsigned vacant = worker->ranks & ~hired;
        if (!ended && !should_share && vacant == 0) {
            weft_wait_uninterruptibly(&worker->parked[WEFT_KEEPER], key);
            continue;
        }
        worker->should_share = false;
        weft_port_unlock(key);
        if (ended) {
            break;
        }
        if (should_share) {
            weft_steal_share(worker);
        } else {
            hired |= hire(worker, vacant);
        }
    }
    weft_linux_self()->hooks = NULL;
}

weft_scheduler_t *weft_scheduler_self(void)
{
    const struct weft_worker *worker = weft_worker_here();
    return worker != NULL ? worker->scheduler : NULL;
}

int weft_scheduler_vcpu_index(void)
{
    const struct weft_worker *worker = weft_worker_here();
    return worker != NULL ? (int)worker->index : -ESRCH;
}

/* A worker's staff: the keeper, and the dispatchers that turn tasks into fibers. */
#include "worker.h"

#include <weft/panic.h>

/* A dispatcher's turn also ends at a tick, so a long backlog does not hold up ready fibers. */
#define TASKS_PER_TURN 64U

/* Stacks that other vCPUs free are not announced. */
#define RETRY_US 1000U

/* The annex of a task's fiber. */
struct task_annex {
    weft_scheduler_t *scheduler;
    struct weft_call *call;
    struct weft_exit_hook hook; /* last */
};

static struct task_annex *annex_of(const struct weft_fiber *fiber)
{
    return weft_fiber_annex(fiber, sizeof(struct task_annex));
}

static void end_task(struct weft_fiber *fiber)
{
    weft_scheduler_t *scheduler = annex_of(fiber)->scheduler;
    struct weft_call *call = annex_of(fiber)->call;
    void *result = fiber->exit_value;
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
        weft_sem_give(&worker->stack_freed);
    }
}

bool weft_scheduler_has_caller(const weft_scheduler_t *scheduler)
{
    const struct weft_fiber *self = weft_fiber_here();
    return weft_scheduler_self() == scheduler ||
           (self != NULL && (self->traits & WEFT_TRAIT_HOOKED) != 0 &&
            annex_of(self)->hook.run == end_task && annex_of(self)->scheduler == scheduler);
}

static WEFT_NOINLINE void wait_for_stack(struct weft_worker *worker, int error)
{
    if (error == -EINVAL) {
        weft_panic("the stack options of a task that was accepted have become invalid");
    }
    worker->starved++;
    weft_sem_take(&worker->stack_freed, weft_after(RETRY_US));
    worker->starved--;
}

/* An accepted task is never dropped, so this waits for a stack if it must. */
WEFT_INLINE struct weft_fiber *embody(struct weft_worker *worker, weft_task_t task,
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
                                                   sizeof(struct task_annex)))) {
        wait_for_stack(worker, error);
    }
    annex_of(fiber)->scheduler = worker->scheduler;
    annex_of(fiber)->call = call;
    weft_fiber_set_hook(fiber, end_task);
    worker->unfinished++;
    if (order != NULL && call == NULL) {
        free(order);
    }
    return fiber;
}

/* The new fiber is last in the dispatcher's ring. Made the head, it runs now, and the dispatcher
 * right after it. */
WEFT_INLINE void let_in(struct weft_fiber *fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    *fiber->ring = fiber;
    if (WEFT_LIKELY(weft_vcpu_is_calm(vcpu))) {
        weft_switch(vcpu, vcpu->head.current, fiber);
    } else {
        weft_vcpu_reschedule(vcpu, vcpu->head.current);
    }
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
        let_in(embody(worker, task, options));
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
    struct weft_waiter waiter;
    weft_wait_enlist(&worker->parked[rank], key, &waiter);
    weft_gate_open_all(admitted);
    weft_wait_suspend(&waiter, UINT64_MAX);
    return true;
}

static void join_staff(void)
{
    weft_wait_steadfastly()->traits |= WEFT_TRAIT_PINNED;
}

static void *dispatch(void *arg)
{
    struct weft_worker *worker = arg;
    unsigned rank = weft_fiber_here()->rank;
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
    weft_sem_init_max(&worker->stack_freed, 0, 1);
    worker->hooks = (struct weft_vcpu_hooks){before_idle, after_idle, on_tick};
    weft_linux_self()->hooks = &worker->hooks;
    for (unsigned hired = 0;;) {
        weft_key_t key = weft_port_lock(&worker->intake);
        bool ended = worker->phase == WEFT_ENDED;
        bool should_share = worker->should_share;
        unsigned vacant = worker->ranks & ~hired;
        if (!ended && !should_share && vacant == 0) {
            weft_wait(&worker->parked[WEFT_KEEPER], key, WEFT_FOREVER, NULL);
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

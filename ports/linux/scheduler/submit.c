/* The ways into a scheduler, and back-pressure. */
#include "worker.h"

#include <limits.h>
#include <string.h>

#define DEFAULT_RANK ((unsigned)-WEFT_PRIORITY_MIN)

/* Submitters are woken for an eighth of the backlog or for this many places, not for each one. */
#define MOST_SLACK 64U

/* What the built-in pool gives. */
#define LEAST_STACK ((size_t)128)
#define SMALLEST_STACK ((size_t)64 * 1024)
#define DEFAULT_STACK ((size_t)256 * 1024)
#define LARGEST_STACK (SMALLEST_STACK << (WEFT_STACK_CLASSES - 1))

struct submission {
    const weft_task_t *tasks; /* those that are not yet accepted */
    size_t count;
    unsigned kind;
    unsigned rank;
    weft_deadline_t deadline;
    bool uninterruptible;
    bool awaited;     /* the caller goes on to wait for the task */
    bool interrupted; /* the error is that of a failed wait */
};

/* Under the intake lock. */
static size_t room_in(struct weft_worker *worker, size_t wanted)
{
    size_t limit = worker->scheduler->backlog;
    if (worker->pushed - worker->popped_seen + wanted > limit) {
        worker->popped_seen = WEFT_PEEK(worker->popped);
    }
    size_t waiting = worker->pushed - worker->popped_seen; /* a theft can take it past the limit */
    size_t room = waiting < limit ? limit - waiting : 0;
    return room < wanted ? room : wanted;
}

/* Under the intake lock. */
static void ask_for_room(struct weft_worker *worker)
{
    size_t slack = worker->scheduler->backlog / 8;
    size_t at = worker->popped_seen + 1 + (slack < MOST_SLACK ? slack : MOST_SLACK);
    __atomic_store_n(&worker->make_room_at, worker->wanting_room.first != NULL ? at : SIZE_MAX,
                     __ATOMIC_RELAXED);
}

struct weft_gate *weft_worker_admit(struct weft_worker *worker)
{
    if (__atomic_load_n(&worker->make_room_at, __ATOMIC_RELAXED) == SIZE_MAX) {
        return NULL;
    }
    struct weft_gate *admitted =
        weft_gate_line_take(&worker->wanting_room, room_in(worker, worker->scheduler->backlog));
    ask_for_room(worker);
    return admitted;
}

void weft_worker_make_room(struct weft_worker *worker)
{
    weft_key_t key = weft_port_lock(&worker->intake);
    struct weft_gate *admitted = weft_worker_admit(worker);
    weft_port_unlock(key);
    weft_gate_open_all(admitted);
}

/* Under the intake lock. */
static bool refuses_caller(const struct weft_worker *worker)
{
    return WEFT_UNLIKELY(worker->phase != WEFT_OPEN) &&
           (worker->phase == WEFT_ENDED || !weft_scheduler_has_caller(worker->scheduler));
}

/* Whether the caller can block, and the worker will get on without it. */
static bool can_wait_for(const struct weft_worker *worker)
{
    const weft_scheduler_t *scheduler = worker->scheduler;
    if (!WEFT_PEEK(scheduler->started) || (weft_vcpu_here() != NULL && !weft_in_fiber())) {
        return false;
    }
    return !scheduler->use_caller || worker->index != 0 || weft_scheduler_self() == scheduler ||
           !pthread_equal(scheduler->creator, pthread_self());
}

/* Queues what fits, up to a chunk. With -EAGAIN, for no room at all, it keeps the intake lock. A
 * task may run, and the scheduler be destroyed, as soon as that lock is released. */
WEFT_INLINE int offer(struct weft_worker *worker, struct submission *work, weft_key_t *key)
{
    *key = weft_port_lock(&worker->intake);
    if (refuses_caller(worker)) {
        weft_port_unlock(*key);
        return -ESHUTDOWN;
    }
    size_t room = room_in(worker, work->count < WEFT_CHUNK_TASKS ? work->count : WEFT_CHUNK_TASKS);
    if (WEFT_UNLIKELY(room == 0)) {
        return -EAGAIN;
    }
    struct weft_task_tail *tail = &worker->tails[work->kind][work->rank];
    struct weft_task_chunk *no_spare = NULL;
    size_t count = 0;
    while (count < room && weft_task_push(tail, work->tasks[count], &no_spare)) {
        count++;
    }
    WEFT_PUBLISH(worker->pushed, worker->pushed + count);
    work->tasks += count;
    work->count -= count;
    struct weft_vcpu *thief = work->kind == WEFT_LOOSE ? weft_steal_find_thief(worker) : NULL;
    weft_worker_announce(worker, work->rank, *key);
    if (thief != NULL) {
        weft_linux_rouse(thief);
    }
    return count == room ? 0 : -ENOMEM;
}

/* Releases the intake lock. */
static int wait_for_room(struct weft_worker *worker, struct submission *work, weft_key_t key)
{
    bool no_wait = work->deadline.private_ == 0;
    if (no_wait || weft_port_is_masked() || !can_wait_for(worker)) {
        weft_port_unlock(key);
        return no_wait ? -ETIMEDOUT : weft_port_is_masked() ? -EPERM : -EAGAIN;
    }
    struct weft_gate gate;
    weft_gate_init(&gate, WEFT_WAIT_BACKLOG);
    weft_gate_line_add(&worker->wanting_room, &gate);
    ask_for_room(worker);
    weft_port_unlock(key);
    if (work->uninterruptible) {
        weft_gate_wait(&gate);
        return 0;
    }
    int result =
        weft_gate_wait_in_line(&gate, &worker->wanting_room, &worker->intake, work->deadline);
    work->interrupted = result < 0;
    return result == WEFT_TIME_IS_UP ? -ETIMEDOUT : result;
}

/* Each in turn. A vCPU 0 that waits for stop is left out, and takes its share by stealing. */
static WEFT_NOINLINE struct weft_worker *next_worker(weft_scheduler_t *scheduler)
{
    static _Thread_local unsigned turn;
    unsigned first = scheduler->use_caller && scheduler->count > 1;
    return &scheduler->workers[first + turn++ % (scheduler->count - first)];
}

/* NULL for a bad scheduler or index. */
WEFT_INLINE struct weft_worker *choose(weft_scheduler_t *scheduler, int vcpu)
{
    if (scheduler == NULL || vcpu < WEFT_ANY_VCPU || vcpu >= (int)scheduler->count) {
        return NULL;
    }
    if (vcpu != WEFT_ANY_VCPU || scheduler->count == 1) {
        return &scheduler->workers[vcpu != WEFT_ANY_VCPU ? vcpu : 0];
    }
    struct weft_worker *here = weft_worker_here();
    return here != NULL && here->scheduler == scheduler ? here : next_worker(scheduler);
}

/* For what a first offer has left. Loose tasks try each other worker before they wait, but one that
 * is awaited keeps off a vCPU 0 that may run only after that wait. */
static WEFT_NOINLINE int insist(struct weft_worker *worker, struct submission *work)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    unsigned first = work->awaited && scheduler->use_caller;
    unsigned others = work->kind == WEFT_LOOSE ? scheduler->count - first : 0;
    int error = 0;
    while (error == 0 && work->count != 0) {
        weft_key_t key;
        error = offer(worker, work, &key);
        if (error == -EAGAIN && others != 0) {
            weft_port_unlock(key);
            unsigned next = worker->index + 1;
            worker = &scheduler->workers[next < scheduler->count ? next : first];
            others--;
            error = 0;
        } else if (error == -EAGAIN) {
            error = wait_for_room(worker, work, key);
        } else if (error != 0) {
            weft_worker_make_room(worker); /* this caller may have been woken for it */
        }
    }
    return error;
}

WEFT_INLINE int submit(struct weft_worker *worker, int vcpu, struct submission *work)
{
    /* One vCPU has no thieves, and one queue keeps all its tasks in order. */
    work->kind = vcpu == WEFT_ANY_VCPU && worker->scheduler->count > 1 ? WEFT_LOOSE : WEFT_PINNED;
    weft_key_t key;
    int error = offer(worker, work, &key);
    if (error == -EAGAIN) {
        weft_port_unlock(key);
    } else if (error != 0 || work->count == 0) {
        return error;
    }
    return insist(worker, work);
}

WEFT_INLINE int submit_uninterruptibly(struct weft_worker *worker, int vcpu, weft_task_t task,
                                       bool awaited)
{
    struct submission work = {.tasks = &task,
                              .count = 1,
                              .rank = DEFAULT_RANK,
                              .deadline = WEFT_FOREVER,
                              .uninterruptible = true,
                              .awaited = awaited};
    return submit(worker, vcpu, &work);
}

int weft_scheduler_submit(weft_scheduler_t *scheduler, weft_entry_t task, void *arg, int vcpu)
{
    struct weft_worker *worker = choose(scheduler, vcpu);
    if (worker == NULL || task == NULL) {
        return -EINVAL;
    }
    return submit_uninterruptibly(worker, vcpu, (weft_task_t){task, arg}, false);
}

int weft_scheduler_submit_batch(weft_scheduler_t *scheduler, const weft_task_t *tasks, size_t count,
                                int vcpu, weft_deadline_t deadline)
{
    struct weft_worker *worker = choose(scheduler, vcpu);
    if (worker == NULL || (tasks == NULL && count != 0) || count > INT_MAX) {
        return -EINVAL;
    }
    for (size_t i = 0; i < count; i++) {
        if (tasks[i].entry == NULL) {
            return -EINVAL;
        }
    }
    struct submission work = {
        .tasks = tasks, .count = count, .rank = DEFAULT_RANK, .deadline = deadline};
    int error = count != 0 ? submit(worker, vcpu, &work) : 0;
    if (work.count == count) {
        return error;
    }
    if (work.interrupted) {
        weft_interrupt_keep(error);
    }
    return (int)(count - work.count);
}

/* Sets `usable` to no more than a fiber with these options has for its argument. */
static int measure_stack(const weft_options_t *options, size_t *usable)
{
    size_t size = options->stack_size;
    if (options->stack != NULL) {
        *usable = size - WEFT_PORT_STACK_MINIMUM + WEFT_PORT_STACK_RESERVE;
        return options->pool != NULL || size < WEFT_PORT_STACK_MINIMUM ? -EINVAL : 0;
    }
    if (options->pool != NULL) {
        *usable = options->pool->slot_size_ - WEFT_PORT_STACK_OVERHEAD;
        return options->pool->count_ == 0 ? -ENOMEM : size > *usable ? -EINVAL : 0;
    }
    size = size != 0 ? size : DEFAULT_STACK;
    *usable = (size > SMALLEST_STACK ? size : SMALLEST_STACK) - WEFT_PORT_STACK_RESERVE;
    return size < LEAST_STACK ? -EINVAL : size > LARGEST_STACK ? -ENOMEM : 0;
}

int weft_task_check_options(const weft_options_t *options, const void *arg)
{
    size_t usable;
    int error = measure_stack(options, &usable);
    bool valid = options->priority >= WEFT_PRIORITY_MIN && options->priority <= WEFT_PRIORITY_MAX &&
                 (options->arg_size == 0 || (arg != NULL && options->arg_size <= usable));
    return error != 0 || valid ? error : -EINVAL;
}

static int write_order(struct weft_order **out, const weft_scheduler_t *scheduler, weft_task_t task,
                       weft_options_t options)
{
    options.joinable = false;
    options.name = options.name != NULL ? options.name : scheduler->task_options.name;
    if (options.stack == NULL && options.pool == NULL && options.stack_size == 0) {
        options.stack_size = scheduler->task_options.stack_size;
    }
    int error = weft_task_check_options(&options, task.arg);
    if (error != 0) {
        return error;
    }
    struct weft_order *order = weft_system_resize(NULL, sizeof *order + options.arg_size);
    if (order == NULL) {
        return -ENOMEM;
    }
    if (options.arg_size != 0) {
        task.arg = memcpy(order + 1, task.arg, options.arg_size);
    }
    order->task = task;
    order->options = options;
    order->call = NULL;
    *out = order;
    return 0;
}

int weft_scheduler_submit_with(weft_scheduler_t *scheduler, weft_entry_t task, void *arg, int vcpu,
                               const weft_options_t *options, weft_deadline_t deadline)
{
    struct weft_worker *worker = choose(scheduler, vcpu);
    if (worker == NULL || task == NULL) {
        return -EINVAL;
    }
    weft_task_t queued = {task, arg};
    struct submission work = {
        .tasks = &queued, .count = 1, .rank = DEFAULT_RANK, .deadline = deadline};
    struct weft_order *order = NULL;
    if (options != NULL) {
        int error = write_order(&order, scheduler, queued, *options);
        if (error != 0) {
            return error;
        }
        queued = (weft_task_t){NULL, order};
        work.rank = (unsigned)(options->priority - WEFT_PRIORITY_MIN);
    }
    int error = submit(worker, vcpu, &work);
    if (error != 0) {
        free(order);
    }
    return error;
}

int weft_scheduler_call(weft_scheduler_t *scheduler, weft_entry_t task, void *arg, int vcpu,
                        void **result)
{
    struct weft_worker *worker = choose(scheduler, vcpu);
    if (worker == NULL || task == NULL) {
        return -EINVAL;
    }
    if (weft_port_is_masked()) {
        return -EPERM;
    }
    if (!can_wait_for(worker)) {
        return WEFT_PEEK(scheduler->stopping) && weft_scheduler_self() != scheduler ? -ESHUTDOWN
                                                                                    : -EAGAIN;
    }
    struct weft_call call;
    weft_gate_init(&call.ended, WEFT_WAIT_SCHEDULER);
    struct weft_order order = {{task, arg}, scheduler->task_options, &call};
    int error = submit_uninterruptibly(worker, vcpu, (weft_task_t){NULL, &order}, true);
    if (error == 0) {
        weft_gate_wait(&call.ended);
        if (result != NULL) {
            *result = call.result;
        }
    }
    return error;
}

int weft_scheduler_adopt(weft_scheduler_t *scheduler, weft_fiber_t fiber, int vcpu)
{
    struct weft_worker *worker = choose(scheduler, vcpu);
    if (worker == NULL) {
        return -EINVAL;
    }
    weft_key_t key = weft_port_lock(&worker->intake);
    bool refused = refuses_caller(worker);
    weft_vcpu_t to = worker->vcpu;
    weft_port_unlock(key);
    if (refused) {
        return -ESHUTDOWN;
    }
    return to.private_ != NULL && WEFT_PEEK(scheduler->started) ? weft_migrate(fiber, to) : -EAGAIN;
}

size_t weft_scheduler_backlog(const weft_scheduler_t *scheduler)
{
    size_t sum = 0;
    for (unsigned i = 0; i < scheduler->count; i++) {
        size_t popped = WEFT_PEEK(scheduler->workers[i].popped);
        size_t pushed = WEFT_PEEK(scheduler->workers[i].pushed);
        sum += pushed > popped ? pushed - popped : 0; /* a pop can overtake the count of a push */
    }
    return sum;
}

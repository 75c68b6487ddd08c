/* The ways into a scheduler, and back-pressure. */
#include "worker.h"

#include <limits.h>
#include <string.h>

struct submission {
    const weft_task_t *tasks; /* those that are not yet accepted */
    size_t count;
    unsigned kind;
    unsigned level;
    const weft_options_t *options; /* NULL: the scheduler's own */
    weft_deadline_t deadline;
    bool uninterruptible;
    bool awaited;     /* the caller goes on to wait for the task */
    bool interrupted; /* the error is that of a failed wait */
};

/* Under the push lock. Tasks that wait for a stack take room only from those that need the same. */
WEFT_INLINE size_t room_in(struct weft_worker *worker, uintptr_t source, size_t wanted)
{
    size_t limit = worker->scheduler->backlog;
    size_t deferred = weft_deferred_count(worker, source);
    if (worker->pushed - worker->popped_seen + deferred + wanted > limit) {
        worker->popped_seen = WEFT_PEEK(worker->popped);
    }
    size_t used = worker->pushed - worker->popped_seen + deferred; /* a theft can pass the limit */
    size_t room = used < limit ? limit - used : 0;
    return room < wanted ? room : wanted;
}

/* Under the push lock. */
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

WEFT_INLINE uintptr_t source_of(const struct weft_worker *worker, const struct submission *work)
{
    return work->options != NULL ? weft_stack_source(work->options)
                                 : worker->scheduler->task_options.stack_size;
}

/* Queues what fits, up to a chunk. -EAGAIN means no room at all. A task may run, and the
 * scheduler be destroyed, as soon as the push lock is released. */
WEFT_INLINE int offer(struct weft_worker *worker, struct submission *work)
{
    weft_key_t key = weft_port_lock(&worker->push_lock);
    if (refuses_caller(worker)) {
        weft_port_unlock(key);
        return -ESHUTDOWN;
    }
    size_t room = room_in(worker, source_of(worker, work),
                          work->count < WEFT_CHUNK_TASKS ? work->count : WEFT_CHUNK_TASKS);
    if (WEFT_UNLIKELY(room == 0)) {
        weft_port_unlock(key);
        return -EAGAIN;
    }
    struct weft_task_tail *tail = &worker->tails[work->kind][work->level];
    struct weft_task_chunk *no_spare = NULL;
    size_t count = 0;
    while (count < room && weft_task_push(tail, work->tasks[count], &no_spare)) {
        count++;
    }
    WEFT_PUBLISH(worker->pushed, worker->pushed + count);
    work->tasks += count;
    work->count -= count;
    if (work->kind == WEFT_UNPINNED && worker == weft_worker_here()) {
        worker->submitted[work->level] += count;
    }
    struct weft_vcpu *thief = work->kind == WEFT_UNPINNED ? weft_steal_find_thief(worker) : NULL;
    weft_worker_announce(worker, work->level, key);
    if (thief != NULL) {
        weft_idle_interrupt(thief);
    }
    return count == room ? 0 : -ENOMEM;
}

static int wait_for_room(struct weft_worker *worker, struct submission *work,
                         struct weft_room_request *request, bool was_stopping)
{
    bool no_wait = work->deadline.private_ == 0;
    if (no_wait || weft_port_is_masked() || !can_wait_for(worker)) {
        return no_wait ? -ETIMEDOUT : weft_port_is_masked() ? -EPERM : -EAGAIN;
    }
    int result = weft_room_await(worker->scheduler, request, was_stopping,
                                 work->uninterruptible ? NULL : &work->deadline);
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

/* For what a first offer has left. Unpinned tasks try each other worker before they wait, but one
 * that is awaited keeps off a vCPU 0 that may run only after that wait. */
static WEFT_NOINLINE int submit_the_rest(struct weft_worker *chosen, struct submission *work)
{
    weft_scheduler_t *scheduler = chosen->scheduler;
    struct weft_room_request request = {
        .source = source_of(chosen, work), .first = chosen->index, .end = chosen->index + 1};
    if (work->kind == WEFT_UNPINNED) {
        request.first =
            work->awaited && scheduler->use_caller && weft_worker_here() != scheduler->workers;
        request.end = scheduler->count;
    }
    struct weft_worker *worker = chosen;
    unsigned untried = request.end - request.first;
    bool was_stopping = WEFT_PEEK(scheduler->stopping);
    while (work->count != 0) {
        int error = offer(worker, work);
        request.has_paused = request.has_paused && error != 0;
        if (error == -EAGAIN && --untried != 0) {
            worker =
                worker->index + 1 < request.end ? worker + 1 : &scheduler->workers[request.first];
        } else if (error == -EAGAIN) {
            error = wait_for_room(chosen, work, &request, was_stopping);
            if (error != 0) {
                return error;
            }
            worker = request.found != NULL ? request.found : chosen;
            untried = request.end - request.first;
            was_stopping = WEFT_PEEK(scheduler->stopping);
        } else if (error != 0) {
            weft_room_announce(worker); /* this caller may have been woken for it */
            return error;
        }
    }
    return 0;
}

WEFT_INLINE int submit(struct weft_worker *worker, int vcpu, struct submission *work)
{
    /* One vCPU has no thieves, and one queue keeps all its tasks in order. */
    work->kind =
        vcpu == WEFT_ANY_VCPU && worker->scheduler->count > 1 ? WEFT_UNPINNED : WEFT_PINNED;
    int error = offer(worker, work);
    return error == -EAGAIN || (error == 0 && work->count != 0) ? submit_the_rest(worker, work)
                                                                : error;
}

WEFT_INLINE int submit_uninterruptibly(struct weft_worker *worker, int vcpu, weft_task_t task,
                                       bool awaited)
{
    struct submission work = {.tasks = &task,
                              .count = 1,
                              .level = weft_level_of(0),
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
        .tasks = tasks, .count = count, .level = weft_level_of(0), .deadline = deadline};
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
        *usable = options->pool->usable_;
        return options->pool->count_ == 0 ? -ENOMEM : size > *usable ? -EINVAL : 0;
    }
    size = size != 0 ? size : WEFT_DEFAULT_STACK;
    *usable = (size > WEFT_SMALLEST_STACK ? size : WEFT_SMALLEST_STACK) - WEFT_PORT_STACK_RESERVE;
    return size < WEFT_LEAST_STACK ? -EINVAL : size > WEFT_LARGEST_STACK ? -ENOMEM : 0;
}

int weft_task_check_options(const weft_options_t *options, const void *arg)
{
    size_t usable;
    int error = measure_stack(options, &usable);
    bool valid = weft_use_priority_of_(options) == 0 &&
                 (options->arg_size == 0 || (arg != NULL && options->arg_size <= usable));
    return error != 0 || valid ? error : -EINVAL;
}

static int make_full_task(struct weft_full_task **out, const weft_scheduler_t *scheduler,
                          weft_task_t task, weft_options_t options)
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
    struct weft_full_task *full = weft_system_resize(NULL, sizeof *full + options.arg_size);
    if (full == NULL) {
        return -ENOMEM;
    }
    if (options.arg_size != 0) {
        task.arg = memcpy(full + 1, task.arg, options.arg_size);
    }
    full->task = task;
    full->options = options;
    full->call = NULL;
    *out = full;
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
        .tasks = &queued, .count = 1, .level = weft_level_of(0), .deadline = deadline};
    struct weft_full_task *full = NULL;
    if (options != NULL) {
        int error = make_full_task(&full, scheduler, queued, *options);
        if (error != 0) {
            return error;
        }
        queued = (weft_task_t){NULL, full};
        work.level = weft_level_of(options->priority);
        work.options = &full->options;
    }
    int error = submit(worker, vcpu, &work);
    if (error != 0) {
        free(full);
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
    struct weft_full_task full = {
        .task = {task, arg}, .options = scheduler->task_options, .call = &call};
    int error = submit_uninterruptibly(worker, vcpu, (weft_task_t){NULL, &full}, true);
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
    weft_key_t key = weft_port_lock(&worker->push_lock);
    bool refused = refuses_caller(worker);
    weft_vcpu_t to = worker->vcpu;
    weft_port_unlock(key);
    if (refused) {
        return -ESHUTDOWN;
    }
    return to.private_ != NULL && WEFT_PEEK(scheduler->started) ? weft_migrate(fiber, to) : -EAGAIN;
}

/* The life of a scheduler: create, start, stop and destroy.
 *
 * Nothing is counted centrally while it runs. Once it is stopping, an idle worker with only its own
 * fibers left is quiescent, and needs the mutex to go on. So with the mutex held and every worker
 * quiescent, nothing moves, and the counts can be added up. */
#include "worker.h"

#include "../../../kernel/core/sleep_queue.h"
#include "cores.h"

#include <stdio.h>
#include <string.h>
#include <weft/panic.h>

#define THREAD_NAME_BYTES 16

static void init_worker(weft_scheduler_t *scheduler, unsigned index)
{
    struct weft_worker *worker = &scheduler->workers[index];
    worker->scheduler = scheduler;
    worker->index = index;
    for (unsigned who = 0; who <= WEFT_KEEPER; who++) {
        weft_waitq_init(&worker->parked[who], WEFT_WAIT_TASKS);
    }
}

int weft_scheduler_create(weft_scheduler_t **out, const weft_scheduler_options_t *options)
{
    static const weft_scheduler_options_t defaults;
    options = options != NULL ? options : &defaults;
    weft_options_t task_options = {.name = "task", .stack_size = options->stack_size};
    if (out == NULL || options->vcpus > WEFT_MAX_VCPUS ||
        weft_task_check_options(&task_options, NULL) != 0) {
        return -EINVAL;
    }
    unsigned count = options->vcpus != 0 ? options->vcpus : weft_cores_available();
    count = count < WEFT_MAX_VCPUS ? count : WEFT_MAX_VCPUS;
    const char *name = options->name != NULL ? options->name : "weft";
    size_t name_size = strlen(name) + 1;
    weft_scheduler_t *scheduler =
        weft_system_allocate_lines(sizeof *scheduler + count * sizeof(struct weft_worker) +
                                   WEFT_ROUND_UP(name_size, WEFT_CACHE_LINE));
    if (scheduler == NULL) {
        return -ENOMEM;
    }
    size_t backlog = options->backlog != 0 ? options->backlog : WEFT_DEFAULT_BACKLOG;
    scheduler->name = memcpy(&scheduler->workers[count], name, name_size);
    scheduler->count = count;
    scheduler->use_caller = options->use_caller;
    scheduler->creator = pthread_self();
    scheduler->backlog = backlog < SIZE_MAX / 4 ? backlog : SIZE_MAX / 4;
    scheduler->task_options = task_options;
    scheduler->running = count;
    scheduler->cancel_at = UINT64_MAX;
    pthread_mutex_init(&scheduler->mutex, NULL);
    sem_init(&scheduler->reported, 0, 0);
    sem_init(&scheduler->decided, 0, 0);
    for (unsigned i = 0; i < count; i++) {
        init_worker(scheduler, i);
    }
    *out = scheduler;
    return 0;
}

static void set_vcpu(struct weft_worker *worker, weft_vcpu_t vcpu)
{
    weft_key_t key = weft_port_lock(&worker->push_lock);
    worker->vcpu = vcpu;
    weft_port_unlock(key);
}

static bool has_thread(const struct weft_worker *worker)
{
    return !worker->scheduler->use_caller || worker->index != 0;
}

static void take(sem_t *sem)
{
    while (WEFT_SYS(sem_wait(sem)) != 0) {
    }
}

static void *keep(void *arg)
{
    struct weft_worker *worker = arg;
    weft_scheduler_t *scheduler = worker->scheduler;
    set_vcpu(worker, weft_vcpu_of(weft_self()));
    pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);
    WEFT_PUBLISH(worker->sleepers, &weft_linux_self()->sleepers);
    if (has_thread(worker)) {
        sem_post(&scheduler->reported);
        take(&scheduler->decided);
    }
    if (!WEFT_PEEK(scheduler->started)) {
        set_vcpu(worker, (weft_vcpu_t){NULL, 0});
        return NULL;
    }
    /* The push lock has ordered things: a canceller has seen the vCPU, or this sees its flag. */
    if (WEFT_PEEK(scheduler->cancelled)) {
        weft_vcpu_shut_down(worker->vcpu);
    }
    weft_worker_keep(worker);
    return NULL;
}

static int run_worker(struct weft_worker *worker)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    weft_options_t options = {.name = "keeper", .priority = weft_priority_at(WEFT_PRIORITIES - 1)};
    int error = weft_run(keep, worker, &options);
    if (error != 0 || !WEFT_PEEK(scheduler->started)) {
        return error;
    }
    weft_key_t key = weft_port_lock(&scheduler->line_lock);
    size_t woken = --scheduler->running == 0 ? SIZE_MAX : 0;
    struct weft_gate *stoppers = weft_gate_line_take(&scheduler->stoppers, woken);
    weft_port_unlock(key);
    weft_gate_open_all(stoppers);
    return 0;
}

/* Linux keeps 15 bytes, so a long name gives way to the index. */
static void name_thread(const struct weft_worker *worker)
{
    char suffix[THREAD_NAME_BYTES];
    char name[THREAD_NAME_BYTES];
    size_t suffix_size = (size_t)snprintf(suffix, sizeof suffix, "-%u", worker->index) + 1;
    size_t length = strnlen(worker->scheduler->name, sizeof name - suffix_size);
    memcpy(name, worker->scheduler->name, length);
    memcpy(name + length, suffix, suffix_size);
    weft_system_name_thread(name);
}

static void *run_thread(void *arg)
{
    struct weft_worker *worker = arg;
    name_thread(worker);
    int error = run_worker(worker);
    if (error != 0) {
        worker->start_error = error;
        sem_post(&worker->scheduler->reported);
    }
    return NULL;
}

static int start_thread(struct weft_worker *worker)
{
    worker->start_error = 0;
    int error = weft_system_start_thread(&worker->thread, run_thread, worker);
    if (error != 0) {
        return error;
    }
    take(&worker->scheduler->reported);
    if (worker->start_error != 0) {
        WEFT_SYS(pthread_join(worker->thread, NULL));
    }
    return worker->start_error;
}

static void join_threads(const weft_scheduler_t *scheduler, unsigned end)
{
    for (unsigned i = scheduler->use_caller; i < end; i++) {
        WEFT_SYS(pthread_join(scheduler->workers[i].thread, NULL));
    }
}

/* Under the mutex. No task runs until every thread has its vCPU. */
static int start(weft_scheduler_t *scheduler)
{
    int error = 0;
    unsigned end = scheduler->use_caller;
    while (end < scheduler->count && (error = start_thread(&scheduler->workers[end])) == 0) {
        end++;
    }
    WEFT_PUBLISH(scheduler->started, error == 0);
    for (unsigned i = scheduler->use_caller; i < end; i++) {
        sem_post(&scheduler->decided);
    }
    if (error != 0) {
        join_threads(scheduler, end);
    }
    return error;
}

int weft_scheduler_start(weft_scheduler_t *scheduler)
{
    if (scheduler == NULL) {
        return -EINVAL;
    }
    pthread_mutex_lock(&scheduler->mutex);
    int error = scheduler->stopping  ? -ESHUTDOWN
                : scheduler->started ? -EALREADY
                                     : start(scheduler);
    pthread_mutex_unlock(&scheduler->mutex);
    return error;
}

static bool has_only_own_fibers(const struct weft_worker *worker)
{
    return weft_vcpu_fiber_count(worker->vcpu.private_) == worker->own_fibers;
}

static void set_phase(struct weft_worker *worker, enum weft_worker_phase phase)
{
    weft_key_t key = weft_port_lock(&worker->push_lock);
    worker->phase = (uint8_t)phase;
    weft_port_unlock(key);
    for (unsigned who = 0; who <= WEFT_KEEPER && phase == WEFT_ENDED; who++) {
        weft_waitq_wake_all(&worker->parked[who], weft_port_lock(&worker->push_lock), 0);
    }
}

/* Under the mutex. A quiescent worker may have been given a task or a fiber, and not yet know. */
static void end_if_done(weft_scheduler_t *scheduler)
{
    if (scheduler->quiescent != scheduler->count) {
        return;
    }
    ptrdiff_t unfinished = -scheduler->ended_elsewhere;
    for (unsigned i = 0; i < scheduler->count; i++) {
        if (!has_only_own_fibers(&scheduler->workers[i])) {
            return;
        }
        unfinished += scheduler->workers[i].unfinished;
    }
    if (unfinished == 0 && weft_scheduler_backlog(scheduler) == 0) {
        for (unsigned i = 0; i < scheduler->count; i++) {
            set_phase(&scheduler->workers[i], WEFT_ENDED);
        }
    }
}

void weft_scheduler_quiesce(struct weft_worker *worker)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    if (weft_sleepq_is_empty(weft_port_vcpu()) && has_only_own_fibers(worker)) {
        pthread_mutex_lock(&scheduler->mutex);
        worker->quiescent = true;
        scheduler->quiescent++;
        end_if_done(scheduler);
        pthread_mutex_unlock(&scheduler->mutex);
    }
}

void weft_scheduler_resume(struct weft_worker *worker)
{
    pthread_mutex_lock(&worker->scheduler->mutex);
    worker->quiescent = false;
    worker->scheduler->quiescent--;
    pthread_mutex_unlock(&worker->scheduler->mutex);
}

void weft_scheduler_end_elsewhere(weft_scheduler_t *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->ended_elsewhere++;
    end_if_done(scheduler);
    pthread_mutex_unlock(&scheduler->mutex);
}

/* Under the mutex. */
static void begin_to_stop(weft_scheduler_t *scheduler)
{
    for (unsigned i = 0; i < scheduler->count; i++) {
        set_phase(&scheduler->workers[i], WEFT_INSIDERS_ONLY);
    }
    WEFT_PUBLISH(scheduler->stopping, true);
    weft_key_t key = weft_port_lock(&scheduler->line_lock);
    struct weft_gate *submitters = weft_gate_line_take(&scheduler->wanting_room, SIZE_MAX);
    weft_port_unlock(key);
    weft_gate_open_all(submitters);
    for (unsigned i = scheduler->use_caller; i < scheduler->count; i++) {
        weft_linux_rouse(weft_worker_vcpu(&scheduler->workers[i]).private_);
    }
}

/* With no deadline it cannot be interrupted. Returns as weft_gate_wait_in_line. */
static int wait_for_workers(weft_scheduler_t *scheduler, const weft_deadline_t *deadline)
{
    struct weft_gate gate;
    weft_gate_init(&gate, WEFT_WAIT_SCHEDULER);
    weft_key_t key = weft_port_lock(&scheduler->line_lock);
    bool ended = scheduler->running == 0;
    if (ended || (deadline != NULL && deadline->private_ == 0)) {
        weft_port_unlock(key);
        return ended ? 0 : WEFT_TIME_IS_UP;
    }
    weft_gate_line_add(&scheduler->stoppers, &gate);
    weft_port_unlock(key);
    if (deadline != NULL) {
        return weft_gate_wait_in_line(&gate, &scheduler->stoppers, &scheduler->line_lock,
                                      *deadline);
    }
    weft_gate_wait(&gate);
    return 0;
}

static void join_once(weft_scheduler_t *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    if (!scheduler->joined) {
        join_threads(scheduler, scheduler->count);
        WEFT_PUBLISH(scheduler->joined, true);
    }
    pthread_mutex_unlock(&scheduler->mutex);
}

static int check_stopper(const weft_scheduler_t *scheduler)
{
    if (scheduler == NULL) {
        return -EINVAL;
    }
    if (weft_scheduler_has_caller(scheduler)) {
        return -EDEADLK;
    }
    if (weft_port_is_masked()) {
        return -EPERM;
    }
    bool on_vcpu = weft_vcpu_here() != NULL;
    if (scheduler->use_caller) {
        return !pthread_equal(scheduler->creator, pthread_self()) ? -EPERM : on_vcpu ? -EBUSY : 0;
    }
    return on_vcpu && !weft_in_fiber() ? -EPERM : 0;
}

/* The creator's share of a stop. Its vCPU cancels the scheduler at the deadline. */
static int run_as_vcpu_0(weft_scheduler_t *scheduler, uint64_t deadline)
{
    scheduler->cancel_at = deadline;
    int error = run_worker(&scheduler->workers[0]);
    return error == 0 && scheduler->cancel_at != deadline ? -ETIMEDOUT : error;
}

static int stop(weft_scheduler_t *scheduler, const weft_deadline_t *deadline)
{
    int error = check_stopper(scheduler);
    if (error != 0) {
        return error;
    }
    pthread_mutex_lock(&scheduler->mutex);
    error = scheduler->started ? 0 : start(scheduler);
    if (error == 0 && !scheduler->stopping) {
        begin_to_stop(scheduler);
    }
    bool has_share = scheduler->use_caller && !scheduler->joined;
    pthread_mutex_unlock(&scheduler->mutex);
    if (error == 0 && has_share) {
        error = run_as_vcpu_0(scheduler, deadline != NULL ? deadline->private_ : UINT64_MAX);
        deadline = NULL; /* every task has ended */
    }
    if (error != 0 && error != -ETIMEDOUT) {
        return error;
    }
    int result = wait_for_workers(scheduler, deadline);
    if (result == 0) {
        join_once(scheduler);
    } else if (result == WEFT_TIME_IS_UP) {
        weft_scheduler_cancel(scheduler);
    }
    return result == WEFT_TIME_IS_UP ? -ETIMEDOUT : result != 0 ? result : error;
}

int weft_scheduler_stop(weft_scheduler_t *scheduler)
{
    return stop(scheduler, NULL);
}

int weft_scheduler_drain(weft_scheduler_t *scheduler, weft_deadline_t deadline)
{
    return stop(scheduler, &deadline);
}

int weft_scheduler_cancel(weft_scheduler_t *scheduler)
{
    if (scheduler == NULL) {
        return -EINVAL;
    }
    pthread_mutex_lock(&scheduler->mutex);
    WEFT_PUBLISH(scheduler->cancelled, true);
    for (unsigned i = 0; i < scheduler->count; i++) {
        weft_vcpu_shut_down(weft_worker_vcpu(&scheduler->workers[i]));
    }
    pthread_mutex_unlock(&scheduler->mutex);
    return 0;
}

int weft_scheduler_shutdown(weft_scheduler_t *scheduler)
{
    int error = check_stopper(scheduler);
    error = error != 0 ? error : weft_scheduler_cancel(scheduler);
    return error != 0 ? error : weft_scheduler_stop(scheduler);
}

static void free_queue(struct weft_task_head *head, const struct weft_task_tail *tail)
{
    while (weft_task_available(head, tail) != 0) {
        weft_task_t task = weft_task_pop(head, tail);
        if (task.entry == NULL) {
            free(task.arg);
        }
    }
    free(head->chunk);
}

/* Threads that run cannot end without vCPU 0, so destroy waits for what that needs. */
static void stop_for_good(weft_scheduler_t *scheduler)
{
    if (check_stopper(scheduler) != 0) {
        weft_panic("a scheduler is destroyed where it cannot be stopped");
    }
    while (weft_scheduler_stop(scheduler) != 0 && scheduler->started && scheduler->count > 1) {
        WEFT_SYS(nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL));
    }
}

void weft_scheduler_destroy(weft_scheduler_t *scheduler)
{
    if (scheduler == NULL) {
        return;
    }
    if (!WEFT_PEEK(scheduler->joined) &&
        (WEFT_PEEK(scheduler->started) || weft_scheduler_backlog(scheduler) != 0)) {
        stop_for_good(scheduler);
    }
    for (unsigned i = 0; i < scheduler->count; i++) {
        struct weft_worker *worker = &scheduler->workers[i];
        for (unsigned level = 0; level < WEFT_PRIORITIES; level++) {
            free_queue(&worker->heads[WEFT_PINNED][level], &worker->tails[WEFT_PINNED][level]);
            free_queue(&worker->heads[WEFT_UNPINNED][level], &worker->tails[WEFT_UNPINNED][level]);
        }
        free(worker->spare);
    }
    sem_destroy(&scheduler->reported);
    sem_destroy(&scheduler->decided);
    pthread_mutex_destroy(&scheduler->mutex);
    free(scheduler);
}

unsigned weft_scheduler_vcpu_count(const weft_scheduler_t *scheduler)
{
    return scheduler->count;
}

const char *weft_scheduler_name(const weft_scheduler_t *scheduler)
{
    return scheduler->name;
}

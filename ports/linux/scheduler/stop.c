/* Stopping and cancelling a scheduler.
 *
 * Nothing is counted centrally while it runs. Once it is stopping, an idle worker with only its own
 * fibers left is quiescent, and needs the mutex to go on. So with the mutex held and every worker
 * quiescent, nothing moves, and the counts can be added up. */
#include "../../../kernel/core/sleep_queue.h"
#include "worker.h"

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
        weft_idle_interrupt(weft_worker_vcpu(&scheduler->workers[i]).private_);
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
        weft_scheduler_join_threads(scheduler, scheduler->count);
        WEFT_PUBLISH(scheduler->joined, true);
    }
    pthread_mutex_unlock(&scheduler->mutex);
}

int weft_scheduler_check_stopper(const weft_scheduler_t *scheduler)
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
    int error = weft_worker_run(&scheduler->workers[0]);
    return error == 0 && scheduler->cancel_at != deadline ? -ETIMEDOUT : error;
}

static int stop(weft_scheduler_t *scheduler, const weft_deadline_t *deadline)
{
    int error = weft_scheduler_check_stopper(scheduler);
    if (error != 0) {
        return error;
    }
    pthread_mutex_lock(&scheduler->mutex);
    error = scheduler->started ? 0 : weft_scheduler_start_threads(scheduler);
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
    int error = weft_scheduler_check_stopper(scheduler);
    error = error != 0 ? error : weft_scheduler_cancel(scheduler);
    return error != 0 ? error : weft_scheduler_stop(scheduler);
}

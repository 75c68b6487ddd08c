/* Starting a scheduler's threads: all of them, or none. */
#include "worker.h"

#include <stdio.h>
#include <string.h>

#define THREAD_NAME_BYTES 16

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

static void await_post(sem_t *sem)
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
        await_post(&scheduler->decided);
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

int weft_worker_run(struct weft_worker *worker)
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
    int error = weft_worker_run(worker);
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
    await_post(&worker->scheduler->reported);
    if (worker->start_error != 0) {
        WEFT_SYS(pthread_join(worker->thread, NULL));
    }
    return worker->start_error;
}

void weft_scheduler_join_threads(const weft_scheduler_t *scheduler, unsigned end)
{
    for (unsigned i = scheduler->use_caller; i < end; i++) {
        WEFT_SYS(pthread_join(scheduler->workers[i].thread, NULL));
    }
}

int weft_scheduler_start_threads(weft_scheduler_t *scheduler)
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
        weft_scheduler_join_threads(scheduler, end);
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
                                     : weft_scheduler_start_threads(scheduler);
    pthread_mutex_unlock(&scheduler->mutex);
    return error;
}

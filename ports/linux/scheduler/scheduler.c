/* Making and destroying a scheduler, and what can be asked of one. */
#include "cores.h"
#include "worker.h"

#include <string.h>
#include <weft/panic.h>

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
    if (weft_scheduler_check_stopper(scheduler) != 0) {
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

size_t weft_scheduler_backlog(const weft_scheduler_t *scheduler)
{
    size_t sum = WEFT_PEEK(scheduler->deferred.count);
    for (unsigned i = 0; i < scheduler->count; i++) {
        sum += weft_worker_queued(&scheduler->workers[i]);
    }
    return sum;
}

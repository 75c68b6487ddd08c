/* Plain threads for blocking calls. A fiber first gets one of its pool's places, and then a thread.
 * All pools share the idle threads. A thread is idle again before its place is free, so there are
 * never more threads than places. */
#include "offload.h"
#include "../host/unload.h"
#include "gate.h"
#include "system.h"

#define IDLE_US 1000000U

struct awaited_job {
    struct weft_job job;
    struct weft_gate done;
};

struct idle_thread {
    struct weft_gate gate;
    struct weft_job *job;
};

weft_offload_pool_t weft_offload_pools[WEFT_BUILT_IN_POOLS] = {
    [WEFT_POOL_DEFAULT] = WEFT_OFFLOAD_POOL_INIT(WEFT_DEFAULT_OFFLOAD_THREADS),
    [WEFT_POOL_FILES] = WEFT_OFFLOAD_POOL_INIT(WEFT_DEFAULT_OFFLOAD_THREADS),
    [WEFT_POOL_LOOKUPS] = WEFT_OFFLOAD_POOL_INIT(WEFT_DEFAULT_OFFLOAD_THREADS)};

static struct idle_threads {
    weft_lock_t lock;
    struct weft_gate_line line;
} idle;

/* Releases the lock. */
static void hand_out_places(weft_offload_pool_t *pool, weft_key_t key)
{
    while (pool->taken_ < pool->places_ && pool->queue_.first != NULL) {
        pool->taken_ += weft_waitq_wake_first(&pool->queue_) != NULL;
    }
    weft_waitq_unlock(&pool->queue_, key);
}

static int take_place(weft_offload_pool_t *pool, weft_deadline_t deadline)
{
    weft_key_t key = weft_port_lock(&pool->queue_.lock);
    if (pool->taken_ >= pool->places_ && pool->places_ != 0) {
        pool->queue_.kind = WEFT_WAIT_OFFLOAD;
        return weft_wait_until(&pool->queue_, key, deadline, NULL);
    }
    bool is_set_up = pool->places_ != 0;
    pool->taken_ += is_set_up;
    weft_port_unlock(key);
    return is_set_up ? 0 : -EINVAL;
}

static void free_place(weft_offload_pool_t *pool)
{
    weft_key_t key = weft_port_lock(&pool->queue_.lock);
    pool->taken_--;
    hand_out_places(pool, key);
}

static void *serve(void *first_job)
{
    pthread_detach(pthread_self());
    weft_system_name_thread("weft-offload");
    struct idle_thread self = {.job = first_job};
    weft_unload_allow_at_thread_exit(self.job->object);
    weft_gate_init(&self.gate, WEFT_WAIT_OFFLOAD);
    do {
        struct weft_job *job = self.job;
        sigset_t while_idle;
        pthread_sigmask(SIG_SETMASK, &job->blocked, &while_idle);
        job->result = job->call(job->arg);
        pthread_sigmask(SIG_SETMASK, &while_idle, NULL);
        weft_key_t key = weft_port_lock(&idle.lock);
        weft_gate_line_add(&idle.line, &self.gate);
        weft_port_unlock(key);
        free_place(job->pool);
        job->finish(job);
    } while (weft_gate_wait_in_line(&self.gate, &idle.line, &idle.lock, weft_after(IDLE_US)) == 0);
    return NULL;
}

/* The thread that was busy last goes first, so that a surplus can end. */
static int assign(struct weft_job *job)
{
    weft_key_t key = weft_port_lock(&idle.lock);
    struct weft_gate *gate = idle.line.last;
    if (gate != NULL) {
        weft_gate_line_remove(&idle.line, gate);
        WEFT_CONTAINER(gate, struct idle_thread, gate)->job = job;
        weft_port_unlock(key);
        weft_gate_open(gate);
        return 0;
    }
    weft_port_unlock(key);
    pthread_t thread;
    job->object = weft_unload_prevent();
    int error = weft_system_start_background(&thread, serve, job);
    if (error != 0) {
        weft_unload_allow(job->object);
        free_place(job->pool);
    }
    return error;
}

int weft_job_start(struct weft_job *job, weft_offload_pool_t *pool, weft_deadline_t deadline)
{
    job->pool = pool;
    pthread_sigmask(SIG_BLOCK, NULL, &job->blocked);
    int error = take_place(pool, deadline);
    return error != 0 ? error : assign(job);
}

static void wake_caller(struct weft_job *job)
{
    weft_gate_open(&WEFT_CONTAINER(job, struct awaited_job, job)->done);
}

int weft_offload_to(weft_offload_pool_t *pool, weft_entry_t call, void *arg, void **result,
                    weft_deadline_t deadline)
{
    if (!weft_can_switch()) {
        return -EPERM;
    }
    if (pool == NULL || call == NULL) {
        return -EINVAL;
    }
    struct awaited_job awaited = {.job = {.call = call, .arg = arg, .finish = wake_caller}};
    weft_gate_init(&awaited.done, WEFT_WAIT_OFFLOAD);
    int error = weft_job_start(&awaited.job, pool, deadline);
    if (error == 0) {
        weft_gate_wait(&awaited.done);
        if (result != NULL) {
            *result = awaited.job.result;
        }
    }
    return error;
}

int weft_offload(weft_entry_t call, void *arg, void **result, weft_deadline_t deadline)
{
    return weft_offload_to(&weft_offload_pools[WEFT_POOL_DEFAULT], call, arg, result, deadline);
}

int weft_offload_pool_init(weft_offload_pool_t *pool, unsigned threads)
{
    if (pool == NULL || threads == 0) {
        return -EINVAL;
    }
    *pool = (weft_offload_pool_t){.places_ = threads};
    return 0;
}

int weft_offload_pool_set_threads(weft_offload_pool_t *pool, unsigned threads)
{
    if (pool == NULL || threads == 0) {
        return -EINVAL;
    }
    weft_key_t key = weft_port_lock(&pool->queue_.lock);
    pool->places_ = threads;
    hand_out_places(pool, key);
    return 0;
}

int weft_offload_set_threads(unsigned threads)
{
    return weft_offload_pool_set_threads(&weft_offload_pools[WEFT_POOL_DEFAULT], threads);
}

static void empty_in_child(void)
{
    idle = (struct idle_threads){0};
    for (unsigned i = 0; i < WEFT_BUILT_IN_POOLS; i++) {
        weft_offload_pool_init(&weft_offload_pools[i], weft_offload_pools[i].places_);
    }
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, empty_in_child);
}

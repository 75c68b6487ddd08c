/* The pool of plain threads for blocking calls. A fiber first gets one of a limited number of
 * places, and then a thread. A thread is idle again before its place is free, so there are never
 * more threads than places. */
#include "../host/unload.h"
#include "gate.h"
#include "system.h"

#include <signal.h>
#include <weft/offload.h>

#define IDLE_US 1000000U

struct job {
    weft_entry_t call;
    void *arg;
    void *result;
    sigset_t blocked; /* in the caller's thread; a program that the call starts inherits it */
    void *object;     /* for a new thread: the handle that keeps its code loaded */
    struct weft_gate done;
};

struct idle_thread {
    struct weft_gate gate;
    struct job *job;
};

static struct pool {
    struct weft_waitq queue; /* fibers that want a place; its lock guards the rest */
    unsigned places;
    unsigned taken;
    struct weft_gate_line idle;
} pool = {.queue.kind = WEFT_WAIT_OFFLOAD, .places = WEFT_DEFAULT_OFFLOAD_THREADS};

/* Releases the lock. */
static void hand_out_places(weft_key_t key)
{
    while (pool.taken < pool.places && pool.queue.first != NULL) {
        pool.taken += weft_waitq_wake_first(&pool.queue) != NULL;
    }
    weft_waitq_unlock(&pool.queue, key);
}

static void *serve(void *first_job)
{
    pthread_detach(pthread_self());
    weft_system_name_thread("weft-offload");
    struct idle_thread self = {.job = first_job};
    weft_unload_allow_at_thread_exit(self.job->object);
    weft_gate_init(&self.gate, WEFT_WAIT_OFFLOAD);
    do {
        struct job *job = self.job;
        sigset_t while_idle;
        pthread_sigmask(SIG_SETMASK, &job->blocked, &while_idle);
        job->result = job->call(job->arg);
        pthread_sigmask(SIG_SETMASK, &while_idle, NULL);
        weft_key_t key = weft_port_lock(&pool.queue.lock);
        weft_gate_line_add(&pool.idle, &self.gate);
        pool.taken--;
        hand_out_places(key);
        weft_gate_open(&job->done);
    } while (
        weft_gate_wait_in_line(&self.gate, &pool.idle, &pool.queue.lock, weft_after(IDLE_US)) == 0);
    return NULL;
}

/* Releases the lock. The thread that was busy last goes first, so that a surplus can end. */
static int assign(struct job *job, weft_key_t key)
{
    struct weft_gate *gate = pool.idle.last;
    if (gate != NULL) {
        weft_gate_line_remove(&pool.idle, gate);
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
        key = weft_port_lock(&pool.queue.lock);
        pool.taken--;
        hand_out_places(key);
    }
    return error;
}

int weft_offload(weft_entry_t call, void *arg, void **result, weft_deadline_t deadline)
{
    if (!weft_can_switch()) {
        return -EPERM;
    }
    if (call == NULL) {
        return -EINVAL;
    }
    struct job job = {.call = call, .arg = arg};
    pthread_sigmask(SIG_BLOCK, NULL, &job.blocked);
    weft_gate_init(&job.done, WEFT_WAIT_OFFLOAD);
    weft_key_t key = weft_port_lock(&pool.queue.lock);
    if (pool.taken < pool.places) {
        pool.taken++;
    } else {
        int error = weft_wait_until(&pool.queue, key, deadline, NULL);
        if (error != 0) {
            return error;
        }
        key = weft_port_lock(&pool.queue.lock);
    }
    int error = assign(&job, key);
    if (error == 0) {
        weft_gate_wait(&job.done);
        if (result != NULL) {
            *result = job.result;
        }
    }
    return error;
}

int weft_offload_set_threads(unsigned threads)
{
    if (threads == 0) {
        return -EINVAL;
    }
    weft_key_t key = weft_port_lock(&pool.queue.lock);
    pool.places = threads;
    hand_out_places(key);
    return 0;
}

static void empty_in_child(void)
{
    pool = (struct pool){.queue.kind = WEFT_WAIT_OFFLOAD, .places = pool.places};
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, empty_in_child);
}

/* Stealable fibers that wait with a deadline. Only a vCPU itself may touch its sleep queue, so
 * these have their timeouts in another heap, under a lock. Idle workers wake a little after its
 * first deadline, and take over any fiber that its vCPU has failed to wake. */
#include "../../../kernel/core/sleep_queue.h"
#include "../../../kernel/sync/migrate.h"
#include "worker.h"

/* On the fiber's stack. The fiber needs the heap's lock to return, so that keeps it in being. */
struct sleeper {
    struct weft_timeout timeout;
    struct weft_fiber *fiber;
    struct weft_shared_sleepers *heap;
    struct weft_timeout *shown; /* a queue of one, so that the fiber table finds its deadline */
};

/* The fiber that has just switched out, for the idle context. */
static _Thread_local struct sleeper *arriving;

static uint64_t first_deadline(const struct weft_shared_sleepers *heap)
{
    return heap->root != NULL ? heap->root->deadline : UINT64_MAX;
}

/* In the idle context, since nobody may take a fiber before it has left its vCPU. */
static struct weft_fiber *add_sleeper(struct weft_fiber *fiber, struct weft_vcpu *vcpu)
{
    (void)vcpu;
    struct weft_shared_sleepers *heap = arriving->heap;
    struct weft_timeout *timeout = &arriving->timeout;
    uint64_t deadline = timeout->deadline;
    weft_migrate_offer(fiber);
    weft_key_t key = weft_port_lock(&heap->lock);
    timeout->order = heap->arrivals += 2;
    weft_timeouts_merge(&heap->root, heap->root, timeout);
    uint64_t look_at = WEFT_LOAD_RELAXED(heap->look_at);
    bool is_sooner = look_at == 0 || deadline < look_at;
    if (is_sooner) {
        WEFT_STORE_RELAXED(heap->look_at, deadline);
    }
    weft_port_unlock(key);
    weft_port_alarm(deadline);
    if (is_sooner) {
        weft_steal_wake_seekers(weft_worker_here());
    }
    return NULL;
}

/* A function of its own, since the caller's thread changes in the middle. */
static WEFT_NOINLINE void fall_asleep(struct sleeper *sleeper)
{
    arriving = sleeper;
    weft_vcpu_defer(add_sleeper);
}

int weft_wait_stealably(struct weft_waitq *queue, weft_key_t key, uint64_t deadline)
{
    int refusal = weft_wait_begin(queue, key);
    const struct weft_worker *worker = weft_worker_here();
    if (refusal != 0 || worker == NULL || worker->scheduler->count == 1 || deadline >> 63U != 0) {
        return refusal != 0 ? refusal : weft_wait_finish(deadline);
    }
    struct sleeper sleeper = {.timeout.deadline = deadline,
                              .fiber = weft_current(),
                              .heap = &weft_linux_self()->sleepers};
    weft_migrate_show_deadline(&sleeper.shown, deadline);
    fall_asleep(&sleeper);
    int result = weft_migrate_hide_deadline();
    key = weft_port_lock(&sleeper.heap->lock);
    if (sleeper.timeout.link != NULL) {
        weft_sleepq_remove(&sleeper.timeout);
    }
    weft_port_unlock(key);
    return result == WEFT_EXPIRED ? -ETIMEDOUT : result;
}

/* Ends the waits that were due by `then`. Returns with the heap's lock held. */
static weft_key_t expire(struct weft_shared_sleepers *heap, uint64_t then)
{
    weft_key_t key = weft_port_lock(&heap->lock);
    while (first_deadline(heap) <= then) {
        struct sleeper *sleeper = WEFT_CONTAINER(heap->root, struct sleeper, timeout);
        weft_sleepq_remove(&sleeper->timeout);
        struct weft_vcpu *woken_on = weft_migrate_expire(sleeper->fiber);
        weft_port_unlock(key);
        if (woken_on != NULL) {
            weft_remote_flush(woken_on);
        }
        key = weft_port_lock(&heap->lock);
    }
    return key;
}

void weft_sleepers_expire(void)
{
    struct weft_shared_sleepers *heap = &weft_linux_self()->sleepers;
    if (WEFT_LOAD_RELAXED(heap->look_at) != 0) {
        weft_port_unlock(expire(heap, weft_now()));
    }
}

/* `look_at` only moves on once it has passed, when every idle worker is awake to see that. */
static uint64_t rescue_from(struct weft_shared_sleepers *heap, uint64_t now)
{
    uint64_t look_at = WEFT_LOAD_RELAXED(heap->look_at);
    if (look_at != 0 && look_at + WEFT_STUCK_US <= now) {
        weft_key_t key = expire(heap, now - WEFT_STUCK_US);
        look_at = heap->root != NULL ? heap->root->deadline : 0;
        WEFT_STORE_RELAXED(heap->look_at, look_at);
        weft_port_unlock(key);
    }
    return look_at != 0 ? look_at + WEFT_STUCK_US : UINT64_MAX;
}

uint64_t weft_sleepers_rescue(struct weft_worker *worker)
{
    struct weft_shared_sleepers *own = &weft_linux_self()->sleepers;
    weft_key_t key = weft_port_lock(&own->lock);
    uint64_t next = first_deadline(own);
    weft_port_unlock(key);
    uint64_t now = weft_now();
    for (unsigned distance = 1; distance < worker->scheduler->count; distance++) {
        struct weft_shared_sleepers *heap =
            WEFT_PEEK(weft_worker_after(worker, distance)->sleepers);
        uint64_t due = heap != NULL ? rescue_from(heap, now) : UINT64_MAX;
        next = due < next ? due : next;
    }
    return next;
}

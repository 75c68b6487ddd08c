/* Work for idle vCPUs. They take loose tasks for themselves; a started fiber is handed over by its
 * own vCPU, and only if it has opted in.
 *
 * A worker says that it is hungry and then looks at the queues. A submitter fills a queue and then
 * looks for a hungry worker. Each has a full fence in between, so one of them sees the other. */
#include "../../../kernel/sync/migrate.h"
#include "worker.h"

#define MOST_STOLEN 32U

static bool anyone_is_stealable;

static struct weft_worker *neighbour(const struct weft_worker *worker, unsigned distance)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    return &scheduler->workers[(worker->index + distance) % scheduler->count];
}

static bool stop_hunger(struct weft_worker *worker)
{
    /* Acquire: its `vcpu` was set before it first went hungry. */
    bool was_hungry = __atomic_load_n(&worker->hungry, __ATOMIC_SEQ_CST) &&
                      __atomic_exchange_n(&worker->hungry, false, __ATOMIC_ACQUIRE);
    if (was_hungry) {
        /* Relaxed: a count that is too high costs one search. */
        __atomic_fetch_sub(&worker->scheduler->hungry, 1, __ATOMIC_RELAXED);
    }
    return was_hungry;
}

static struct weft_worker *claim_hungry(struct weft_worker *first)
{
    for (unsigned distance = 0; distance < first->scheduler->count; distance++) {
        if (stop_hunger(neighbour(first, distance))) {
            return neighbour(first, distance);
        }
    }
    return NULL;
}

struct weft_vcpu *weft_steal_find_thief(struct weft_worker *first)
{
    weft_linux_fence();
    struct weft_worker *thief = __atomic_load_n(&first->scheduler->hungry, __ATOMIC_SEQ_CST) != 0
                                    ? claim_hungry(first)
                                    : NULL;
    return thief != NULL ? thief->vcpu.private_ : NULL;
}

/* The highest rank that has loose tasks, or -1. */
static int best_loose_rank(const struct weft_worker *worker)
{
    int rank = WEFT_RANKS - 1;
    while (rank >= 0 &&
           !weft_task_any(&worker->heads[WEFT_LOOSE][rank], &worker->tails[WEFT_LOOSE][rank])) {
        rank--;
    }
    return rank;
}

void weft_steal_invite(struct weft_worker *worker)
{
    struct weft_vcpu *thief = best_loose_rank(worker) >= 0 ? weft_steal_find_thief(worker) : NULL;
    if (thief != NULL) {
        weft_linux_rouse(thief);
    }
}

/* Moves the older half of a queue to the thief's own, where it can be stolen again. */
static bool rob(struct weft_worker *thief, struct weft_worker *victim, unsigned rank)
{
    weft_task_t loot[MOST_STOLEN];
    struct weft_task_head *head = &victim->heads[WEFT_LOOSE][rank];
    const struct weft_task_tail *tail = &victim->tails[WEFT_LOOSE][rank];
    weft_key_t key = weft_port_lock(&victim->outlet);
    size_t count = (weft_task_available(head, tail) + 1) / 2;
    count = count < MOST_STOLEN ? count : MOST_STOLEN;
    WEFT_PUBLISH(victim->popped, victim->popped + count);
    for (size_t i = 0; i < count; i++) {
        loot[i] = weft_task_pop(head, tail);
    }
    weft_port_unlock(key);
    if (count == 0) {
        return false;
    }
    key = weft_port_lock(&thief->intake);
    WEFT_PUBLISH(thief->pushed, thief->pushed + count);
    for (size_t i = 0; i < count; i++) {
        weft_task_push(&thief->tails[WEFT_LOOSE][rank], loot[i], &thief->spare);
    }
    weft_worker_announce(thief, rank, key);
    if (__atomic_load_n(&victim->make_room_at, __ATOMIC_RELAXED) != SIZE_MAX) {
        weft_worker_make_room(victim);
    }
    return true;
}

/* The thief is busy now, and may have been called for other tasks than those it took. */
static void pass_on_invitation(struct weft_worker *thief)
{
    const weft_scheduler_t *scheduler = thief->scheduler;
    stop_hunger(thief);
    for (unsigned distance = 1;
         distance < scheduler->count && __atomic_load_n(&scheduler->hungry, __ATOMIC_RELAXED) != 0;
         distance++) {
        weft_steal_invite(neighbour(thief, distance));
    }
}

static void steal(struct weft_worker *thief)
{
    for (unsigned distance = 1; distance < thief->scheduler->count; distance++) {
        struct weft_worker *victim = neighbour(thief, distance);
        int rank;
        while ((rank = best_loose_rank(victim)) >= 0) {
            thief->spare = thief->spare != NULL ? thief->spare : weft_task_chunk_new();
            if (thief->spare == NULL) {
                return;
            }
            if (rob(thief, victim, (unsigned)rank)) {
                pass_on_invitation(thief);
                return;
            }
        }
    }
}

/* A dispatcher that waits for a stack would only sit on more tasks. */
static bool can_steal(const struct weft_worker *worker)
{
    return worker->scheduler->count > 1 && worker->starved == 0;
}

void weft_steal_before_idle(struct weft_worker *worker)
{
    if (can_steal(worker)) {
        __atomic_fetch_add(&worker->scheduler->hungry, 1, __ATOMIC_SEQ_CST);
        __atomic_store_n(&worker->hungry, true, __ATOMIC_RELEASE); /* pairs with stop_hunger */
        weft_linux_fence();
        steal(worker);
    }
}

void weft_steal_after_idle(struct weft_worker *worker)
{
    /* Whoever claimed this worker has called no other, so it answers even if it has other work. */
    if (can_steal(worker) && !stop_hunger(worker) && best_loose_rank(worker) < 0) {
        steal(worker);
    }
}

int weft_set_stealable(bool on)
{
    struct weft_fiber *self = weft_fiber_here();
    if (self == NULL) {
        return -EPERM;
    }
    weft_fiber_set_traits(self, WEFT_TRAIT_STEALABLE, on);
    if (on && !__atomic_load_n(&anyone_is_stealable, __ATOMIC_RELAXED)) {
        __atomic_store_n(&anyone_is_stealable, true, __ATOMIC_RELAXED);
    }
    return 0;
}

/* Relaxed: the next tick asks again. */
bool weft_steal_should_share(const struct weft_worker *worker)
{
    return __atomic_load_n(&anyone_is_stealable, __ATOMIC_RELAXED) &&
           __atomic_load_n(&worker->scheduler->hungry, __ATOMIC_RELAXED) != 0 &&
           !weft_runq_is_empty(weft_port_vcpu());
}

void weft_steal_share(struct weft_worker *worker)
{
    struct weft_fiber *surplus[MOST_STOLEN];
    size_t count = weft_migrate_find_surplus(surplus, MOST_STOLEN);
    const struct weft_worker *thief = count != 0 ? claim_hungry(worker) : NULL;
    if (thief != NULL) {
        while (count != 0) {
            weft_migrate_queued(surplus[--count], thief->vcpu);
        }
        weft_linux_rouse(thief->vcpu.private_); /* it was claimed, even if none could move */
    }
}

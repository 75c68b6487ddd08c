/* Sharing out work. An idle worker takes unpinned tasks for itself, and one with many fibers passes
 * them on. A ready fiber is handed over by its own vCPU, and only if it has opted in.
 *
 * A worker says that it is seeking and then looks at the queues. A submitter fills a queue and then
 * looks for a seeker. Each has a full fence in between, so one of them sees the other. */
#include "../../../kernel/sync/migrate.h"
#include "worker.h"

#define MOST_MOVED 32U

/* For a worker whose thread does not run: it has no core, or is blocked in a system call. */
#define MOST_PATIENCE_US 20000U

bool weft_anyone_is_stealable;

static bool stop_seeking(struct weft_worker *worker)
{
    /* Acquire: its `vcpu` was set before it first began to seek. */
    bool was_seeking = __atomic_load_n(&worker->seeking, __ATOMIC_SEQ_CST) &&
                       __atomic_exchange_n(&worker->seeking, false, __ATOMIC_ACQUIRE);
    if (was_seeking) {
        /* Relaxed: a count that is too high costs one search. */
        __atomic_fetch_sub(&worker->scheduler->seekers, 1, __ATOMIC_RELAXED);
    }
    return was_seeking;
}

static struct weft_worker *claim_seeker(struct weft_worker *first)
{
    for (unsigned distance = 0; distance < first->scheduler->count; distance++) {
        if (stop_seeking(weft_worker_after(first, distance))) {
            return weft_worker_after(first, distance);
        }
    }
    return NULL;
}

struct weft_vcpu *weft_steal_find_thief(struct weft_worker *first)
{
    weft_linux_fence();
    struct weft_worker *thief = __atomic_load_n(&first->scheduler->seekers, __ATOMIC_SEQ_CST) != 0
                                    ? claim_seeker(first)
                                    : NULL;
    return thief != NULL ? thief->vcpu.private_ : NULL;
}

/* The highest level that has unpinned tasks, or -1. */
static int best_unpinned_level(const struct weft_worker *worker)
{
    int level = WEFT_PRIORITIES - 1;
    while (level >= 0 && !weft_task_any(&worker->heads[WEFT_UNPINNED][level],
                                        &worker->tails[WEFT_UNPINNED][level])) {
        level--;
    }
    return level;
}

void weft_steal_invite(struct weft_worker *worker)
{
    struct weft_vcpu *thief =
        best_unpinned_level(worker) >= 0 ? weft_steal_find_thief(worker) : NULL;
    if (thief != NULL) {
        weft_idle_interrupt(thief);
    }
}

void weft_steal_wake_seekers(struct weft_worker *worker)
{
    weft_linux_fence();
    for (unsigned distance = 1; distance < worker->scheduler->count; distance++) {
        struct weft_worker *other = weft_worker_after(worker, distance);
        if (stop_seeking(other)) {
            weft_idle_interrupt(other->vcpu.private_);
        }
    }
}

static bool stock_spare(struct weft_worker *worker)
{
    worker->spare = worker->spare != NULL ? worker->spare : weft_task_chunk_new();
    return worker->spare != NULL;
}

/* Moves up to `most` of the oldest tasks, or with 0 half of them, to a queue where they can be
 * stolen again. The caller's worker is one of the two, and has a spare chunk. */
static bool move_tasks(struct weft_worker *from, struct weft_worker *to, unsigned level,
                       size_t most)
{
    weft_task_t tasks[MOST_MOVED];
    struct weft_task_head *head = &from->heads[WEFT_UNPINNED][level];
    const struct weft_task_tail *tail = &from->tails[WEFT_UNPINNED][level];
    weft_key_t key = weft_worker_lock_pops(from);
    size_t count = weft_task_available(head, tail);
    count = most == 0 ? (count + 1) / 2 : count < most ? count : most;
    count = count < MOST_MOVED ? count : MOST_MOVED;
    WEFT_PUBLISH(from->popped, from->popped + count);
    for (size_t i = 0; i < count; i++) {
        tasks[i] = weft_task_pop(head, tail);
    }
    weft_port_unlock(key);
    if (count == 0) {
        return false;
    }
    key = weft_port_lock(&to->push_lock);
    WEFT_PUBLISH(to->pushed, to->pushed + count);
    for (size_t i = 0; i < count; i++) {
        weft_task_push(&to->tails[WEFT_UNPINNED][level], tasks[i], &weft_worker_here()->spare);
    }
    weft_worker_announce(to, level, key);
    weft_room_announce_if_wanted(from);
    return true;
}

static bool is_running(const struct weft_worker *worker)
{
    return WEFT_PEEK(worker->sleepers) != NULL;
}

/* Stealing alone would leave tasks that soon block, as connections do, with the quickest worker. */
void weft_steal_spread(struct weft_worker *worker, unsigned level)
{
    if (worker->scheduler->count == 1 || !weft_task_any(&worker->heads[WEFT_UNPINNED][level],
                                                        &worker->tails[WEFT_UNPINNED][level])) {
        return;
    }
    worker->compared = worker->compared % (worker->scheduler->count - 1) + 1;
    struct weft_worker *other = weft_worker_after(worker, worker->compared);
    size_t own = WEFT_LOAD_RELAXED(worker->load);
    size_t theirs = WEFT_LOAD_RELAXED(other->load);
    if (own <= theirs + WEFT_LOAD_MARGIN || WEFT_LOAD_RELAXED(other->is_behind) ||
        !is_running(other)) {
        return;
    }
    size_t queued = weft_worker_queued(other);
    if (own > theirs + queued + WEFT_LOAD_MARGIN && queued < worker->scheduler->backlog &&
        stock_spare(worker)) {
        size_t share = (own + weft_worker_queued(worker) - theirs - queued) / 2;
        size_t room = worker->scheduler->backlog - queued;
        if (move_tasks(worker, other, level, share < room ? share : room)) {
            weft_steal_invite(other);
        }
    }
}

static uint64_t cpu_time_of(const struct weft_worker *worker)
{
    struct timespec time = {0, 0};
    WEFT_SYS(clock_gettime(worker->cpu_clock, &time));
    return (uint64_t)time.tv_sec * 1000000U + (uint64_t)time.tv_nsec / 1000U;
}

/* By its thread's own clock, since that may only have lost its core for a moment. */
static bool is_stuck(const struct weft_worker *worker, uint64_t watched_for)
{
    return watched_for >= MOST_PATIENCE_US ||
           (watched_for >= WEFT_STUCK_US &&
            cpu_time_of(worker) >= WEFT_LOAD_RELAXED(worker->watched_cpu) + WEFT_STUCK_US);
}

/* So as not to undo the spreading, a thief with more fibers first gives its victim time to start
 * the tasks. A victim that is still waking up, or is gaining fibers, gets more. */
static bool leaves_alone(struct weft_worker *thief, struct weft_worker *victim)
{
    size_t load = WEFT_LOAD_RELAXED(victim->load);
    if (WEFT_LOAD_RELAXED(thief->load) <= load + WEFT_LOAD_MARGIN ||
        WEFT_LOAD_RELAXED(victim->is_behind) || !is_running(victim)) {
        return false;
    }
    uint64_t now = weft_now();
    uint64_t since = WEFT_LOAD_RELAXED(victim->watched_since);
    bool is_news = since == 0;
    if (is_news || WEFT_LOAD_RELAXED(victim->is_idle) ||
        load > WEFT_LOAD_RELAXED(victim->watched_load)) {
        since = now;
        WEFT_STORE_RELAXED(victim->watched_cpu, cpu_time_of(victim));
        WEFT_STORE_RELAXED(victim->watched_since, now);
        WEFT_STORE_RELAXED(victim->watched_load, load);
    }
    if (now > since && is_stuck(victim, now - since)) {
        WEFT_STORE_RELAXED(victim->is_behind, true);
        return false;
    }
    if (is_news) {
        weft_steal_wake_seekers(thief); /* this one may be stuck too by then */
    }
    thief->steal_at = now + WEFT_STUCK_US;
    return true;
}

/* The thief is busy now, and may have been called for other tasks than those it took. */
static void pass_on_invitation(struct weft_worker *thief)
{
    const weft_scheduler_t *scheduler = thief->scheduler;
    stop_seeking(thief);
    for (unsigned distance = 1;
         distance < scheduler->count && __atomic_load_n(&scheduler->seekers, __ATOMIC_RELAXED) != 0;
         distance++) {
        weft_steal_invite(weft_worker_after(thief, distance));
    }
}

static void steal(struct weft_worker *thief)
{
    thief->steal_at = 0;
    for (unsigned distance = 1; distance < thief->scheduler->count; distance++) {
        struct weft_worker *victim = weft_worker_after(thief, distance);
        int level;
        while ((level = best_unpinned_level(victim)) >= 0 && !leaves_alone(thief, victim)) {
            if (!stock_spare(thief)) {
                return;
            }
            if (move_tasks(victim, thief, (unsigned)level, 0)) {
                pass_on_invitation(thief);
                return;
            }
        }
    }
}

/* A dispatcher that waits for memory would only sit on more tasks. */
static bool can_steal(const struct weft_worker *worker)
{
    return worker->scheduler->count > 1 && worker->out_of_memory == 0;
}

void weft_steal_before_idle(struct weft_worker *worker)
{
    worker->steal_at = 0;
    if (can_steal(worker)) {
        weft_worker_update_load(worker);
        WEFT_STORE_RELAXED(worker->watched_since, 0);
        WEFT_STORE_RELAXED(worker->is_behind, false);
        WEFT_STORE_RELAXED(worker->is_idle, true);
        __atomic_fetch_add(&worker->scheduler->seekers, 1, __ATOMIC_SEQ_CST);
        __atomic_store_n(&worker->seeking, true, __ATOMIC_RELEASE); /* pairs with stop_seeking */
        weft_linux_fence();
        steal(worker);
    }
}

void weft_steal_after_idle(struct weft_worker *worker)
{
    WEFT_STORE_RELAXED(worker->is_idle, false);
    /* Whoever claimed this worker has called no other, so it answers even if it has other work. */
    if (can_steal(worker) && !stop_seeking(worker) && best_unpinned_level(worker) < 0) {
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
    if (on && !__atomic_load_n(&weft_anyone_is_stealable, __ATOMIC_RELAXED)) {
        __atomic_store_n(&weft_anyone_is_stealable, true, __ATOMIC_RELAXED);
    }
    return 0;
}

/* Relaxed: the next tick asks again. */
bool weft_steal_on_tick(struct weft_worker *worker)
{
    weft_worker_update_load(worker);
    if (worker->steal_at != 0 && weft_now() >= worker->steal_at) {
        steal(worker);
    }
    return __atomic_load_n(&weft_anyone_is_stealable, __ATOMIC_RELAXED) &&
           __atomic_load_n(&worker->scheduler->seekers, __ATOMIC_RELAXED) != 0 &&
           !weft_runq_is_empty(weft_port_vcpu());
}

void weft_steal_share(struct weft_worker *worker)
{
    struct weft_fiber *surplus[MOST_MOVED];
    size_t count = weft_migrate_find_surplus(surplus, MOST_MOVED);
    const struct weft_worker *thief = count != 0 ? claim_seeker(worker) : NULL;
    if (thief != NULL) {
        while (count != 0) {
            weft_migrate_queued(surplus[--count], thief->vcpu);
        }
        weft_idle_interrupt(thief->vcpu.private_); /* it was claimed, even if none could move */
    }
}

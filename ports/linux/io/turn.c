/* Taking turns at a descriptor. An event wakes only the first waiter, which then has the turn. It
 * passes that on when its call ends, or goes back to the front if the call would still block. */
#include "descriptor.h"

#define RECHECK_US 1000U

/* Under the queue's lock. The fiber exists, since it needs that lock to give up the turn. */
static const struct weft_fiber *holder_of(const struct weft_fd_queue *queue)
{
    return queue->state == WEFT_TURN_HELD ? queue->fiber : NULL;
}

static bool is_local(const struct weft_fiber *fiber)
{
    return weft_fiber_vcpu(fiber) == weft_port_vcpu();
}

static bool transfers(const struct weft_waiter *waiter)
{
    const struct weft_events_request *wanted = waiter->data;
    return (wanted->mask & WEFT_FD_TRANSFERS) != 0;
}

/* Under the queue's lock. Returns whether those who still wait depend on another vCPU. */
static bool wake_next(struct weft_fd_queue *queue)
{
    struct weft_waiter *first;
    const struct weft_fiber *holder = holder_of(queue);
    while ((first = queue->waiters.first) != NULL &&
           (holder == NULL || weft_fiber_priority(holder) < weft_fiber_priority(first->fiber))) {
        if (weft_waitq_wake(&queue->waiters, first, WEFT_LOOK_AGAIN)) {
            holder = queue->fiber = first->fiber;
            queue->state = WEFT_TURN_HELD;
            queue->holder_transfers = transfers(first);
            queue->turns++;
        }
    }
    WEFT_STORE_RELAXED(queue->in_use, holder != NULL);
    return first != NULL && !is_local(holder);
}

/* Under the queue's lock. Waiters of a vCPU that has not used its turn lose their places. */
static void pass_over_holder(struct weft_fd_queue *queue)
{
    const struct weft_fiber *holder = holder_of(queue);
    const struct weft_vcpu *stuck = holder != NULL ? weft_fiber_vcpu(holder) : NULL;
    struct weft_waiter *first;
    while ((first = queue->waiters.first) != NULL && weft_fiber_vcpu(first->fiber) == stuck) {
        weft_waitq_wake(&queue->waiters, first, WEFT_LOOK_AGAIN);
    }
    queue->state = WEFT_TURN_FREE;
}

/* Each entry is looked at on the second call after it was made, so it has had a whole period. */
static uint64_t recheck(void *arg)
{
    struct weft_lent_turns *lent = arg;
    unsigned kept = 0;
    for (unsigned i = 0; i < lent->count; i++) {
        struct weft_lent_turn entry = lent->entries[i];
        struct weft_fd_queue *queue = entry.queue;
        weft_key_t key = weft_port_lock(&queue->waiters.lock);
        bool is_open = queue->turns == entry.turns;
        if (is_open && entry.is_due) {
            pass_over_holder(queue);
            is_open = wake_next(queue);
        }
        if (is_open) {
            lent->entries[kept++] = (struct weft_lent_turn){queue, queue->turns, true};
        }
        weft_waitq_unlock(&queue->waiters, key);
    }
    lent->count = kept;
    return kept != 0 ? RECHECK_US : 0;
}

/* Returns false if it cannot. */
static bool arrange_recheck(struct weft_fd_queue *queue, uint16_t turns)
{
    struct weft_poller *poller = weft_poller_own();
    if (poller == NULL) {
        return false;
    }
    struct weft_lent_turns *lent = &poller->lent;
    unsigned i = 0;
    while (i < lent->count && lent->entries[i].queue != queue) {
        i++;
    }
    if (!lent->has_timer) {
        weft_timer_init(&lent->timer, recheck, lent, NULL);
        lent->has_timer = true;
    }
    if (i == WEFT_MOST_LENT_TURNS || (!weft_timer_is_armed(&lent->timer) &&
                                      weft_timer_start(&lent->timer, RECHECK_US, false) != 0)) {
        return false;
    }
    if (i == lent->count || lent->entries[i].turns != turns) {
        lent->entries[i] = (struct weft_lent_turn){queue, turns, false};
    }
    lent->count += i == lent->count;
    return true;
}

void weft_turn_offer(struct weft_fd_queue *queue, weft_key_t key)
{
    bool depends_on_another = wake_next(queue);
    uint16_t turns = queue->turns;
    weft_waitq_unlock(&queue->waiters, key);
    if (WEFT_UNLIKELY(depends_on_another) && !arrange_recheck(queue, turns)) {
        weft_turn_wake_all(queue);
    }
}

void weft_turn_wake_all(struct weft_fd_queue *queue)
{
    weft_key_t key = weft_port_lock(&queue->waiters.lock);
    queue->state = WEFT_TURN_FREE;
    WEFT_STORE_RELAXED(queue->in_use, false);
    weft_waitq_wake_all(&queue->waiters, key, WEFT_LOOK_AGAIN);
}

void weft_turn_pass_on(struct weft_fd_queue *queue)
{
    weft_key_t key = weft_port_lock(&queue->waiters.lock);
    if (queue->fiber == weft_current()) {
        queue->state = WEFT_TURN_FREE;
    }
    weft_turn_offer(queue, key);
}

void weft_turn_end_for_case(struct weft_fd_queue *queue, bool must_wait)
{
    weft_key_t key = weft_port_lock(&queue->waiters.lock);
    bool has_turn = holder_of(queue) == weft_current();
    if (has_turn && must_wait) {
        queue->state = WEFT_TURN_RETURNED;
    }
    weft_port_unlock(key);
    if (has_turn && !must_wait) {
        weft_turn_pass_on(queue);
    }
}

bool weft_turn_is_anothers(struct weft_fd_queue *queue)
{
    weft_key_t key = weft_port_lock(&queue->waiters.lock);
    const struct weft_waiter *first = queue->waiters.first;
    const struct weft_fiber *ahead = holder_of(queue);
    if (ahead != NULL) {
        ahead = queue->holder_transfers ? ahead : NULL;
    } else if (first != NULL && transfers(first)) {
        ahead = first->fiber;
    }
    bool yields = ahead != NULL && is_local(ahead) &&
                  weft_fiber_priority(ahead) >= weft_fiber_priority(weft_current());
    weft_port_unlock(key);
    return yields;
}

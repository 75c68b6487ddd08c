#include "waitq.h"

/* Waiters of one rank form a run whose two ends point at each other, so a newcomer passes a whole
 * run in one step. The waiters inside a run have no peer. */

static void unsplice(const struct weft_waiter *waiter)
{
    waiter->prev->next = waiter->next;
    waiter->next->prev = waiter->prev;
}

static void make_own_ring(struct weft_waiter *waiter)
{
    waiter->next = waiter;
    waiter->prev = waiter;
    waiter->peer = waiter;
    waiter->rank = WEFT_PEEK(waiter->fiber->rank);
}

void weft_waitq_prepare(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    make_own_ring(waiter);
    struct weft_waiter *first = queue->first;
    if (first != NULL && first->next == NULL) {
        make_own_ring(first);
    }
}

/* An ISR may wake anyone in a pause. Until it is in place, the waiter just counts as later. */
void weft_waitq_advance(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter)
{
    for (; weft_waiter_is_in_ring(waiter) && queue->first != waiter; weft_port_pause(key)) {
        struct weft_waiter *ahead = waiter->prev;
        struct weft_waiter *leader = ahead->peer;
        if (ahead->rank > waiter->rank) {
            return;
        }
        if (ahead->rank == waiter->rank) {
            ahead->peer = NULL;
            leader->peer = waiter;
            leader->leads = true;
            waiter->peer = leader;
            waiter->leads = false;
            return;
        }
        unsplice(waiter);
        weft_waiter_splice(waiter, leader);
        if (queue->first == leader) {
            queue->first = waiter;
        }
    }
}

WEFT_HOT void take_out(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    struct weft_waiter *next = waiter->next;
    if (next == NULL || next == waiter) {
        queue->first = NULL;
        return;
    }
    if (queue->first == waiter) {
        queue->first = next;
    }
    unsplice(waiter);
    struct weft_waiter *peer = waiter->peer;
    if (peer != NULL && peer != waiter) {
        struct weft_waiter *heir = waiter->leads ? next : waiter->prev;
        heir->leads = waiter->leads;
        heir->peer = peer;
        peer->peer = heir;
    }
}

void weft_waitq_remove(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    take_out(queue, waiter);
}

void weft_waitq_requeue(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter)
{
    weft_port_pause(key);
    if (weft_waiter_is_in_ring(waiter)) {
        take_out(queue, waiter);
        make_own_ring(waiter);
        weft_waitq_add(queue, key, waiter);
    }
}

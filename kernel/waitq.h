/* Wait queues: the waiters of one object, by rank and then by arrival. Every function needs the
 * queue's lock, and takes a bounded number of steps between pauses. */
#ifndef WEFT_WAITQ_H
#define WEFT_WAITQ_H

#include "port.h"

WEFT_INLINE void weft_waitq_init(struct weft_waitq *queue, uint8_t kind)
{
    queue->first = NULL;
    queue->lock = (weft_lock_t){0};
    queue->kind = kind;
}

WEFT_INLINE void weft_waiter_splice(struct weft_waiter *waiter, struct weft_waiter *before)
{
    struct weft_waiter *prev = before->prev;
    waiter->next = before;
    waiter->prev = prev;
    prev->next = waiter;
    before->prev = waiter;
}

/* Readies a waiter, whose fiber is set, and the queue for each other. A pause may follow. */
void weft_waitq_prepare(struct weft_waitq *queue, struct weft_waiter *waiter);

/* Moves the last waiter forward to the place of its rank. */
void weft_waitq_advance(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter);

/* Adds a prepared waiter, always as part of a ring. It pauses only once the waiter can be woken. */
WEFT_HOT void weft_waitq_add(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter)
{
    if (queue->first == NULL) {
        queue->first = waiter;
        return;
    }
    weft_waiter_splice(waiter, queue->first);
    weft_port_pause(key);
    weft_waitq_advance(queue, key, waiter);
}

void weft_waitq_remove(struct weft_waitq *queue, struct weft_waiter *waiter);

/* Moves a waiter that is in a ring behind the others of its fiber's rank. It pauses. */
void weft_waitq_requeue(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter);

/* Whether a waiter is in a ring, and so has neither won nor been dropped. */
WEFT_INLINE bool weft_waiter_is_in_ring(const struct weft_waiter *waiter)
{
    return waiter->next != NULL && waiter->queue != NULL && waiter->fiber != NULL;
}

#endif

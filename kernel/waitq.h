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

/* Adds a waiter whose fiber and queue are set, always as part of a ring. It pauses only once the
 * waiter can be woken. */
void weft_waitq_add(struct weft_waitq *queue, weft_key_t key, struct weft_waiter *waiter);

void weft_waitq_remove(struct weft_waitq *queue, struct weft_waiter *waiter);

/* Whether a waiter is in a ring, and so has neither won nor been dropped. */
WEFT_INLINE bool weft_waiter_is_in_ring(const struct weft_waiter *waiter)
{
    return waiter->next != NULL && waiter->queue != NULL && waiter->fiber != NULL;
}

#endif

/* Wait queues: a ring for each priority that waits, with the heads chained from the highest down.
 * Each function needs the queue's lock, and takes at most a step for each of those priorities. */
#ifndef WEFT_CORE_WAIT_QUEUE_H
#define WEFT_CORE_WAIT_QUEUE_H

#include "run_queue.h"

WEFT_INLINE void weft_waitq_init(struct weft_waitq *queue, uint8_t kind)
{
    *queue = (struct weft_waitq){.kind = kind};
}

/* The same for a queue that the caller is about to wait in, and that others seldom touch. */
WEFT_INLINE void weft_waitq_init_own(struct weft_waitq *queue, uint8_t kind)
{
#if WEFT_PORT_MANY_VCPUS
    weft_waitq_init(queue, kind);
    weft_port_lock_prefer(&queue->lock);
#else
    queue->first = NULL;
    queue->kind = kind;
#endif
}

/* The link to the ring of a waiter that is in the queue. */
WEFT_INLINE struct weft_waiter **weft_waitq_ring_of(struct weft_waitq *queue,
                                                    const struct weft_waiter *waiter)
{
    struct weft_waiter **link = &queue->first;
    while ((*link)->priority_bit != waiter->priority_bit) {
        link = &(*link)->lower;
    }
    return link;
}

WEFT_INLINE void weft_waitq_insert(struct weft_waitq *queue, struct weft_waiter *waiter,
                                   uint32_t bit)
{
    for (struct weft_waiter **link = &queue->first;; link = &(*link)->lower) {
        struct weft_waiter *head = *link;
        if (WEFT_LIKELY(head == NULL) || head->priority_bit < bit) {
            waiter->lower = head;
            waiter->priority_bit = bit;
            weft_ring_init(waiter);
            *link = waiter;
            return;
        }
        if (WEFT_LIKELY(head->priority_bit == bit)) {
            waiter->priority_bit = bit;
            weft_ring_append(head, waiter);
            return;
        }
    }
}

/* `link` leads to the waiter's ring. */
WEFT_INLINE void weft_waitq_unlink(struct weft_waiter **link, struct weft_waiter *waiter)
{
    struct weft_waiter *head = *link;
    struct weft_waiter *next = waiter->next;
    struct weft_waiter *lower = head->lower;
    if (WEFT_LIKELY(next == waiter)) {
        *link = lower;
        return;
    }
    WEFT_BRANCH();
    if (head == waiter) {
        next->lower = lower;
        *link = next;
    }
    weft_ring_unlink(waiter->prev, next);
}

WEFT_INLINE void weft_waitq_remove(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    weft_waitq_unlink(weft_waitq_ring_of(queue, waiter), waiter);
}

/* Moves a waiter behind the others of its fiber's priority, unless a waker has taken it out. */
WEFT_INLINE void weft_waitq_requeue(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    if (waiter->prev != NULL) {
        weft_waitq_remove(queue, waiter);
        weft_waitq_insert(queue, waiter, waiter->fiber->priority_bit);
    }
}

/* Moves a waiter ahead of the others of its priority, unless a waker has taken it out. */
WEFT_INLINE void weft_waitq_promote(struct weft_waitq *queue, struct weft_waiter *waiter)
{
    if (waiter->prev != NULL) {
        weft_waitq_requeue(queue, waiter);
        struct weft_waiter **link = weft_waitq_ring_of(queue, waiter);
        waiter->lower = (*link)->lower;
        *link = waiter;
    }
}

/* The waiter behind this one, or NULL. */
WEFT_INLINE struct weft_waiter *weft_waitq_next(struct weft_waitq *queue,
                                                const struct weft_waiter *waiter)
{
    const struct weft_waiter *head = *weft_waitq_ring_of(queue, waiter);
    return waiter->next != head ? waiter->next : head->lower;
}

#endif

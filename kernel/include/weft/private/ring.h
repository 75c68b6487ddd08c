/* Private: the steps on a ring of ready fibers that leave it with at least one. */
#ifndef WEFT_PRIVATE_RING_H
#define WEFT_PRIVATE_RING_H

#include <weft/private/layout.h>

WEFT_INLINE void weft_ring_append(struct weft_fiber *head, struct weft_fiber *fiber)
{
    struct weft_fiber *tail = head->prev;
    fiber->next = head;
    fiber->prev = tail;
    tail->next = fiber;
    head->prev = fiber;
}

/* Takes out the head, which lies between two others, or both ways next to one. */
WEFT_INLINE void weft_ring_behead(struct weft_fiber **ring, struct weft_fiber *prev,
                                  struct weft_fiber *next)
{
    next->prev = prev;
    prev->next = next;
    *ring = next;
}

/* Sends the head to the back. Returns the new head. */
WEFT_INLINE struct weft_fiber *weft_ring_rotate(const struct weft_fiber *head)
{
    struct weft_fiber *next = head->next;
    *head->ring = next;
    return next;
}

#endif

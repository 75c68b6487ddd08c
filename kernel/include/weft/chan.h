/* Channels: items of one size, copied through the caller's buffer, first in first out, with any
 * number of senders and receivers. With capacity 0 a send completes only when it meets a receive.
 * A closed channel refuses sends with -EPIPE, and receives too once it is empty. */
#ifndef WEFT_CHAN_H
#define WEFT_CHAN_H

#include <weft/private/chan_quick.h>

WEFT_BEGIN_C

typedef struct weft_chan weft_chan_t;

#define WEFT_CHAN_INIT(buffer, item_size, capacity)                                                \
    {                                                                                              \
        WEFT_WAITQ_INIT, 0, WEFT_CHAN_UNPROVEN, (size_t)(item_size) * (capacity),                  \
            (char *)(buffer),                                                                      \
            (capacity) != 0 ? &((char *)(buffer))[(size_t)(item_size) * (capacity)] : NULL,        \
            (char *)(buffer), (char *)(buffer), (item_size)                                        \
    }

/* `buffer` holds `capacity` items, and may be NULL for none. -EINVAL for an item size of 0. */
int weft_chan_init(weft_chan_t *chan, void *buffer, size_t item_size, size_t capacity);

/* 0, -ETIMEDOUT, -EPIPE, or -code when interrupted. A call that fails moves nothing. */
WEFT_INLINE int weft_chan_send(weft_chan_t *chan, const void *item, weft_deadline_t deadline)
{
    struct weft_vcpu_head *vcpu = weft_port_vcpu_head();
    size_t size = weft_chan_quick_size(__builtin_object_size(item, 1));
    return weft_chan_is_quick(vcpu, chan, size, deadline)
               ? weft_chan_send_quickly(vcpu, chan, item, size, deadline)
               : weft_chan_send_any(chan, item, deadline.private_);
}

WEFT_INLINE int weft_chan_recv(weft_chan_t *chan, void *item, weft_deadline_t deadline)
{
    struct weft_vcpu_head *vcpu = weft_port_vcpu_head();
    size_t size = weft_chan_quick_size(__builtin_object_size(item, 1));
    return weft_chan_is_quick(vcpu, chan, size, deadline)
               ? weft_chan_recv_quickly(vcpu, chan, item, size, deadline)
               : weft_chan_recv_any(chan, item, deadline.private_);
}

/* Anywhere. Wakes every waiter with -EPIPE. Closing twice is harmless. */
void weft_chan_close(weft_chan_t *chan);

/* Anywhere. The items that are in the buffer now. */
size_t weft_chan_count(weft_chan_t *chan);

WEFT_END_C

#endif

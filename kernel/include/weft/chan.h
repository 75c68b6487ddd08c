/* Channels: items of one size, copied through the caller's buffer, first in first out, with any
 * number of senders and receivers. With capacity 0 a send completes only when it meets a receive.
 * A closed channel refuses sends with -EPIPE, and receives too once it is empty. */
#ifndef WEFT_CHAN_H
#define WEFT_CHAN_H

#include <weft/private/inline.h>

WEFT_BEGIN_C

typedef struct weft_chan {
    struct weft_waitq queue_; /* senders or receivers, never both; its kind says which */
    size_t used_;             /* in bytes */
    size_t size_;
    char *write_at_;
    char *end_;
    char *read_at_;
    char *buffer_;
    size_t item_size_;
    size_t open_size_; /* item_size_ until it is closed, and then 0 */
} weft_chan_t;

#define WEFT_CHAN_INIT(buffer, item_size, capacity)                                                \
    {                                                                                              \
        WEFT_WAITQ_INIT, 0, (size_t)(item_size) * (capacity), (char *)(buffer),                    \
            (capacity) != 0 ? &((char *)(buffer))[(size_t)(item_size) * (capacity)] : NULL,        \
            (char *)(buffer), (char *)(buffer), (item_size), (item_size)                           \
    }

/* `buffer` holds `capacity` items, and may be NULL for none. -EINVAL for an item size of 0. */
int weft_chan_init(weft_chan_t *chan, void *buffer, size_t item_size, size_t capacity);

/* Under the channel's lock. Each releases it, unless the result says that the caller must wait. */
#define WEFT_CHAN_MUST_WAIT_ 1
int weft_chan_offer_(weft_chan_t *chan, weft_key_t key, const void *item);
int weft_chan_accept_(weft_chan_t *chan, weft_key_t key, void *item);

/* Under the channel's lock. Moves one end of the buffer on by an item, and returns its slot. */
WEFT_INLINE char *weft_chan_advance_(weft_chan_t *chan, bool sending, size_t size)
{
    char **at = sending ? &chan->write_at_ : &chan->read_at_;
    char *slot = *at;
    *at = slot + size != chan->end_ ? slot + size : chan->buffer_;
    chan->used_ += sending ? size : 0 - size;
    return slot;
}

/* `size` is that of the caller's object, as far as the compiler knows. If it is small and is the
 * item's, a copy to or from the buffer is a few instructions, and is made here. */
WEFT_INLINE int weft_chan_transfer_(weft_chan_t *chan, void *item, size_t size,
                                    weft_deadline_t deadline, bool sending)
{
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    if (WEFT_CHECKS && WEFT_UNLIKELY(chan == NULL || item == NULL)) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    if (size <= 64U && chan->queue_.first == NULL && chan->used_ != (sending ? chan->size_ : 0) &&
        WEFT_LIKELY(chan->open_size_ == size && size != 0)) {
        char *slot = weft_chan_advance_(chan, sending, size);
        __builtin_memcpy(sending ? slot : item, sending ? item : slot, size);
        weft_port_unlock(key);
        return 0;
    }
    int result = sending ? weft_chan_offer_(chan, key, item) : weft_chan_accept_(chan, key, item);
    return result == WEFT_CHAN_MUST_WAIT_ ? weft_wait_until(&chan->queue_, key, deadline, item)
                                          : result;
}

/* 0, -ETIMEDOUT, -EPIPE, or -code when interrupted. A call that fails moves nothing. */
WEFT_INLINE int weft_chan_send(weft_chan_t *chan, const void *item, weft_deadline_t deadline)
{
    return weft_chan_transfer_(chan, (void *)(uintptr_t)item, __builtin_object_size(item, 1),
                               deadline, true);
}

WEFT_INLINE int weft_chan_recv(weft_chan_t *chan, void *item, weft_deadline_t deadline)
{
    return weft_chan_transfer_(chan, item, __builtin_object_size(item, 1), deadline, false);
}

/* Anywhere. Wakes every waiter with -EPIPE. Closing twice is harmless. */
void weft_chan_close(weft_chan_t *chan);

/* Anywhere. The items that are in the buffer now. */
size_t weft_chan_count(weft_chan_t *chan);

WEFT_END_C

#endif

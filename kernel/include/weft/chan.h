/* Channels: items of one size, copied through the caller's buffer, first in first out, with any
 * number of senders and receivers. With capacity 0 a send completes only when it meets a receive.
 * A closed channel refuses sends with -EPIPE, and receives too once it is empty. */
#ifndef WEFT_CHAN_H
#define WEFT_CHAN_H

#include <weft/private/block.h>

WEFT_BEGIN_C

typedef struct {
    struct weft_waitq queue_; /* senders or receivers, never both; its kind says which */
    size_t used_;             /* all in bytes */
    size_t limit_;            /* size_ while open; 0 once closed */
    size_t item_size_;
    char *buffer_;
    size_t size_;
    size_t read_at_;
    size_t write_at_;
    bool closed_;
} weft_chan_t;

#define WEFT_CHAN_INIT(buffer, item_size, capacity)                                                \
    {                                                                                              \
        WEFT_ZERO, 0, (size_t)(item_size) * (capacity), (item_size), (char *)(buffer),             \
            (size_t)(item_size) * (capacity), 0, 0, false                                          \
    }

/* `buffer` holds `capacity` items, and may be NULL for none. -EINVAL for an item size of 0. */
int weft_chan_init(weft_chan_t *chan, void *buffer, size_t item_size, size_t capacity);

/* 0, -ETIMEDOUT, -EPIPE, or -code when interrupted. A call that fails moves nothing. */
int weft_chan_send(weft_chan_t *chan, const void *item, weft_deadline_t deadline);
int weft_chan_recv(weft_chan_t *chan, void *item, weft_deadline_t deadline);

/* Anywhere. Wakes every waiter with -EPIPE. Closing twice is harmless. */
void weft_chan_close(weft_chan_t *chan);

/* Anywhere. The items that are in the buffer now. */
size_t weft_chan_count(weft_chan_t *chan);

WEFT_END_C

#endif

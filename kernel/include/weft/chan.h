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

/* Whole words move several to an instruction, if the compiler knows that they are aligned. */
#define WEFT_CHAN_ALIGN_(size) (sizeof(void *) == 4 && (size) % 4 == 0 ? 4U : 1U)

void weft_chan_copy_(void *to, const void *from, size_t size);

/* Under the lock of a channel that is open and has no waiter. Returns false if the library must
 * make this transfer. A copy of a `fixed` size is a few instructions. */
WEFT_INLINE bool weft_chan_use_buffer_(weft_chan_t *chan, void *item, size_t fixed, bool sending)
{
    if (fixed == 0) {
        size_t size = chan->open_size_;
        void *slot = weft_chan_advance_(chan, sending, size);
        weft_chan_copy_(sending ? slot : item, sending ? item : slot, size);
        return true;
    }
    if (WEFT_UNLIKELY((uintptr_t)(sending ? chan->write_at_ : chan->read_at_) %
                      WEFT_CHAN_ALIGN_(fixed))) {
        return false;
    }
    void *slot = weft_chan_advance_(chan, sending, fixed);
    slot = WEFT_CHAN_ALIGN_(fixed) == 4 ? __builtin_assume_aligned(slot, 4) : slot;
    __builtin_memcpy(sending ? slot : item, sending ? item : slot, fixed);
    return true;
}

/* `size` and `room` are those of the caller's object and of all that it lies in, or SIZE_MAX where
 * the compiler cannot see. The size is only a guess at the item's, until the channel confirms it.
 */
WEFT_INLINE int weft_chan_transfer_(weft_chan_t *chan, void *item, size_t size, size_t room,
                                    weft_deadline_t deadline, bool sending)
{
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    if (WEFT_CHECKS && WEFT_UNLIKELY(chan == NULL || item == NULL)) {
        return -WEFT_EINVAL;
    }
    size_t fixed = size <= 64U ? size : 0;
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    bool is_quiet = chan->queue_.first == NULL &&
                    WEFT_LIKELY(fixed != 0 ? chan->open_size_ == fixed
                                           : chan->open_size_ != 0 && chan->open_size_ <= room);
    int result = WEFT_CHAN_MUST_WAIT_;
    if (is_quiet && chan->used_ == (sending ? chan->size_ : 0)) {
        chan->queue_.kind = sending ? WEFT_WAIT_SEND : WEFT_WAIT_RECV;
    } else if (is_quiet && weft_chan_use_buffer_(chan, item, fixed, sending)) {
        weft_port_unlock(key);
        return 0;
    } else if (WEFT_CHECKS && WEFT_UNLIKELY(chan->item_size_ > room)) {
        weft_port_unlock(key);
        return -WEFT_EINVAL;
    } else {
        result = sending ? weft_chan_offer_(chan, key, item) : weft_chan_accept_(chan, key, item);
    }
    return result == WEFT_CHAN_MUST_WAIT_ ? weft_wait_until(&chan->queue_, key, deadline, item)
                                          : result;
}

/* 0, -ETIMEDOUT, -EPIPE, or -code when interrupted. A call that fails moves nothing. -EINVAL
 * if the compiler can see that the caller's object is smaller than an item. */
WEFT_INLINE int weft_chan_send(weft_chan_t *chan, const void *item, weft_deadline_t deadline)
{
    return weft_chan_transfer_(chan, (void *)(uintptr_t)item, __builtin_object_size(item, 1),
                               __builtin_object_size(item, 0), deadline, true);
}

WEFT_INLINE int weft_chan_recv(weft_chan_t *chan, void *item, weft_deadline_t deadline)
{
    return weft_chan_transfer_(chan, item, __builtin_object_size(item, 1),
                               __builtin_object_size(item, 0), deadline, false);
}

/* NULL, which every call refuses, if an item is larger than the `room` in the caller's object. */
WEFT_INLINE weft_chan_t *weft_chan_if_fits_(weft_chan_t *chan, size_t room)
{
    return WEFT_CHECKS && chan != NULL && chan->item_size_ > room ? NULL : chan;
}

int weft_chan_send_front_(weft_chan_t *chan, const void *item, weft_deadline_t deadline);
int weft_chan_peek_(weft_chan_t *chan, void *item, weft_deadline_t deadline);
int weft_chan_overwrite_(weft_chan_t *chan, const void *item);

/* As weft_chan_send, but the item goes ahead of all that are in the buffer when it gets room. */
WEFT_INLINE int weft_chan_send_front(weft_chan_t *chan, const void *item, weft_deadline_t deadline)
{
    return weft_chan_send_front_(weft_chan_if_fits_(chan, __builtin_object_size(item, 0)), item,
                                 deadline);
}

/* As weft_chan_recv, but leaves the item in the buffer. It does not see one that a receiver takes
 * before the caller runs. -EINVAL for capacity 0. */
WEFT_INLINE int weft_chan_peek(weft_chan_t *chan, void *item, weft_deadline_t deadline)
{
    return weft_chan_peek_(weft_chan_if_fits_(chan, __builtin_object_size(item, 0)), item,
                           deadline);
}

/* Anywhere. A send that never waits: if the buffer is full it drops the oldest item, and returns 1
 * in place of 0. -EINVAL for capacity 0. */
WEFT_INLINE int weft_chan_overwrite(weft_chan_t *chan, const void *item)
{
    return weft_chan_overwrite_(weft_chan_if_fits_(chan, __builtin_object_size(item, 0)), item);
}

/* Without optimisation, an object's size can only be seen where the call is written. An item may
 * have commas in it, so the compiler and not the preprocessor parts it from the deadline. */
#if !defined(__OPTIMIZE__) && !defined(__cplusplus)
#define WEFT_CHAN_FOR_(chan, ...) weft_chan_if_fits_(chan, __builtin_object_size((__VA_ARGS__), 0))
#define WEFT_CHAN_FOR_FIRST_(chan, ...) WEFT_CHAN_FOR_(chan, __builtin_choose_expr(1, __VA_ARGS__))
#define weft_chan_send(chan, ...)                                                                  \
    weft_chan_send(WEFT_CHAN_FOR_FIRST_(chan, __VA_ARGS__), __VA_ARGS__)
#define weft_chan_recv(chan, ...)                                                                  \
    weft_chan_recv(WEFT_CHAN_FOR_FIRST_(chan, __VA_ARGS__), __VA_ARGS__)
#define weft_chan_send_front(chan, ...)                                                            \
    weft_chan_send_front(WEFT_CHAN_FOR_FIRST_(chan, __VA_ARGS__), __VA_ARGS__)
#define weft_chan_peek(chan, ...)                                                                  \
    weft_chan_peek(WEFT_CHAN_FOR_FIRST_(chan, __VA_ARGS__), __VA_ARGS__)
#define weft_chan_overwrite(chan, ...)                                                             \
    weft_chan_overwrite(WEFT_CHAN_FOR_(chan, __VA_ARGS__), __VA_ARGS__)
#endif

/* Anywhere. Drops the items in the buffer, and returns how many. Senders that wait then get the
 * room. Receivers go on waiting, and a closed channel stays closed. */
size_t weft_chan_reset(weft_chan_t *chan);

/* Anywhere. Wakes every waiter with -EPIPE. Closing twice is harmless. */
void weft_chan_close(weft_chan_t *chan);

/* Anywhere. The items that are in the buffer now. */
size_t weft_chan_count(weft_chan_t *chan);

WEFT_END_C

#endif

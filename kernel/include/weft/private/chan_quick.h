/* Private: a channel's layout, and its usual cases for a small item whose size the compiler can
 * see, so that the copy is a few instructions. That size is only a guess until the channel confirms
 * it. */
#ifndef WEFT_PRIVATE_CHAN_QUICK_H
#define WEFT_PRIVATE_CHAN_QUICK_H

#include <weft/private/block.h>

WEFT_BEGIN_C

#define WEFT_CHAN_QUICK_BYTES 64U

/* Where alignment matters, whole words move several to an instruction. */
#define WEFT_CHAN_ALIGN(size) (sizeof(void *) == 4 && (size) % 4 == 0 ? 4U : 1U)

/* A static initialiser cannot tell whether the buffer is so aligned. The first transfer does. */
#define WEFT_CHAN_UNPROVEN SIZE_MAX

struct weft_chan {
    struct weft_waitq queue_; /* senders or receivers, never both; its kind says which */
    size_t used_;             /* in bytes */
    size_t open_size_;        /* item_size_ or WEFT_CHAN_UNPROVEN until it is closed, and then 0 */
    size_t size_;
    char *write_at_;
    char *end_;
    char *read_at_;
    char *buffer_;
    size_t item_size_;
};

int weft_chan_send_any(struct weft_chan *chan, const void *item, uint64_t deadline);
int weft_chan_recv_any(struct weft_chan *chan, void *item, uint64_t deadline);

/* Under the channel's lock. Each returns the slot of the item, which the caller copies. */
WEFT_INLINE char *weft_chan_push(struct weft_chan *chan, size_t size)
{
    char *slot = chan->write_at_;
    chan->write_at_ = slot + size != chan->end_ ? slot + size : chan->buffer_;
    chan->used_ += size;
    return slot;
}

WEFT_INLINE char *weft_chan_pop(struct weft_chan *chan, size_t size)
{
    char *slot = chan->read_at_;
    chan->read_at_ = slot + size != chan->end_ ? slot + size : chan->buffer_;
    chan->used_ -= size;
    return slot;
}

/* 0 for an item that is large or whose size is unknown. */
WEFT_INLINE size_t weft_chan_quick_size(size_t object_size)
{
    return object_size <= WEFT_CHAN_QUICK_BYTES ? object_size : 0;
}

WEFT_INLINE bool weft_chan_is_quick(struct weft_vcpu_head *vcpu, const struct weft_chan *chan,
                                    size_t size, weft_deadline_t deadline)
{
    return WEFT_FOR_SPEED && size != 0 && (!WEFT_CHECKS || WEFT_LIKELY(chan != NULL)) &&
           !weft_deadline_misplaced_on(vcpu, deadline);
}

WEFT_INLINE void *weft_chan_as_aligned(char *slot, size_t size)
{
    return WEFT_CHAN_ALIGN(size) == 4 ? __builtin_assume_aligned(slot, 4) : slot;
}

WEFT_INLINE int weft_chan_send_quickly(struct weft_vcpu_head *vcpu, struct weft_chan *chan,
                                       const void *item, size_t size, weft_deadline_t deadline)
{
    weft_key_t key = weft_lock_by(vcpu, &chan->queue_.lock, true);
    size_t used = chan->used_;
    struct weft_waiter *first = chan->queue_.first;
    size_t open_size = chan->open_size_;
    size_t capacity = chan->size_;
    weft_ringed_t receiver = WEFT_ZERO;
    if (WEFT_LIKELY(open_size == size)) {
        if (WEFT_LIKELY(first == NULL)) {
            if (WEFT_LIKELY(used != capacity)) {
                __builtin_memcpy(weft_chan_as_aligned(weft_chan_push(chan, size), size), item,
                                 size);
                weft_port_unlock(key);
                return 0;
            }
        } else if (chan->queue_.kind == WEFT_WAIT_RECV &&
                   weft_quick_claim(vcpu, &chan->queue_, first, &receiver)) {
            weft_port_unlock(key);
            __builtin_memcpy(first->data, item, size);
            weft_quick_wake(receiver);
            return 0;
        }
    }
    weft_port_unlock(key);
    return weft_chan_send_any(chan, item, deadline.private_);
}

WEFT_INLINE int weft_chan_recv_quickly(struct weft_vcpu_head *vcpu, struct weft_chan *chan,
                                       void *item, size_t size, weft_deadline_t deadline)
{
    weft_key_t key = weft_lock_by(vcpu, &chan->queue_.lock, true);
    size_t used = chan->used_;
    const struct weft_waiter *first = chan->queue_.first;
    if (WEFT_LIKELY(chan->open_size_ == size) && WEFT_LIKELY(first == NULL)) {
        if (WEFT_UNLIKELY(used == 0)) {
            chan->queue_.kind = WEFT_WAIT_RECV;
            int result;
            if (weft_wait_quickly(vcpu, &chan->queue_, key, deadline, item, &result)) {
                return result;
            }
        } else {
            __builtin_memcpy(item, weft_chan_as_aligned(weft_chan_pop(chan, size), size), size);
            weft_port_unlock(key);
            return 0;
        }
    }
    weft_port_unlock(key);
    return weft_chan_recv_any(chan, item, deadline.private_);
}

WEFT_END_C

#endif

/* The calls that reach into a channel's buffer: peek, send to the front, overwrite and reset. */
#include "chan.h"

static bool has_waiting(const weft_chan_t *chan, enum weft_wait_kind kind)
{
    return chan->queue_.first != NULL && chan->queue_.kind == kind;
}

static void refill_and_unlock(weft_chan_t *chan, weft_key_t key)
{
    if (has_waiting(chan, WEFT_WAIT_SEND)) {
        weft_chan_refill(chan, key);
    } else {
        weft_port_unlock(key);
    }
}

/* An ISR may have come during a pause of a refill, and completes that first. */
static weft_key_t lock_refilled(weft_chan_t *chan)
{
    for (;;) {
        weft_key_t key = weft_port_lock(&chan->queue_.lock);
        if (!has_waiting(chan, WEFT_WAIT_SEND) || !weft_chan_has_room(chan)) {
            return key;
        }
        refill_and_unlock(chan, key);
    }
}

static char *make_slot(weft_chan_t *chan, bool at_front)
{
    if (!at_front) {
        return weft_chan_advance_(chan, true, chan->item_size_);
    }
    chan->read_at_ =
        (chan->read_at_ != chan->buffer_ ? chan->read_at_ : chan->end_) - chan->item_size_;
    chan->used_ += chan->item_size_;
    return chan->read_at_;
}

/* Returns where the item of a receiver that has been woken goes, or NULL if none waits. */
static void *wake_receiver(weft_chan_t *chan, weft_key_t key)
{
    for (; has_waiting(chan, WEFT_WAIT_RECV) && !weft_chan_is_closed(chan); weft_waitq_pause(key)) {
        const struct weft_waiter *receiver = chan->queue_.first;
        if (weft_waitq_wake_first(&chan->queue_) != NULL && receiver->data != NULL) {
            return receiver->data;
        }
    }
    return NULL;
}

/* Sends to the front, and waits for room until `deadline`. With none it sends to the back, at the
 * cost of the oldest item. */
static int put(weft_chan_t *chan, const void *item, const weft_deadline_t *deadline)
{
    bool to_front = deadline != NULL;
    int result = 0;
    weft_key_t key = lock_refilled(chan);
    void *slot = wake_receiver(chan, key);
    if (slot != NULL) {
        /* The buffer is empty, so front and back are the same. */
    } else if (weft_chan_is_closed(chan)) {
        weft_waitq_unlock(&chan->queue_, key);
        return -WEFT_EPIPE;
    } else if (weft_chan_has_room(chan)) {
        slot = make_slot(chan, to_front);
    } else if (to_front) {
        chan->queue_.kind = WEFT_WAIT_SEND;
        return weft_wait_until(&chan->queue_, key, *deadline, (void *)(uintptr_t)item);
    } else {
        weft_chan_advance_(chan, false, chan->item_size_);
        slot = make_slot(chan, false);
        result = 1;
    }
    weft_chan_copy_(slot, item, chan->item_size_);
    weft_waitq_unlock(&chan->queue_, key);
    return result;
}

/* The sender cannot run before the lock is released, so its traits cannot change. */
void *weft_chan_slot_for(weft_chan_t *chan, const struct weft_waiter *sender)
{
    return make_slot(chan, (sender->fiber->traits & WEFT_TRAIT_SENDS_FRONT) != 0);
}

int weft_chan_send_front_(weft_chan_t *chan, const void *item, weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    if (chan == NULL || item == NULL) {
        return -WEFT_EINVAL;
    }
    /* Ahead of the lock, to keep the masked stretch short. Only a fiber may offer to wait. */
    struct weft_fiber *self = deadline.private_ != 0 ? weft_fiber_here() : NULL;
    if (self != NULL) {
        weft_fiber_set_traits(self, WEFT_TRAIT_SENDS_FRONT, true);
    }
    int result = put(chan, item, &deadline);
    if (self != NULL) {
        weft_fiber_set_traits(self, WEFT_TRAIT_SENDS_FRONT, false);
    }
    return result;
}

int weft_chan_overwrite_(weft_chan_t *chan, const void *item)
{
    if (chan == NULL || item == NULL || chan->size_ == 0) {
        return -WEFT_EINVAL;
    }
    return put(chan, item, NULL);
}

int weft_chan_peek_(weft_chan_t *chan, void *item, weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    if (chan == NULL || item == NULL || chan->size_ == 0) {
        return -WEFT_EINVAL;
    }
    for (;;) {
        weft_key_t key = lock_refilled(chan);
        if (chan->used_ != 0) {
            weft_chan_copy_(item, chan->read_at_, chan->item_size_);
            weft_port_unlock(key);
            return 0;
        }
        if (weft_chan_is_closed(chan) || deadline.private_ == 0) {
            int error = weft_chan_is_closed(chan) ? -WEFT_EPIPE : -WEFT_ETIMEDOUT;
            weft_port_unlock(key);
            return error;
        }
        chan->queue_.kind = WEFT_WAIT_RECV;
        weft_current()->waiter.data = NULL;
        int error = weft_wait_until(&chan->queue_, key, deadline, NULL);
        if (error != 0) {
            return error;
        }
    }
}

size_t weft_chan_reset(weft_chan_t *chan)
{
    size_t item_size = chan->item_size_;
    weft_key_t key = lock_refilled(chan);
    size_t used = chan->used_;
    chan->used_ = 0;
    chan->read_at_ = chan->write_at_;
    refill_and_unlock(chan, key);
    return used != 0 ? used / item_size : 0;
}

/* What the calls on a channel share. All of it is used under the channel's lock.
 *
 * A waiter's data is its item. A receiver with none only peeks: a sender wakes it and goes on. */
#ifndef WEFT_SYNC_CHAN_H
#define WEFT_SYNC_CHAN_H

#include "select.h"

WEFT_INLINE bool weft_chan_is_closed(const weft_chan_t *chan)
{
    return chan->open_size_ == 0;
}

WEFT_INLINE bool weft_chan_has_room(const weft_chan_t *chan)
{
    return chan->used_ != chan->size_ && !weft_chan_is_closed(chan);
}

WEFT_INLINE weft_chan_t *weft_chan_of(const weft_case_t *choice)
{
    return WEFT_CONTAINER(choice->queue_, weft_chan_t, queue_);
}

/* Weak: nobody sends to the front unless the program links that. Makes a slot at the end that a
 * waiting sender has asked for. */
void *weft_chan_slot_for(weft_chan_t *chan, const struct weft_waiter *sender) __attribute__((weak));

WEFT_INLINE bool weft_chan_can_refill(const weft_chan_t *chan)
{
    return chan->queue_.first != NULL && weft_chan_has_room(chan);
}

/* Gives the room in the buffer to waiting senders, and releases the lock. An ISR that comes during
 * a pause sees that they wait and leaves the room alone, or makes more and carries on. The hold
 * keeps the choice of who runs out of the masked time. */
WEFT_INLINE void weft_chan_refill(weft_chan_t *chan, weft_key_t key)
{
    if (!weft_chan_can_refill(chan)) {
        weft_waitq_unlock(&chan->queue_, key);
        return;
    }
    weft_preempt_hold();
    do {
        weft_waitq_pause(key);
        const struct weft_waiter *sender = chan->queue_.first;
        if (weft_chan_can_refill(chan) && weft_waitq_wake_first(&chan->queue_) != NULL) {
            void *slot = weft_chan_slot_for != NULL
                             ? weft_chan_slot_for(chan, sender)
                             : weft_chan_advance_(chan, true, chan->item_size_);
            weft_chan_copy_(slot, sender->data, chan->item_size_);
        }
    } while (weft_chan_can_refill(chan));
    weft_waitq_unlock(&chan->queue_, key);
    weft_preempt_release();
}

#endif

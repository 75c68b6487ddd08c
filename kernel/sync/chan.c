#include "chan.h"

void weft_chan_copy_(void *to, const void *from, size_t size)
{
    weft_port_copy(to, from, size);
}

/* Releases the lock. */
WEFT_INLINE int use_buffer(weft_chan_t *chan, weft_key_t key, void *item, bool sending)
{
    void *slot = weft_chan_advance_(chan, sending, chan->item_size_);
    weft_chan_copy_(sending ? slot : item, sending ? item : slot, chan->item_size_);
    if (sending) {
        weft_waitq_unlock(&chan->queue_, key);
    } else {
        weft_chan_refill(chan, key);
    }
    return 0;
}

WEFT_INLINE int transfer(weft_chan_t *chan, weft_key_t key, void *item, bool sending)
{
    uint8_t kind = sending ? WEFT_WAIT_SEND : WEFT_WAIT_RECV;
    for (;; weft_waitq_pause(key)) {
        const struct weft_waiter *first = chan->queue_.first;
        /* A close leaves a sender no receiver to meet, so meeting one needs no test for that. */
        bool meets = first != NULL && chan->queue_.kind != kind;
        if (sending ? first == NULL && weft_chan_has_room(chan) : chan->used_ != 0) {
            return use_buffer(chan, key, item, sending);
        }
        if (!(sending && meets) && WEFT_UNLIKELY(weft_chan_is_closed(chan))) {
            weft_port_unlock(key);
            return -WEFT_EPIPE;
        }
        if (!meets) {
            chan->queue_.kind = kind;
            return WEFT_CHAN_MUST_WAIT_;
        }
        if (WEFT_LIKELY(weft_waitq_wake_first(&chan->queue_) != NULL &&
                        (!sending || first->data != NULL))) {
            weft_port_copy(sending ? first->data : item, sending ? item : first->data,
                           chan->item_size_);
            weft_waitq_unlock(&chan->queue_, key);
            return 0;
        }
    }
}

int weft_chan_offer_(weft_chan_t *chan, weft_key_t key, const void *item)
{
    return transfer(chan, key, (void *)item, true);
}

int weft_chan_accept_(weft_chan_t *chan, weft_key_t key, void *item)
{
    return transfer(chan, key, item, false);
}

int weft_chan_init(weft_chan_t *chan, void *buffer, size_t item_size, size_t capacity)
{
    size_t size;
    if (chan == NULL || item_size == 0 || (buffer == NULL && capacity != 0) ||
        __builtin_mul_overflow(item_size, capacity, &size)) {
        return -WEFT_EINVAL;
    }
    *chan = (weft_chan_t)WEFT_CHAN_INIT(buffer, item_size, capacity);
    return 0;
}

void weft_chan_close(weft_chan_t *chan)
{
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    chan->open_size_ = 0;
    chan->queue_.kind = WEFT_WAIT_SEND; /* so that an ISR which sends in a pause sees no receiver */
    weft_waitq_wake_all(&chan->queue_, key, -WEFT_EPIPE);
}

size_t weft_chan_count(weft_chan_t *chan)
{
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    size_t used = chan->used_;
    weft_port_unlock(key);
    return used != 0 ? used / chan->item_size_ : 0;
}

static int probe(const weft_case_t *choice)
{
    const weft_chan_t *chan = weft_chan_of(choice);
    bool sending = choice->type_->kind == WEFT_WAIT_SEND;
    if (chan->queue_.first != NULL && chan->queue_.kind != choice->type_->kind) {
        bool meets_itself = chan->size_ == 0 && chan->queue_.first->fiber == choice->waiter_.fiber;
        return meets_itself ? -WEFT_EINVAL : 1;
    }
    return weft_chan_is_closed(chan) || (sending ? weft_chan_has_room(chan) : chan->used_ != 0);
}

static int try_send(weft_case_t *choice)
{
    return weft_chan_send(weft_chan_of(choice), choice->item_, WEFT_NO_WAIT);
}

static int try_recv(weft_case_t *choice)
{
    return weft_chan_recv(weft_chan_of(choice), choice->item_, WEFT_NO_WAIT);
}

static weft_case_t make_case(const struct weft_case_type *type, weft_chan_t *chan, void *item)
{
    bool valid = chan != NULL && item != NULL;
    return (weft_case_t){.type_ = type, .queue_ = valid ? &chan->queue_ : NULL, .item_ = item};
}

weft_case_t weft_case_send_(weft_chan_t *chan, const void *item)
{
    static const struct weft_case_type type = {try_send, probe, WEFT_WAIT_SEND, false};
    return make_case(&type, chan, (void *)item);
}

weft_case_t weft_case_recv_(weft_chan_t *chan, void *item)
{
    static const struct weft_case_type type = {try_recv, probe, WEFT_WAIT_RECV, false};
    return make_case(&type, chan, item);
}

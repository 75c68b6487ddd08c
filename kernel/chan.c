#include "select.h"

#include <string.h>

static bool is_closed(const weft_chan_t *chan)
{
    return chan->open_size_ == 0;
}

static bool has_room(const weft_chan_t *chan)
{
    return chan->used_ != chan->size_ && !is_closed(chan);
}

static bool waits(const weft_chan_t *chan, uint8_t kind)
{
    return chan->queue_.first != NULL && chan->queue_.kind == kind;
}

static void put(weft_chan_t *chan, const void *item)
{
    memcpy(weft_chan_push(chan, chan->item_size_), item, chan->item_size_);
}

/* Gives the room in the buffer to waiting senders. An ISR that comes during a pause sees that they
 * wait and leaves the room alone, or makes more and carries on. */
static void refill(weft_chan_t *chan, weft_key_t key)
{
    struct weft_fiber *claimed = NULL;
    for (;;) {
        weft_port_pause(key);
        struct weft_waiter *sender = chan->queue_.first;
        if (sender == NULL || !has_room(chan)) {
            break;
        }
        struct weft_fiber *fiber = weft_waiter_claim(sender);
        if (fiber != NULL) {
            put(chan, sender->data);
        }
        if (weft_waitq_dismiss(&chan->queue_, key, sender, fiber)) {
            weft_chain_append(&claimed, fiber);
        }
    }
    weft_wake_chain(key, claimed, 0);
}

/* Moves an item through the buffer if it can, and then releases the lock. */
WEFT_HOT bool use_buffer(weft_chan_t *chan, weft_key_t key, void *item, uint8_t kind)
{
    if (kind == WEFT_WAIT_SEND) {
        if (chan->queue_.first != NULL || !has_room(chan)) {
            return false;
        }
        put(chan, item);
    } else {
        if (chan->used_ == 0) {
            return false;
        }
        memcpy(item, weft_chan_pop(chan, chan->item_size_), chan->item_size_);
        if (chan->queue_.first != NULL) {
            refill(chan, key);
            return true;
        }
    }
    weft_port_unlock(key);
    return true;
}

static bool needs_no_partner(const weft_chan_t *chan, bool sending)
{
    return is_closed(chan) || (sending ? has_room(chan) : chan->used_ != 0);
}

/* No partner can have come, since ISRs do not wait. One that failed may have changed the kind. */
static bool can_send(struct weft_waitq *queue, void *unused)
{
    (void)unused;
    queue->kind = WEFT_WAIT_SEND;
    return needs_no_partner(WEFT_CONTAINER(queue, weft_chan_t, queue_), true);
}

static bool can_receive(struct weft_waitq *queue, void *unused)
{
    (void)unused;
    queue->kind = WEFT_WAIT_RECV;
    return needs_no_partner(WEFT_CONTAINER(queue, weft_chan_t, queue_), false);
}

/* Opens the inline paths to a buffer that they can use. */
static WEFT_NOINLINE void prove_alignment(weft_chan_t *chan, weft_key_t key)
{
    if ((uintptr_t)chan->buffer_ % WEFT_CHAN_ALIGN(chan->item_size_) == 0) {
        chan->open_size_ = chan->item_size_;
    }
    weft_port_pause(key);
}

/* A send or a receive, as `kind` says. */
WEFT_HOT int transfer(weft_chan_t *chan, void *item, uint64_t deadline, uint8_t kind)
{
    if (weft_deadline_misplaced(weft_at(deadline))) {
        return -EPERM;
    }
    if (WEFT_CHECKS && WEFT_UNLIKELY(chan == NULL || item == NULL)) {
        return -EINVAL;
    }
    bool sending = kind == WEFT_WAIT_SEND;
    size_t size = chan->item_size_;
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    if (WEFT_FOR_SPEED && WEFT_UNLIKELY(chan->open_size_ == WEFT_CHAN_UNPROVEN)) {
        prove_alignment(chan, key);
    }
    while (!use_buffer(chan, key, item, kind)) {
        struct weft_waiter *partner = chan->queue_.first;
        if (is_closed(chan)) {
            weft_port_unlock(key);
            return -EPIPE;
        }
        if (partner == NULL || chan->queue_.kind == kind) {
            chan->queue_.kind = kind;
            int result = weft_wait_unless(&chan->queue_, key, weft_at(deadline), item,
                                          sending ? can_send : can_receive);
            if (!weft_wait_looks_again(result)) {
                return result;
            }
            key = weft_port_lock(&chan->queue_.lock);
        } else if (weft_waitq_pick(&chan->queue_, key, partner)) {
            weft_port_unlock(key); /* both ends are private now */
            memcpy(sending ? partner->data : item, sending ? item : partner->data, size);
            weft_wake(partner->fiber, 0);
            break;
        }
    }
    return 0;
}

int weft_chan_send_any(weft_chan_t *chan, const void *item, uint64_t deadline)
{
    return transfer(chan, (void *)item, deadline, WEFT_WAIT_SEND);
}

int weft_chan_recv_any(weft_chan_t *chan, void *item, uint64_t deadline)
{
    return transfer(chan, item, deadline, WEFT_WAIT_RECV);
}

int weft_chan_init(weft_chan_t *chan, void *buffer, size_t item_size, size_t capacity)
{
    size_t size;
    if (chan == NULL || item_size == 0 || (buffer == NULL && capacity != 0) ||
        __builtin_mul_overflow(item_size, capacity, &size)) {
        return -EINVAL;
    }
    *chan = (weft_chan_t)WEFT_CHAN_INIT(buffer, item_size, capacity);
    return 0;
}

void weft_chan_close(weft_chan_t *chan)
{
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    chan->open_size_ = 0;
    weft_waitq_wake_all(&chan->queue_, key, -EPIPE);
}

size_t weft_chan_count(weft_chan_t *chan)
{
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    size_t used = chan->used_;
    weft_port_unlock(key);
    return used != 0 ? used / chan->item_size_ : 0;
}

static weft_chan_t *chan_of(const weft_case_t *choice)
{
    return WEFT_CONTAINER(choice->queue_, weft_chan_t, queue_);
}

static int probe(const weft_case_t *choice)
{
    const weft_chan_t *chan = chan_of(choice);
    bool sending = choice->type_->kind == WEFT_WAIT_SEND;
    if (waits(chan, sending ? WEFT_WAIT_RECV : WEFT_WAIT_SEND)) {
        bool meets_itself = chan->size_ == 0 && chan->queue_.first->fiber == choice->waiter_.fiber;
        return meets_itself ? -EINVAL : 1;
    }
    return needs_no_partner(chan, sending);
}

static int try_send(weft_case_t *choice)
{
    return weft_chan_send(chan_of(choice), choice->item_, WEFT_NO_WAIT);
}

static int try_recv(weft_case_t *choice)
{
    return weft_chan_recv(chan_of(choice), choice->item_, WEFT_NO_WAIT);
}

static weft_case_t make_case(const struct weft_case_type *type, weft_chan_t *chan, void *item)
{
    bool valid = chan != NULL && item != NULL;
    return (weft_case_t){.type_ = type, .queue_ = valid ? &chan->queue_ : NULL, .item_ = item};
}

weft_case_t weft_case_send(weft_chan_t *chan, const void *item)
{
    static const struct weft_case_type type = {try_send, probe, WEFT_WAIT_SEND, false};
    return make_case(&type, chan, (void *)item);
}

weft_case_t weft_case_recv(weft_chan_t *chan, void *item)
{
    static const struct weft_case_type type = {try_recv, probe, WEFT_WAIT_RECV, false};
    return make_case(&type, chan, item);
}

#include "select.h"

#include <string.h>

/* A word, and four of them, that may stand for any type at any address the port allows. */
struct __attribute__((may_alias)) word {
    uint32_t bits;
};
struct __attribute__((may_alias)) quad {
    uint32_t bits[4];
};

/* Most items are a few aligned words, for which a call to memcpy costs more than the copy. */
WEFT_HOT void copy(void *to, const void *from, size_t size)
{
    if (!WEFT_FOR_SPEED || ((uintptr_t)to | (uintptr_t)from | size) % sizeof(struct word) != 0 ||
        size > 8 * sizeof(struct quad)) {
        memcpy(to, from, size);
        return;
    }
    char *out = to;
    const char *in = from;
    for (; size >= sizeof(struct quad); size -= sizeof(struct quad)) {
        *(struct quad *)(void *)out = *(const struct quad *)(const void *)in;
        out += sizeof(struct quad);
        in += sizeof(struct quad);
    }
    for (; size != 0; size -= sizeof(struct word)) {
        *(struct word *)(void *)out = *(const struct word *)(const void *)in;
        out += sizeof(struct word);
        in += sizeof(struct word);
    }
}

/* Returns the slot at `*at`, and moves that on. */
WEFT_INLINE char *advance(const weft_chan_t *chan, size_t *at)
{
    size_t here = *at;
    size_t next = here + chan->item_size_;
    *at = next != chan->size_ ? next : 0;
    return chan->buffer_ + here;
}

WEFT_HOT void put(weft_chan_t *chan, const void *item)
{
    chan->used_ += chan->item_size_;
    copy(advance(chan, &chan->write_at_), item, chan->item_size_);
}

WEFT_HOT void get(weft_chan_t *chan, void *item)
{
    chan->used_ -= chan->item_size_;
    copy(item, advance(chan, &chan->read_at_), chan->item_size_);
}

static bool waits(const weft_chan_t *chan, uint8_t kind)
{
    return chan->queue_.first != NULL && chan->queue_.kind == kind;
}

static struct weft_waiter *claim(weft_chan_t *chan, weft_key_t key, uint8_t kind)
{
    if (!waits(chan, kind)) {
        return NULL;
    }
    struct weft_waiter *first = chan->queue_.first;
    return weft_waitq_claim_lone(&chan->queue_, first) != NULL
               ? first
               : weft_waitq_claim(&chan->queue_, key);
}

/* Passes an item to or from a claimed fiber. Both ends are private, so the lock goes first. */
static int meet(const weft_chan_t *chan, weft_key_t key, struct weft_fiber *partner, void *to,
                const void *from)
{
    size_t size = chan->item_size_;
    weft_port_unlock(key);
    copy(to, from, size);
    weft_wake(partner, 0);
    return 0;
}

static int wait_as(weft_chan_t *chan, weft_key_t key, uint8_t kind, void *item,
                   weft_deadline_t deadline)
{
    if (chan->closed_) {
        weft_port_unlock(key);
        return -EPIPE;
    }
    chan->queue_.kind = kind; /* the other side's waiters are all gone */
    return weft_wait(&chan->queue_, key, deadline, item);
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

static WEFT_NOINLINE int send_with_care(weft_chan_t *chan, const void *item,
                                        weft_deadline_t deadline, weft_key_t key)
{
    struct weft_waiter *receiver = chan->closed_ ? NULL : claim(chan, key, WEFT_WAIT_RECV);
    if (receiver != NULL) {
        return meet(chan, key, receiver->fiber, receiver->data, item);
    }
    if (chan->queue_.first == NULL && chan->used_ < chan->limit_) {
        put(chan, item);
        weft_port_unlock(key);
        return 0;
    }
    return wait_as(chan, key, WEFT_WAIT_SEND, (void *)item, deadline);
}

int weft_chan_send(weft_chan_t *chan, const void *item, weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -EPERM;
    }
    if (WEFT_CHECKS && WEFT_UNLIKELY(chan == NULL || item == NULL)) {
        return -EINVAL;
    }
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    if (!WEFT_FOR_SPEED || chan->queue_.first != NULL || chan->used_ >= chan->limit_) {
        return send_with_care(chan, item, deadline, key);
    }
    put(chan, item);
    weft_port_unlock(key);
    return 0;
}

/* Gives the room in the buffer to waiting senders. An ISR that comes during a pause sees that they
 * wait and leaves the room alone, or makes more and carries on. */
static void refill(weft_chan_t *chan, weft_key_t key)
{
    struct weft_fiber *claimed = NULL;
    for (;;) {
        weft_port_pause(key);
        struct weft_waiter *sender = chan->queue_.first;
        if (sender == NULL || chan->used_ >= chan->limit_) {
            break;
        }
        if (weft_waitq_pick(&chan->queue_, sender)) {
            put(chan, sender->data);
            weft_port_pause(key);
            weft_chain_append(&claimed, sender->fiber);
        }
    }
    weft_wake_chain(key, claimed, 0);
}

static WEFT_NOINLINE int recv_with_care(weft_chan_t *chan, void *item, weft_deadline_t deadline,
                                        weft_key_t key)
{
    while (chan->used_ == 0) {
        if (chan->closed_ || !waits(chan, WEFT_WAIT_SEND)) {
            return wait_as(chan, key, WEFT_WAIT_RECV, item, deadline);
        }
        struct weft_waiter *sender = chan->queue_.first;
        if (weft_waitq_pick(&chan->queue_, sender)) {
            return meet(chan, key, sender->fiber, item, sender->data);
        }
        weft_port_pause(key);
    }
    get(chan, item);
    refill(chan, key);
    return 0;
}

int weft_chan_recv(weft_chan_t *chan, void *item, weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -EPERM;
    }
    if (WEFT_CHECKS && WEFT_UNLIKELY(chan == NULL || item == NULL)) {
        return -EINVAL;
    }
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    if (!WEFT_FOR_SPEED || chan->queue_.first != NULL || chan->used_ == 0) {
        return recv_with_care(chan, item, deadline, key);
    }
    get(chan, item);
    weft_port_unlock(key);
    return 0;
}

void weft_chan_close(weft_chan_t *chan)
{
    weft_key_t key = weft_port_lock(&chan->queue_.lock);
    chan->closed_ = true;
    chan->limit_ = 0;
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
    return chan->closed_ || (sending ? chan->used_ < chan->limit_ : chan->used_ != 0);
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
    static const struct weft_case_type type = {try_send, probe, WEFT_WAIT_SEND};
    return make_case(&type, chan, (void *)item);
}

weft_case_t weft_case_recv(weft_chan_t *chan, void *item)
{
    static const struct weft_case_type type = {try_recv, probe, WEFT_WAIT_RECV};
    return make_case(&type, chan, item);
}

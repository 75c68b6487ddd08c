/* Select: one wait on several objects. Exactly one case takes effect. When several can, each is
 * as likely as the others. An array of cases can be used again, by one caller at a time. */
#ifndef WEFT_SELECT_H
#define WEFT_SELECT_H

#include <weft/chan.h>
#include <weft/events.h>
#include <weft/sem.h>

WEFT_BEGIN_C

/* All zero is a case that is switched off. */
typedef struct weft_case {
    int result; /* of the chosen case: 0, or -EPIPE for a closed channel */
    const struct weft_case_type *type_;
    struct weft_waitq *queue_;
    void *item_;
    struct weft_events_request request_;
    struct weft_waiter waiter_;
} weft_case_t;

weft_case_t weft_case_take(weft_sem_t *sem);
weft_case_t weft_case_events(weft_events_t *events, uint32_t mask, unsigned mode,
                             uint32_t *matched);

weft_case_t weft_case_send_(weft_chan_t *chan, const void *item);
weft_case_t weft_case_recv_(weft_chan_t *chan, void *item);

/* The channel is initialised by now. It is a bad case if the compiler can see that the caller's
 * object is smaller than an item. */
WEFT_INLINE weft_case_t weft_case_send(weft_chan_t *chan, const void *item)
{
    return weft_case_send_(weft_chan_if_fits_(chan, __builtin_object_size(item, 0)), item);
}

WEFT_INLINE weft_case_t weft_case_recv(weft_chan_t *chan, void *item)
{
    return weft_case_recv_(weft_chan_if_fits_(chan, __builtin_object_size(item, 0)), item);
}

#ifdef WEFT_CHAN_FOR_
#define weft_case_send(chan, ...) weft_case_send(WEFT_CHAN_FOR_(chan, __VA_ARGS__), __VA_ARGS__)
#define weft_case_recv(chan, ...) weft_case_recv(WEFT_CHAN_FOR_(chan, __VA_ARGS__), __VA_ARGS__)
#endif

/* Returns the index of the case that took effect, -ETIMEDOUT, or -code when interrupted. -EINVAL
 * for a bad case, for no case, and for waiting at both ends of one channel of capacity 0. */
int weft_select(weft_case_t *cases, size_t count, weft_deadline_t deadline);

WEFT_END_C

#endif

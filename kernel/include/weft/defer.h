/* Deferred calls: an ISR or a thread queues a call, and a fiber makes it.
 *
 * A queue's fiber makes the calls one at a time, first in first out, and yields between two. A call
 * may block, but must not call weft_exit. Every call that has been accepted is made. */
#ifndef WEFT_DEFER_H
#define WEFT_DEFER_H

#include <weft/chan.h>
#include <weft/fiber.h>

WEFT_BEGIN_C

typedef void (*weft_defer_fn_t)(void *arg, uintptr_t value);

/* Room for one call that waits. */
typedef struct {
    weft_defer_fn_t fn_;
    void *arg_;
    uintptr_t value_;
} weft_defer_slot_t;

typedef struct {
    weft_chan_t calls_;
    struct weft_fiber *fiber_;
    bool started_;
} weft_defer_queue_t;

/* Defines a static queue with room for `count` calls. */
#define WEFT_DEFER_QUEUE(name, count)                                                              \
    static weft_defer_slot_t name##_slots_[(count) > 0 ? (int)(count) : -1];                       \
    static weft_defer_queue_t name = {                                                             \
        WEFT_CHAN_INIT(name##_slots_, sizeof(weft_defer_slot_t), count), NULL, false}

/* -EINVAL for no slots. */
int weft_defer_init(weft_defer_queue_t *queue, weft_defer_slot_t *slots, size_t count);

int weft_defer_start_(weft_defer_queue_t *queue, weft_fiber_t *out, const weft_options_t *options);

/* Spawns the queue's fiber; calls may be queued before. `out` and `options` may be NULL.
 * -EBUSY if it has one, -EINVAL with an arg_size; otherwise fails as weft_spawn does. */
WEFT_INLINE int weft_defer_start(weft_defer_queue_t *queue, weft_fiber_t *out,
                                 const weft_options_t *options)
{
    int error = weft_use_priority_of_(options);
    return error != 0 ? error : weft_defer_start_(queue, out, options);
}

/* Queues fn(arg, value). The deadline is for room: 0, -ETIMEDOUT, -code when interrupted, -EPIPE
 * once the queue is closed, or -EDEADLK if its own fiber would have to wait. */
int weft_defer(weft_defer_queue_t *queue, weft_defer_fn_t fn, void *arg, uintptr_t value,
               weft_deadline_t deadline);

/* Anywhere. Refuses further calls. The fiber makes those that are queued, and ends; join it before
 * you free the queue. Shutting the fiber down closes the queue too. */
void weft_defer_close(weft_defer_queue_t *queue);

WEFT_END_C

#endif

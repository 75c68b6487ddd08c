/* Deferred calls: a channel of calls, and the fiber that empties it. */
#include "chan.h"

#include <weft/defer.h>

struct extension {
    weft_defer_queue_t *queue;
    bool calling;
    weft_exit_hook_t hook; /* last */
};

WEFT_INLINE struct extension *extension_of(const struct weft_fiber *fiber)
{
    return weft_fiber_extension(fiber, sizeof(struct extension));
}

/* Returns whether it had been started. */
static bool set_started(weft_defer_queue_t *queue, bool started)
{
    weft_key_t key = weft_port_lock(&queue->calls_.queue_.lock);
    bool earlier = queue->started_;
    queue->started_ = started;
    weft_port_unlock(key);
    return earlier;
}

/* -EPIPE does not prove it, since an interrupt may carry that code. */
static bool is_drained(weft_chan_t *calls)
{
    weft_key_t key = weft_port_lock(&calls->queue_.lock);
    bool drained = weft_chan_is_closed(calls) && calls->used_ == 0;
    weft_port_unlock(key);
    return drained;
}

/* An interrupt that finds no call to end is ignored. */
static void *make_calls(void *unused)
{
    struct extension *self = extension_of(weft_current());
    weft_chan_t *calls = &self->queue->calls_;
    for (;;) {
        if (weft_shutdown_requested()) {
            weft_chan_close(calls);
        }
        weft_defer_slot_t call;
        int result = weft_chan_recv(calls, &call, WEFT_FOREVER);
        if (result == 0) {
            self->calling = true;
            call.fn_(call.arg_, call.value_);
            self->calling = false;
            /* A queue that is never empty would otherwise keep the vCPU, timers and all. */
            if (weft_chan_count(calls) != 0) {
                weft_yield();
            }
        } else if (is_drained(calls)) {
            return unused;
        }
    }
}

static void end_fiber(struct weft_fiber *fiber)
{
    const struct extension *extension = extension_of(fiber);
    /* A vCPU with no id has been abandoned after a deadlock, which is reported as that. */
    if (extension->calling && weft_port_vcpu()->id != 0) {
        weft_panic_in(fiber, "exit in a deferred call");
    }
    WEFT_STORE_RELAXED(extension->queue->fiber_, NULL);
    set_started(extension->queue, false);
    weft_fiber_finish(fiber);
}

int weft_defer_init(weft_defer_queue_t *queue, weft_defer_slot_t *slots, size_t count)
{
    if (queue == NULL || count == 0) {
        return -WEFT_EINVAL;
    }
    queue->fiber_ = NULL;
    queue->started_ = false;
    return weft_chan_init(&queue->calls_, slots, sizeof *slots, count);
}

int weft_defer_start_(weft_defer_queue_t *queue, weft_fiber_t *out, const weft_options_t *options)
{
    if (queue == NULL || queue->calls_.size_ == 0 || (options != NULL && options->arg_size != 0)) {
        return -WEFT_EINVAL;
    }
    int error = weft_prepare_spawn();
    if (error != 0) {
        return error;
    }
    if (set_started(queue, true)) {
        return -WEFT_EBUSY;
    }
    weft_preempt_hold();
    struct weft_fiber *fiber;
    error = weft_fiber_create(&fiber, make_calls, NULL, options, sizeof(struct extension));
    if (error == 0) {
        *extension_of(fiber) = (struct extension){.queue = queue};
        WEFT_STORE_RELAXED(queue->fiber_, fiber);
        weft_fiber_start(fiber, end_fiber, out);
    } else {
        set_started(queue, false);
    }
    weft_preempt_release();
    return error;
}

int weft_defer(weft_defer_queue_t *queue, weft_defer_fn_t fn, void *arg, uintptr_t value,
               weft_deadline_t deadline)
{
    if (queue == NULL || fn == NULL) {
        return -WEFT_EINVAL;
    }
    bool waits_for_itself = deadline.private_ != 0 && weft_in_fiber() &&
                            weft_current() == WEFT_LOAD_RELAXED(queue->fiber_);
    weft_defer_slot_t call = {fn, arg, value};
    int result = weft_chan_send(&queue->calls_, &call, waits_for_itself ? WEFT_NO_WAIT : deadline);
    return waits_for_itself && result == -WEFT_ETIMEDOUT ? -WEFT_EDEADLK : result;
}

void weft_defer_close(weft_defer_queue_t *queue)
{
    weft_chan_close(&queue->calls_);
}

/* The fiber of a timer that has one. */
#include "timer.h"

static struct weft_timer_runner *runner_of(const struct weft_fiber *fiber)
{
    return weft_fiber_extension(fiber, sizeof(struct weft_timer_runner));
}

static void *run_fiber(void *unused)
{
    (void)unused;
    struct weft_timer_runner *runner = runner_of(weft_current());
    while (runner->timer != NULL) {
        if (runner->due) {
            weft_timer_call(runner);
        } else if (weft_timer_is_armed(runner->timer)) {
            weft_wait_uninterruptibly(&runner->queue, weft_port_lock(&runner->queue.lock));
        } else {
            weft_timer_part(runner->timer);
        }
    }
    runner->calling = true; /* what it waits for from here on is not the timer's to cancel */
    return NULL;
}

static void end_fiber(struct weft_fiber *fiber)
{
    struct weft_timer_runner *runner = runner_of(fiber);
    if (runner->timer != NULL) { /* the callback has called weft_exit */
        weft_timer_disarm(runner->timer);
        weft_timer_part(runner->timer);
    }
    weft_waitq_wake_all(&runner->queue, weft_port_lock(&runner->queue.lock), 0);
    weft_fiber_finish(fiber);
}

int weft_timer_spawn_(weft_timer_t *timer)
{
    timer->options_.arg_size = 0;
    timer->options_.joinable = false;
    struct weft_fiber *fiber;
    int error = weft_fiber_create(&fiber, run_fiber, NULL, &timer->options_,
                                  sizeof(struct weft_timer_runner));
    if (error == 0) {
        timer->runner_ = runner_of(fiber);
        *timer->runner_ = (struct weft_timer_runner){
            .timer = timer, .fiber = fiber, .queue.kind = WEFT_WAIT_TIMER};
        weft_fiber_set_traits(fiber, WEFT_TRAIT_PINNED, true);
        weft_fiber_start(fiber, end_fiber, NULL);
    }
    return error;
}

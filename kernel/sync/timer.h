/* What a timer and its fiber share. */
#ifndef WEFT_SYNC_TIMER_H
#define WEFT_SYNC_TIMER_H

#include "../core/wait.h"

#include <weft/timer.h>

/* Whoever calls a timer's callback: the extension of the timer's fiber, or else a record on the
 * idle stack for the length of one call. It is not in the timer, which a callback may stop and
 * free. */
struct weft_timer_runner {
    weft_timer_t *timer; /* NULL once the two have parted */
    struct weft_fiber *fiber;
    struct weft_waitq queue; /* the fiber between calls, or those who wait for it to end */
    bool due;
    bool calling;
    bool overruled; /* the timer was armed or disarmed during the call */
    bool stopping;
    weft_exit_hook_t hook; /* last */
};
_Static_assert(offsetof(struct weft_timer_runner, hook) + sizeof(weft_exit_hook_t) ==
                   sizeof(struct weft_timer_runner),
               "the hook ends the extension");

WEFT_INLINE bool weft_timer_is_armed(const weft_timer_t *timer)
{
    return timer->timeout_.link != NULL;
}

void weft_timer_disarm(weft_timer_t *timer);

/* Parts a timer from its runner. Unless it is armed, any vCPU may then start it. */
void weft_timer_part(weft_timer_t *timer);

/* Calls the callback, and arms the timer again if it should be. */
void weft_timer_call(struct weft_timer_runner *runner);

#endif

/* What the parts of a timer share.
 *
 * A call changes the timer's state under its vCPU's lock, and commits. The vCPU then brings the
 * sleep queue into line: at once if the caller runs on it, or else when it finds the timer in its
 * list of requests. Until then the timeout is out of date, and its expiry is ignored. */
#ifndef WEFT_SYNC_TIMER_H
#define WEFT_SYNC_TIMER_H

#include "../core/sleep_queue.h"
#include "../core/wait.h"

#include <weft/timer.h>

enum weft_timer_state {
    WEFT_TIMER_DISARMED,
    WEFT_TIMER_ARMED,
    WEFT_TIMER_DUE,   /* it has expired, and the callback has yet to begin */
    WEFT_TIMER_CALLED /* the callback has begun, and its result decides what follows */
};

/* Whoever calls a timer's callback: the extension of the timer's fiber, or else a record on the
 * idle stack for the length of one call. It is not in the timer, which a callback may stop and
 * free. The vCPU's lock guards it. */
struct weft_timer_runner {
    weft_timer_t *timer; /* NULL once the two have parted */
    struct weft_fiber *fiber;
    bool calling;
};

struct weft_timer_fiber_ops {
    /* Anywhere, before arming. Spawns the fiber if there is none and the caller can. */
    int (*prepare)(weft_timer_t *timer);
    /* These release the lock. The timer is due; or it is disarmed, and has a runner. */
    void (*fire)(weft_timer_t *timer, weft_key_t key);
    void (*dismiss)(struct weft_timer_runner *runner, weft_key_t key);
};

#if WEFT_PORT_MANY_VCPUS

/* Takes the lock of the timer's vCPU, and returns that. An idle timer has none, and gives NULL. */
struct weft_vcpu *weft_timer_lock(const weft_timer_t *timer, weft_key_t *key);
/* The same, but an idle timer is given a vCPU. The caller goes on to weft_timer_commit. */
struct weft_vcpu *weft_timer_claim(weft_timer_t *timer, weft_key_t *key);
/* With no lock held, after a request. */
void weft_timers_kick(struct weft_vcpu *vcpu);
/* On the vCPU. If it has been shut down, cancels the timers in its sleep queue. */
void weft_timers_heed_shutdown(struct weft_vcpu *vcpu);

#define weft_timer_owner(timer) WEFT_LOAD_RELAXED((timer)->private_.owner)
#define weft_timer_disown(timer) WEFT_PUBLISH((timer)->private_.owner, NULL)
#define weft_timers_of(vcpu) (&(vcpu)->timers)
#define weft_timers_are_shut_down(vcpu) ((vcpu)->shut_down)

#else

extern struct weft_timer_lists weft_the_timers;

#define weft_timer_lock(timer, key) (*(key) = weft_port_lock(NULL), weft_timer_owner(timer))
#define weft_timer_claim weft_timer_lock
#define weft_timers_kick(vcpu) ((void)(vcpu))
#define weft_timers_heed_shutdown(vcpu) ((void)(vcpu))
#define weft_timer_owner(timer) ((void)(timer), weft_port_vcpu())
#define weft_timer_disown(timer) ((void)(timer))
#define weft_timers_of(vcpu) ((void)(vcpu), &weft_the_timers)
#define weft_timers_are_shut_down(vcpu) ((void)(vcpu), false)

#endif

/* All that follows is called under the lock of the timer's vCPU, and releases it if given a key. */

/* Moves the timer to the end of one of its vCPU's lists, and asks for that vCPU's attention. */
void weft_timer_move_to(weft_timer_t *timer, struct weft_link *list);

/* The first timer of a list, or NULL. */
WEFT_INLINE weft_timer_t *weft_timers_first(const struct weft_link *list)
{
    return list->next != list ? WEFT_CONTAINER(list->next, weft_timer_t, private_.link) : NULL;
}

/* If nothing needs the timer any more, lets go of it, releases the lock and returns true. */
bool weft_timer_let_go(weft_timer_t *timer, weft_key_t key);

/* Anywhere. Leaves a timer that is armed or disarmed for its vCPU to requeue. */
WEFT_INLINE void weft_timer_request(weft_timer_t *timer, weft_key_t key)
{
    struct weft_vcpu *vcpu = weft_timer_owner(timer);
    if (!weft_timer_let_go(timer, key)) {
        weft_timer_move_to(timer, &weft_timers_of(vcpu)->requests);
        weft_port_unlock(key);
        weft_timers_kick(vcpu);
    }
}

/* Anywhere. Acts on a change of state. */
void weft_timer_commit(weft_timer_t *timer, weft_key_t key);

/* On its vCPU. Puts the timeout where the state says. Nothing else here adds or removes one. */
void weft_timer_requeue(weft_timer_t *timer, weft_key_t key);

/* Calls the callback of a timer that is due, and arms the timer again if it should be. */
void weft_timer_call(struct weft_timer_runner *runner, weft_key_t key);

/* Weak: only a program that stops timers links it. Serves the request of a timer that has stoppers
 * and no runner. */
void weft_timer_end_stops(weft_timer_t *timer, weft_key_t key) __attribute__((weak));

/* `us` after `from`, or never, as weft_after has it. */
WEFT_INLINE uint64_t weft_timer_later(uint64_t from, uint64_t us)
{
    return us >> 62U != 0 ? UINT64_MAX : from + us;
}

WEFT_INLINE void weft_timer_arm(weft_timer_t *timer, uint64_t due_at)
{
    timer->private_.state = WEFT_TIMER_ARMED;
    timer->private_.due_at = due_at;
    timer->private_.fire_at = due_at;
}

#endif

/* The sleep queue. Most timeouts are removed long before they are due, so a new one only joins a
 * list. The idle context sorts that into a heap when it has to know which comes first. No ISR
 * touches either, and code on the vCPU keeps other fibers out. */
#ifndef WEFT_CORE_SLEEP_QUEUE_H
#define WEFT_CORE_SLEEP_QUEUE_H

#include "vcpu.h"

#define WEFT_ORDER_TIMER 1U

/* Weak: every timeout is a fiber's unless the program uses timers. */
void weft_timer_expire(struct weft_timeout *timeout) __attribute__((weak));
/* Answers WEFT_ATTENTION_TIMERS. In a handler both leave the callbacks to the idle context. */
void weft_timers_serve(struct weft_vcpu *vcpu) __attribute__((weak));
/* With many vCPUs: one has begun; one has ended; the child of a fork has none. */
void weft_timers_open(struct weft_vcpu *vcpu) __attribute__((weak));
void weft_timers_close(struct weft_vcpu *vcpu) __attribute__((weak));
void weft_timers_forget(void) __attribute__((weak));

/* Stores `timeout`, which may be NULL, at `link`. */
WEFT_INLINE void weft_timeout_attach(struct weft_timeout **link, struct weft_timeout *timeout)
{
    *link = timeout;
    if (timeout != NULL) {
        timeout->link = link;
    }
}

/* Onto a list, which is a heap with no order and no second children. */
WEFT_INLINE void weft_timeout_push(struct weft_timeout **list, struct weft_timeout *timeout)
{
    weft_timeout_attach(&timeout->children[0], *list);
    timeout->link = list;
    *list = timeout;
}

WEFT_INLINE void weft_sleepq_add(struct weft_vcpu *vcpu, struct weft_timeout *timeout,
                                 uint64_t deadline)
{
    struct weft_sleep_queue *queue = &vcpu->sleepers;
    timeout->deadline = deadline;
    if (WEFT_UNLIKELY(deadline < queue->armed)) {
        weft_vcpu_notify(vcpu, WEFT_ATTENTION_REARM);
    }
    timeout->children[1] = NULL;
    weft_timeout_push(&queue->unsorted, timeout);
}

/* Makes one heap of two, either of which may be empty, and stores it at `link`. */
void weft_timeouts_merge(struct weft_timeout **link, struct weft_timeout *a,
                         struct weft_timeout *b);

/* Under weft_preempt_lock, for a timeout that is queued, sorted or not, on any vCPU. */
WEFT_INLINE void weft_sleepq_remove_and_unlock(struct weft_timeout *timeout, weft_key_t key)
{
    struct weft_timeout **link = timeout->link;
    struct weft_timeout *first = timeout->children[0];
    struct weft_timeout *second = timeout->children[1];
    timeout->link = NULL;
    if (WEFT_LIKELY(second == NULL)) {
        weft_timeout_attach(link, first);
        weft_preempt_unlock(key);
    } else {
        weft_preempt_hold();
        weft_preempt_unlock(key);
        weft_timeouts_merge(link, first, second);
        weft_preempt_release();
    }
}

WEFT_INLINE void weft_sleepq_remove(struct weft_timeout *timeout)
{
    weft_sleepq_remove_and_unlock(timeout, weft_preempt_lock());
}

#ifdef WEFT_PORT_WHEEL_SLOTS
/* Returns false for a timeout that is too near or too far. */
bool weft_wheel_add(struct weft_sleep_queue *queue, struct weft_timeout *timeout, uint64_t now);
/* Moves slots to the heap until the first timeout of all is there. */
void weft_wheel_turn(struct weft_sleep_queue *queue);
#define weft_wheel_now() weft_port_now()
#define weft_wheel_is_empty(vcpu) ((vcpu)->wheel.marked == 0)
#else
#define weft_wheel_add(queue, timeout, now) ((void)(now), false)
#define weft_wheel_turn(queue) ((void)(queue))
#define weft_wheel_now() 0
#define weft_wheel_is_empty(vcpu) true
#endif

/* Brings the first timeout to the top of the heap, and returns its deadline or UINT64_MAX. */
uint64_t weft_sleepq_sort(struct weft_sleep_queue *queue);

WEFT_INLINE bool weft_sleepq_is_empty(const struct weft_vcpu *vcpu)
{
    return vcpu->sleepers.unsorted == NULL && vcpu->sleepers.heap == NULL &&
           weft_wheel_is_empty(vcpu);
}

/* In the idle context. Ends the waits and fires the timers that are due by `now`, and sets the
 * alarm. The time stands still meanwhile, so a timer that re-arms itself cannot keep this going. */
void weft_sleepq_expire(struct weft_vcpu *vcpu, uint64_t now);

#endif

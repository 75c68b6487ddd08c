/* The clock and sleep. */
#include "wait.h"

uint64_t weft_now(void)
{
    return weft_port_now();
}

uint64_t weft_deadline_in_(uint64_t us)
{
    return weft_deadline_inline_(us);
}

int weft_sleep_until(weft_deadline_t deadline)
{
    if (WEFT_CHECKS && !weft_vcpu_can_switch(weft_port_vcpu())) {
        return -EPERM;
    }
    if (deadline.private_ == 0) {
        weft_yield();
        return 0;
    }
    struct weft_waitq nobody;
    weft_waitq_init(&nobody, WEFT_WAIT_SLEEP);
    weft_port_lock_prefer(&nobody.lock);
    struct weft_waiter waiter;
    int error = weft_wait_enlist(&nobody, weft_port_lock(&nobody.lock), &waiter);
    return error != 0 ? error : weft_wait_suspend_as(&waiter, 0, deadline.private_);
}

int weft_sleep(uint64_t us)
{
    return weft_sleep_until(weft_after(us));
}

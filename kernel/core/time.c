/* The clock and sleep. */
#include "wait.h"

uint64_t weft_now(void)
{
    return weft_port_now();
}

int weft_sleep_until(weft_deadline_t deadline)
{
    if (WEFT_CHECKS && !weft_can_switch()) {
        return -WEFT_EPERM;
    }
    if (deadline.private_ == 0) {
        weft_yield();
        return 0;
    }
    struct weft_waitq nobody;
    weft_waitq_init_own(&nobody, WEFT_WAIT_SLEEP);
    int result = weft_wait_until(&nobody, weft_port_lock(&nobody.lock), deadline, NULL);
    return weft_wait_expired() ? 0 : result;
}

int weft_sleep(uint64_t us)
{
    return weft_sleep_until(weft_after(us));
}

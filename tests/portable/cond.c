#include "support.h"

struct monitor {
    weft_mutex_t mutex;
    weft_cond_t cond;
};

static int await_signal(void *arg)
{
    struct monitor *monitor = arg;
    weft_mutex_lock(&monitor->mutex);
    int result = weft_cond_wait(&monitor->cond, &monitor->mutex, WEFT_FOREVER);
    weft_mutex_unlock(&monitor->mutex); /* panics unless the wait has locked it again */
    return result;
}

static int signal_under_lock(void *arg)
{
    struct monitor *monitor = arg;
    weft_mutex_lock(&monitor->mutex);
    weft_cond_signal(&monitor->cond);
    weft_mutex_unlock(&monitor->mutex);
    return 0;
}

static int broadcast(void *cond)
{
    weft_cond_broadcast(cond);
    return 0;
}

TEST(cond_signal_wakes_one_and_broadcast_all)
{
    struct monitor monitor = {WEFT_MUTEX_INIT, WEFT_COND_INIT};
    for (const char *mark = "abcd"; *mark != '\0'; mark++) {
        park_call(await_signal, &monitor, *mark, 0);
    }
    signal_under_lock(&monitor);
    test_settle();
    CHECK_ORDER("a");
    call_in_interrupt(broadcast, &monitor.cond);
    test_settle();
    CHECK_ORDER("bcd");
}

TEST(cond_forgets_a_signal_that_nobody_awaits)
{
    struct monitor monitor = {0};
    poison(&monitor.cond, sizeof monitor.cond);
    weft_cond_init(&monitor.cond);
    weft_cond_signal(&monitor.cond);
    weft_cond_broadcast(&monitor.cond);
    weft_mutex_lock(&monitor.mutex);
    CHECK_EQ(weft_cond_wait(&monitor.cond, &monitor.mutex, weft_after(SHORT_US)), -ETIMEDOUT);
    weft_mutex_unlock(&monitor.mutex);
}

TEST(cond_wait_that_fails_still_waits_for_the_mutex)
{
    struct monitor monitor = {0};
    weft_fiber_t waiter = park_call(await_signal, &monitor, 0, 0);
    weft_mutex_lock(&monitor.mutex);
    CHECK_OK(weft_shutdown(waiter, true));
    run_until_blocked(waiter);
    CHECK_OK(weft_interrupt(waiter, EINTR));
    CHECK_STATE(waiter, WEFT_WAITING);
    weft_mutex_unlock(&monitor.mutex);
    CHECK_EQ(test_join(waiter), -ECANCELED);
}

TEST(cond_wait_releases_and_restores_every_level)
{
    struct monitor monitor = {WEFT_MUTEX_INIT_RECURSIVE, WEFT_COND_INIT};
    weft_mutex_lock(&monitor.mutex);
    weft_mutex_lock(&monitor.mutex);
    weft_fiber_t signaller = park_call(signal_under_lock, &monitor, 0, 1);
    CHECK_OK(await_signal(&monitor));
    CHECK_EQ(priority_of(weft_self()), 0);
    test_join(signaller);
    weft_fiber_t rival = park_call(lock_and_unlock, &monitor.mutex, 0, 0);
    weft_mutex_unlock(&monitor.mutex);
    CHECK_STATE(rival, WEFT_WAITING);
    weft_mutex_unlock(&monitor.mutex);
    CHECK_OK(test_join(rival));
}

TEST(cond_wait_that_shutdown_refuses_lets_others_have_the_mutex)
{
    struct monitor monitor = {0};
    weft_mutex_lock(&monitor.mutex);
    weft_fiber_t rival = park_call(lock_and_unlock, &monitor.mutex, 0, -1);
    CHECK_OK(weft_shutdown(weft_self(), true));
    for (int i = 0; weft_fiber_state(rival) != WEFT_DONE; i++) {
        CHECK(i < 1000);
        CHECK_EQ(weft_cond_wait(&monitor.cond, &monitor.mutex, WEFT_FOREVER), -ECANCELED);
    }
    weft_mutex_unlock(&monitor.mutex);
}

static int wait_without_the_mutex(void *arg)
{
    struct monitor *monitor = arg;
    return weft_cond_wait(&monitor->cond, &monitor->mutex, WEFT_FOREVER);
}

TEST(cond_wait_needs_the_mutex)
{
    struct monitor monitor = {0};
    CHECK_EQ(wait_without_the_mutex(&monitor), -EPERM);
    weft_mutex_lock(&monitor.mutex);
    CHECK_EQ(call_in_fiber(wait_without_the_mutex, &monitor), -EPERM);
    CHECK_EQ(call_in_interrupt(wait_without_the_mutex, &monitor), -EPERM);
    CHECK_EQ(weft_cond_wait(NULL, &monitor.mutex, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_cond_wait(&monitor.cond, NULL, WEFT_FOREVER), -EINVAL);
    weft_mutex_unlock(&monitor.mutex);
}

/* Interrupts and shutdown. waits.c tries them on every kind of wait. */
#include "support.h"

#include <limits.h>

TEST(interrupt_ends_a_sleep_without_a_switch)
{
    static const int codes[] = {1, ETIMEDOUT, EAGAIN, ECANCELED, INT_MAX};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        weft_fiber_t sleeper = park_call(sleep_for_ever, NULL, 's', WEFT_PRIORITY_MAX);
        CHECK_OK(weft_interrupt(sleeper, codes[i]));
        test_mark('m');
        CHECK_EQ(test_join(sleeper), -codes[i]);
        CHECK_ORDER("ms");
    }
}

TEST(interrupt_needs_a_positive_code)
{
    CHECK_EQ(weft_interrupt(weft_self(), 0), -EINVAL);
    CHECK_EQ(weft_interrupt(weft_self(), -EINTR), -EINVAL);
    CHECK_EQ(weft_interrupt_pending(), 0);
}

TEST(interrupt_stays_pending_and_the_first_code_wins)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t self = weft_self();
    CHECK_OK(call_in_interrupt(interrupt_fiber, &self));
    CHECK_OK(weft_interrupt(self, EIO));
    weft_yield();
    CHECK_OK(weft_sleep(0));
    CHECK_EQ(weft_sem_try_take(&sem), -ETIMEDOUT);
    CHECK_EQ(weft_sleep(LONG_US), -EINTR);
    CHECK_OK(weft_sleep(SHORT_US));
}

TEST(interrupt_can_be_polled_and_cleared)
{
    CHECK_EQ(weft_interrupt_clear(), 0);
    CHECK_OK(weft_interrupt(weft_self(), INT_MAX));
    CHECK(!weft_shutdown_requested());
    CHECK_EQ(weft_interrupt_pending(), INT_MAX);
    CHECK_EQ(weft_interrupt_clear(), INT_MAX);
    CHECK_EQ(weft_interrupt_pending(), 0);
    CHECK_OK(weft_sleep(SHORT_US));
}

static int sleep_twice(void *unused)
{
    CHECK_EQ(sleep_for_ever(unused), -EINTR);
    return sleep_for_ever(unused);
}

TEST(interrupt_of_a_fiber_that_is_already_woken_is_kept)
{
    weft_fiber_t sleeper = park_call(sleep_twice, NULL, 0, 0);
    CHECK_OK(weft_interrupt(sleeper, EINTR));
    CHECK_OK(weft_interrupt(sleeper, EIO));
    CHECK_EQ(test_join(sleeper), -EIO);
}

static void *leave_flags_set(void *unused)
{
    CHECK_EQ(weft_interrupt_pending(), 0);
    CHECK(!weft_shutdown_requested());
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    CHECK_OK(weft_shutdown(weft_self(), true));
    return unused;
}

TEST(interrupt_and_shutdown_do_not_pass_to_the_next_fiber_on_a_stack)
{
    for (int i = 0; i <= TEST_FIBERS; i++) {
        test_join(test_spawn(leave_flags_set, NULL, 0));
    }
}

/* One of each object that has a wait without a time, all held up until `gate` is given. */
struct clean_up {
    weft_sem_t gate;
    weft_mutex_t mutex;
    weft_group_t group;
    weft_timer_t timer;
    weft_fiber_t fiber;
};

static uint64_t wait_at_gate(void *gate)
{
    test_mark('t');
    CHECK_OK(take_sem(gate));
    return 0;
}

static void *lock_until_gate(void *arg)
{
    struct clean_up *scene = arg;
    weft_mutex_lock(&scene->mutex);
    CHECK_OK(take_sem(&scene->gate));
    weft_mutex_unlock(&scene->mutex);
    return NULL;
}

static int clean_up(void *arg)
{
    struct clean_up *scene = arg;
    CHECK_OK(weft_timer_stop(&scene->timer));
    test_mark('1');
    weft_mutex_lock(&scene->mutex);
    weft_mutex_unlock(&scene->mutex);
    test_mark('2');
    CHECK_OK(weft_join(scene->fiber, NULL));
    test_mark('3');
    CHECK_OK(weft_group_join(&scene->group));
    CHECK_EQ(sleep_for_ever(NULL), -ECANCELED);
    return weft_interrupt_pending();
}

TEST(clean_up_calls_outlast_interrupt_and_shutdown)
{
    struct clean_up scene = {0};
    weft_timer_init(&scene.timer, wait_at_gate, &scene.gate, POOLED);
    CHECK_OK(weft_timer_start(&scene.timer, 1, false));
    CHECK_OK(weft_sleep(SHORT_US));
    test_settle();
    CHECK_OK(weft_spawn(NULL, lock_until_gate, &scene, POOLED));
    scene.fiber = test_spawn(await_sem, &scene.gate, 0);
    CHECK_OK(weft_group_spawn(&scene.group, NULL, await_sem, &scene.gate, POOLED));
    weft_fiber_t cleaner = park_call(clean_up, &scene, '4', 0);
    for (int step = 0; step < 4; step++) {
        CHECK_OK(weft_interrupt(cleaner, EINTR + step));
        CHECK_OK(weft_shutdown(cleaner, true));
        CHECK_STATE(cleaner, WEFT_WAITING);
        test_mark('-');
        CHECK_OK(give_sem(&scene.gate));
        test_settle();
    }
    CHECK_EQ(test_join(cleaner), EINTR);
    CHECK_ORDER("t-1-2-3-4");
}

static int shut_down(void *fiber)
{
    return weft_shutdown(*(weft_fiber_t *)fiber, true);
}

TEST(shutdown_ends_a_sleep_from_anywhere)
{
    weft_fiber_t sleeper = park_call(sleep_for_ever, NULL, 0, 0);
    CHECK_OK(weft_shutdown(sleeper, false));
    CHECK_STATE(sleeper, WEFT_WAITING);
    CHECK_OK(call_in_interrupt(shut_down, &sleeper));
    CHECK_EQ(test_join(sleeper), -ECANCELED);
}

TEST(shutdown_lasts_until_it_is_switched_off)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    CHECK_OK(weft_shutdown(weft_self(), true));
    CHECK_EQ(weft_interrupt_clear(), 0);
    for (int i = 0; i < 40; i++) {
        CHECK(weft_shutdown_requested());
        CHECK_EQ(weft_sleep(LONG_US), -ECANCELED);
    }
    CHECK_EQ(weft_sem_try_take(&sem), -ETIMEDOUT);
    CHECK_OK(weft_shutdown(weft_self(), false));
    CHECK(!weft_shutdown_requested());
    CHECK_OK(weft_sleep(SHORT_US));
}

TEST(shutdown_loses_no_interrupt)
{
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    CHECK_OK(weft_shutdown(weft_self(), true));
    CHECK_EQ(sleep_for_ever(NULL), -ECANCELED);
    CHECK_OK(weft_shutdown(weft_self(), false));
    CHECK_EQ(sleep_for_ever(NULL), -EINTR);
}

static int work_on_regardless(void *stop)
{
    CHECK_OK(weft_shutdown(weft_self(), true));
    while (!*(bool *)stop) {
        test_spin(10);
        sleep_for_ever(NULL);
    }
    return 0;
}

/* Together they always have one ready, so merely pausing each would not be enough. */
TEST(shutdown_ignored_by_many_starves_no_lower_priority)
{
    bool stop = false;
    weft_fiber_t stubborn[3];
    for (size_t i = 0; i < COUNT_OF(stubborn); i++) {
        stubborn[i] = start_call(work_on_regardless, &stop, 0, WEFT_PRIORITY_MAX);
    }
    test_join(start_call(do_nothing, NULL, 0, WEFT_PRIORITY_MIN));
    stop = true;
    for (size_t i = 0; i < COUNT_OF(stubborn); i++) {
        test_join(stubborn[i]);
    }
}

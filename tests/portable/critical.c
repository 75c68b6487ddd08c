/* Critical sections. waits.c tries every kind of wait in one. */
#include "support.h"

#define TICKS 100U
#define TICK_US 50U

static unsigned ticks; /* guarded by the critical section alone */

static void count_tick(void)
{
    weft_critical_t earlier = weft_critical_enter();
    ticks++;
    weft_critical_leave(earlier);
}

TEST(critical_section_keeps_an_interrupt_out_until_the_outermost_leave)
{
    board_timer_start(TICK_US, count_tick);
    for (unsigned seen = 0; seen < TICKS;) {
        weft_critical_t outer = weft_critical_enter();
        seen = ticks;
        weft_critical_leave(weft_critical_enter());
        test_spin(UINT64_C(2) * TICK_US);
        CHECK_EQ(ticks, seen);
        weft_critical_leave(outer);
        CHECK_OK(weft_sleep(TICK_US));
    }
    board_timer_stop();
}

struct objects {
    weft_sem_t sem;
    weft_chan_t chan;
    weft_events_t events;
};

static int wake_inside(void *arg)
{
    struct objects *objects = arg;
    weft_critical_t earlier = weft_critical_enter();
    CHECK_OK(weft_sem_give(&objects->sem));
    CHECK_EQ(weft_sem_try_take(&objects->sem), -ETIMEDOUT);
    CHECK_OK(weft_chan_send(&objects->chan, "x", WEFT_NO_WAIT));
    char item = 0;
    weft_case_t cases[] = {weft_case_take(&objects->sem), weft_case_recv(&objects->chan, &item)};
    CHECK_EQ(weft_select(cases, 2, WEFT_NO_WAIT), 1);
    weft_events_set(&objects->events, 1);
    CHECK_EQ(weft_events_clear(&objects->events, 1), 1);
    test_mark(item);
    weft_critical_leave(earlier);
    return 0;
}

TEST(critical_section_admits_calls_that_do_not_block_from_anywhere)
{
    int (*const places[])(call_t, void *) = {call_in_fiber, call_in_interrupt, call_in_callback};
    char slot;
    struct objects objects = {WEFT_SEM_INIT(0), WEFT_CHAN_INIT(&slot, 1, 1), WEFT_EVENTS_INIT(0)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        weft_fiber_t waiter = park_call(take_sem, &objects.sem, 'w', WEFT_PRIORITY_MAX);
        CHECK_OK(places[i](wake_inside, &objects));
        CHECK_OK(test_join(waiter));
        CHECK_ORDER("xw");
    }
}

TEST(critical_section_holds_off_an_urgent_fiber_until_its_end)
{
    require_preemption();
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t urgent = park_call(take_sem, &sem, 'u', WEFT_PRIORITY_URGENT(0));
    weft_critical_t outer = weft_critical_enter();
    CHECK_OK(give_sem(&sem));
    weft_critical_leave(weft_critical_enter());
    test_mark('a');
    weft_critical_leave(outer);
    test_mark('b');
    CHECK_ORDER("aub");
    CHECK_OK(test_join(urgent));
}

TEST(critical_section_leaves_the_caller_a_fiber)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_sem_t sem = WEFT_SEM_INIT(1);
    weft_timer_t timer = WEFT_TIMER_INIT(give_in_callback, &sem);
    weft_fiber_t sleeper = park_call(sleep_for_ever, NULL, 0, 0);
    weft_critical_t earlier = weft_critical_enter();
    CHECK_STATE(weft_self(), WEFT_RUNNING);
    CHECK_OK(take_sem(&sem));
    CHECK_OK(lock_and_unlock(&mutex));
    CHECK_OK(weft_timer_start(&timer, 1, false));
    CHECK_OK(weft_interrupt(sleeper, EINTR));
    weft_fiber_t child = test_spawn(return_argument, AS_POINTER(7), 0);
    weft_critical_leave(earlier);
    CHECK_OK(take_sem(&sem));
    CHECK_OK(weft_timer_stop(&timer));
    CHECK_EQ(test_join(sleeper), -EINTR);
    CHECK_EQ(test_join(child), 7);
}

TEST_PLAIN(critical_section_refuses_run)
{
    weft_critical_t earlier = weft_critical_enter();
    CHECK_EQ(weft_run(return_argument, NULL, POOLED), -EPERM);
    weft_critical_leave(earlier);
    CHECK_OK(weft_run(return_argument, NULL, POOLED));
}

#if WEFT_CHECKS
TEST(critical_section_refuses_to_switch_and_keeps_an_interrupt_pending)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t other = start_call(do_nothing, NULL, 'o', 0);
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    weft_critical_t earlier = weft_critical_enter();
    CHECK_EQ(weft_sleep(SHORT_US), -EPERM);
    CHECK_EQ(weft_sleep(0), -EPERM);
    CHECK_EQ(weft_yield_to(other), -EPERM);
    CHECK_EQ(weft_join(other, NULL), -EPERM);
    CHECK_EQ(take_sem(&sem), -EPERM);
    weft_critical_leave(earlier);
    CHECK_ORDER("");
    CHECK_EQ(take_sem(&sem), -EINTR);
    CHECK_OK(test_join(other));
}

TEST(panic_on_yield_in_a_critical_section)
{
    test_expect_panic("main", "yield");
    weft_critical_enter();
    weft_yield();
}

TEST(panic_on_exit_in_a_critical_section)
{
    test_expect_panic("main", "exit");
    weft_critical_enter();
}

static int lock_inside(void *mutex)
{
    weft_critical_enter();
    weft_mutex_lock(mutex);
    return 0;
}

TEST(panic_on_waiting_for_a_mutex_in_a_critical_section)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_mutex_lock(&mutex);
    test_expect_panic("helper", "mutex locked");
    call_in_fiber(lock_inside, &mutex);
}
#endif

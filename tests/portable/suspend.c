/* Suspending and resuming. */
#include "support.h"

static int suspend_self(void *unused)
{
    (void)unused;
    return weft_suspend(weft_self());
}

static int resume(void *fiber)
{
    return weft_resume(*(weft_fiber_t *)fiber);
}

static void check_stays_suspended(weft_fiber_t fiber)
{
    CHECK_OK(weft_sleep(SHORT_US));
    CHECK_STATE(fiber, WEFT_SUSPENDED);
    CHECK_EQ(weft_yield_to(fiber), -WEFT_EBUSY);
    CHECK_ORDER("");
}

TEST(suspended_fiber_does_not_run_until_one_resume)
{
    weft_fiber_t fiber = start_call(do_nothing, NULL, 'f', 1);
    CHECK_OK(weft_resume(fiber));
    CHECK_OK(weft_suspend(fiber));
    CHECK_OK(call_in_callback(suspend_fiber, &fiber));
    CHECK_OK(weft_set_priority(fiber, -1));
    check_stays_suspended(fiber);
    CHECK_OK(weft_resume(fiber));
    weft_yield();
    CHECK_ORDER(""); /* it has the new priority */
    CHECK_OK(test_join(fiber));
    CHECK_ORDER("f");
    CHECK_EQ(weft_suspend(fiber), -WEFT_ESRCH);
    CHECK_EQ(weft_resume(fiber), -WEFT_ESRCH);
}

TEST(fiber_suspends_itself_and_an_interrupt_resumes_it)
{
    weft_fiber_t fiber = start_call(suspend_self, NULL, 'f', 1);
    check_stays_suspended(fiber);
    CHECK_EQ(call_in_interrupt(suspend_fiber, &fiber), -WEFT_EPERM);
    CHECK_OK(call_in_interrupt(resume, &fiber));
    CHECK_OK(test_join(fiber));
    CHECK_ORDER("f");
}

TEST(wait_goes_on_while_its_fiber_is_suspended)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = park_call(take_sem, &sem, 'f', 1);
    CHECK_OK(weft_suspend(fiber) | weft_resume(fiber));
    CHECK_STATE(fiber, WEFT_WAITING);
    CHECK_OK(weft_suspend(fiber));
    CHECK_OK(give_sem(&sem));
    check_stays_suspended(fiber);
    CHECK_EQ(weft_sem_count(&sem), 0);
    CHECK_OK(weft_resume(fiber));
    CHECK_OK(test_join(fiber));
    CHECK_ORDER("f");
}

TEST(shutdown_ends_a_suspension)
{
    weft_fiber_t fiber = start_call(suspend_self, NULL, 'f', 1);
    check_stays_suspended(fiber);
    CHECK_OK(weft_shutdown(fiber, true));
    CHECK_EQ(weft_suspend(fiber), -WEFT_ECANCELED);
    CHECK_OK(test_join(fiber));
    CHECK_ORDER("f");
}

static int suspend_then_resume(void *fiber)
{
    CHECK_OK(suspend_fiber(fiber));
    CHECK_OK(weft_sleep(10 * SHORT_US));
    while (weft_fiber_state(*(weft_fiber_t *)fiber) != WEFT_SUSPENDED) {
        CHECK_OK(weft_sleep(SHORT_US));
    }
    test_mark('r');
    return resume(fiber);
}

TEST(preempted_cooperative_fiber_ends_its_turn_before_it_is_suspended)
{
    require_preemption();
    weft_fiber_t self = weft_self();
    weft_fiber_t urgent = start_call(suspend_then_resume, &self, 0, WEFT_PRIORITY_URGENT(0));
    test_mark('m');
    weft_yield();
    CHECK_ORDER("mr");
    CHECK_OK(test_join(urgent));
}

TEST(preempted_background_fiber_is_suspended_at_once)
{
    require_preemption();
    weft_fiber_t self = weft_self();
    CHECK_OK(weft_set_priority(self, WEFT_PRIORITY_BACKGROUND(0)));
    weft_fiber_t higher = start_call(suspend_then_resume, &self, 0, 0);
    CHECK_ORDER("r");
    CHECK_OK(test_join(higher));
}

TEST(fiber_cannot_suspend_itself_in_a_critical_section)
{
    if (!WEFT_CHECKS) {
        test_skip("CHECKS=0");
    }
    weft_critical_t earlier = weft_critical_enter();
    int result = weft_suspend(weft_self());
    weft_critical_leave(earlier);
    CHECK_EQ(result, -WEFT_EPERM);
}

#include "support.h"

static void *mark_after_a_sleep(void *mark)
{
    CHECK_OK(weft_sleep(SHORT_US));
    return mark_argument(mark);
}

static void *leave_a_sleeper(void *mark)
{
    CHECK_OK(weft_spawn(NULL, mark_after_a_sleep, mark, POOLED));
    return mark_argument(AS_POINTER('f'));
}

TEST_PLAIN(run_waits_for_every_fiber_and_can_be_repeated)
{
    CHECK_OK(weft_run(leave_a_sleeper, AS_POINTER('a'), POOLED));
    CHECK_ORDER("fa");
    CHECK_OK(weft_run(leave_a_sleeper, AS_POINTER('b'), POOLED));
    CHECK_ORDER("fb");
}

static uint64_t spawn_late(void *unused)
{
    (void)unused;
    CHECK_OK(weft_spawn(NULL, mark_after_a_sleep, AS_POINTER('t'), POOLED));
    return 0;
}

static void *start_timer(void *timer)
{
    CHECK_OK(weft_timer_start(timer, SHORT_US, false));
    return NULL;
}

TEST_PLAIN(run_waits_for_an_armed_timer)
{
    weft_timer_t timer = WEFT_TIMER_INIT(spawn_late, NULL);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(weft_run(start_timer, &timer, POOLED));
        CHECK_ORDER("t");
    }
}

static void *start_and_cancel(void *timer)
{
    CHECK_OK(weft_timer_start(timer, LONG_US, true));
    CHECK_OK(weft_timer_cancel(timer));
    return NULL;
}

TEST_PLAIN(run_does_not_wait_for_a_cancelled_timer)
{
    weft_timer_t timer;
    uint64_t start = weft_now();
    weft_timer_init(&timer, spawn_late, NULL, NULL);
    CHECK_OK(weft_run(start_and_cancel, &timer, POOLED));
    weft_timer_init(&timer, spawn_late, NULL, POOLED);
    CHECK_OK(weft_run(start_and_cancel, &timer, POOLED));
    CHECK(weft_now() - start < LONG_US);
    CHECK_ORDER("");
}

static int run_nested(void *unused)
{
    (void)unused;
    return weft_run(mark_argument, AS_POINTER('x'), POOLED);
}

TEST(run_nested_is_busy)
{
    CHECK_EQ(run_nested(NULL), -EBUSY);
    CHECK_EQ(call_in_callback(run_nested, NULL), -EBUSY);
    CHECK_ORDER("");
}

TEST_PLAIN(run_fails_as_spawn_does)
{
    weft_stack_pool_t empty = {0};
    CHECK_EQ(weft_run(NULL, NULL, POOLED), -EINVAL);
    CHECK_EQ(weft_run(return_argument, NULL, &(weft_options_t){.pool = &empty}), -ENOMEM);
    CHECK_OK(weft_run(mark_argument, AS_POINTER('a'), POOLED));
    CHECK_ORDER("a");
}

struct handles {
    weft_fiber_t fiber;
    weft_fiber_t child;
    weft_vcpu_t vcpu;
};

static void *note_handles(void *arg)
{
    struct handles *handles = arg;
    handles->fiber = weft_self();
    handles->vcpu = weft_vcpu_of(weft_self());
    handles->child = test_spawn(return_argument, AS_POINTER(7), 0);
    return NULL;
}

static void *use_old_handles(void *arg)
{
    const struct handles *old = arg;
    CHECK(!weft_fiber_equal(old->fiber, weft_self()));
    CHECK(!weft_vcpu_equal(old->vcpu, weft_vcpu_of(weft_self())));
    CHECK_EQ(weft_interrupt(old->fiber, EINTR), -ESRCH);
    CHECK_EQ(weft_migrate(weft_self(), old->vcpu), -ESRCH);
    CHECK_EQ(test_join(old->child), 7);
    return NULL;
}

TEST_PLAIN(run_leaves_stale_handles_and_results_to_join)
{
    struct handles handles;
    CHECK_OK(weft_run(note_handles, &handles, POOLED));
    CHECK_EQ(weft_interrupt(handles.fiber, EINTR), -ESRCH);
    CHECK_STATE(handles.child, WEFT_DONE);
    CHECK_OK(weft_run(use_old_handles, &handles, POOLED));
}

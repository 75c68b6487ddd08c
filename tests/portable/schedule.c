/* Who runs next. */
#include "support.h"

static void *mark_twice(void *mark)
{
    mark_argument(mark);
    weft_yield();
    return mark_argument(mark);
}

static weft_fiber_t spawn_marker(char mark, int priority)
{
    return test_spawn(mark_twice, AS_POINTER(mark), priority);
}

TEST(yield_goes_round_in_order)
{
    weft_yield();
    spawn_marker('a', 0);
    spawn_marker('b', 0);
    spawn_marker('c', 0);
    mark_twice(AS_POINTER('m'));
    test_settle();
    CHECK_ORDER("mabcmabc");
}

TEST(yield_never_runs_a_lower_priority)
{
    spawn_marker('l', -1);
    spawn_marker('h', 1);
    mark_twice(AS_POINTER('m'));
    mark_twice(AS_POINTER('m'));
    test_settle();
    CHECK_ORDER("mhhmmmll");
}

TEST(all_eight_priorities_run_highest_first)
{
    for (const char *mark = "30752614"; *mark != '\0'; mark++) {
        spawn_marker(*mark, *mark - '0' + WEFT_PRIORITY_MIN);
    }
    test_settle();
    CHECK_ORDER("7766554433221100");
}

TEST(woken_fiber_goes_behind_the_ready_ones)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    park_call(take_sem, &sem, 'w', 0);
    spawn_marker('a', 0);
    CHECK_OK(give_sem(&sem));
    spawn_marker('b', 0);
    test_settle();
    CHECK_ORDER("awbab");
}

static int give_three(void *sem)
{
    return give_sem(sem) + give_sem(sem) + give_sem(sem);
}

TEST(fibers_woken_from_outside_run_at_the_next_switch_in_order)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    park_call(take_sem, &sem, 'a', 0);
    park_call(take_sem, &sem, 'b', 0);
    park_call(take_sem, &sem, 'h', 1);
    CHECK_OK(call_in_interrupt(give_three, &sem));
    mark_twice(AS_POINTER('m'));
    CHECK_ORDER("mhabm");
}

TEST(fiber_woken_from_outside_outranks_at_a_block)
{
    weft_sem_t urgent = WEFT_SEM_INIT(0);
    weft_sem_t done = WEFT_SEM_INIT(0);
    park_call(take_sem, &urgent, 'h', 1);
    start_call(give_sem, &done, 'g', 0);
    CHECK_OK(call_in_interrupt(give_sem, &urgent));
    CHECK_OK(take_sem(&done));
    CHECK_ORDER("hg");
}

static int give_from_interrupt(void *sem)
{
    return call_in_interrupt(give_sem, sem);
}

TEST(fiber_woken_from_outside_outranks_at_an_exit)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    park_call(take_sem, &sem, 'h', 1);
    start_call(give_from_interrupt, &sem, 'g', 0);
    mark_twice(AS_POINTER('m'));
    CHECK_ORDER("mghm");
}

TEST(yield_to_jumps_the_queue)
{
    spawn_marker('a', 0);
    weft_fiber_t chosen = spawn_marker('b', 0);
    spawn_marker('c', 0);
    CHECK_OK(weft_yield_to(chosen));
    test_mark('m');
    test_settle();
    CHECK_ORDER("bacmbac");
}

TEST(yield_to_overrides_priority_once)
{
    spawn_marker('k', -1);
    weft_fiber_t chosen = spawn_marker('l', -1);
    spawn_marker('h', 1);
    CHECK_OK(weft_yield_to(chosen));
    test_mark('m');
    test_settle();
    CHECK_ORDER("lhhmklk");
}

TEST(yield_to_needs_a_ready_fiber)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = park_call(take_sem, &sem, 'w', -1);
    spawn_marker('a', -2);
    CHECK_EQ(weft_yield_to(fiber), -EBUSY);
    CHECK_OK(weft_yield_to(weft_self()));
    CHECK_OK(call_in_interrupt(give_sem, &sem));
    CHECK_OK(weft_yield_to(fiber));
    CHECK_EQ(weft_yield_to(fiber), -EBUSY);
    CHECK_ORDER("w");
}

TEST(yield_to_that_fails_still_lets_a_higher_priority_run_next)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    park_call(take_sem, &sem, 'h', 1);
    CHECK_OK(call_in_interrupt(give_sem, &sem));
    CHECK_EQ(weft_yield_to((weft_fiber_t){0}), -ESRCH);
    mark_twice(AS_POINTER('m'));
    CHECK_ORDER("mhm");
}

TEST(priority_is_checked_and_read_back)
{
    weft_fiber_t fiber = test_spawn(return_argument, NULL, -3);
    CHECK_EQ(priority_of(weft_self()), 0);
    CHECK_EQ(weft_set_priority(fiber, WEFT_PRIORITY_MAX + 1), -EINVAL);
    CHECK_EQ(weft_set_priority(fiber, WEFT_PRIORITY_MIN - 1), -EINVAL);
    CHECK_EQ(weft_set_priority(fiber, 256), -EINVAL);
    CHECK_EQ(weft_get_priority(fiber, NULL), -EINVAL);
    CHECK_EQ(priority_of(fiber), -3);
    for (int priority = WEFT_PRIORITY_MIN; priority <= WEFT_PRIORITY_MAX; priority++) {
        CHECK_OK(weft_set_priority(fiber, priority));
        CHECK_EQ(priority_of(fiber), priority);
    }
    weft_yield();
    CHECK_OK(weft_set_priority(fiber, 1));
    weft_yield();
    CHECK_STATE(fiber, WEFT_DONE);
}

TEST(priority_change_moves_a_ready_fiber_behind_its_new_peers)
{
    weft_fiber_t lowered = spawn_marker('a', 1);
    spawn_marker('b', 1);
    spawn_marker('c', -1);
    weft_fiber_t raised = spawn_marker('d', -1);
    CHECK_OK(weft_set_priority(lowered, -1));
    CHECK_OK(weft_set_priority(raised, 1));
    test_mark('m');
    test_settle();
    CHECK_ORDER("mbdbdcaca");
}

TEST(priority_change_of_the_caller_takes_effect_at_its_next_switch)
{
    spawn_marker('a', 0);
    spawn_marker('l', -1);
    CHECK_OK(weft_set_priority(weft_self(), 1));
    mark_twice(AS_POINTER('m'));
    CHECK_OK(weft_set_priority(weft_self(), -1));
    mark_twice(AS_POINTER('n'));
    CHECK_ORDER("mmnaaln");
}

TEST(priority_change_reaches_a_fiber_just_woken_from_outside)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = park_call(take_sem, &sem, 'w', -1);
    spawn_marker('a', 0);
    CHECK_OK(call_in_interrupt(give_sem, &sem));
    CHECK_OK(weft_set_priority(fiber, 1));
    weft_yield();
    CHECK_ORDER("wa");
}

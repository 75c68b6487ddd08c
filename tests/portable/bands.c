/* The urgent and background bands. */
#include "support.h"

#define URGENT WEFT_PRIORITY_URGENT
#define BACKGROUND WEFT_PRIORITY_BACKGROUND

static int set_own_priority(int priority)
{
    return weft_set_priority(weft_self(), priority);
}

/* Keeps the CPU until somebody else has counted up. */
static int spin_until_counted(void *sem)
{
    uint64_t limit = weft_now() + LONG_US;
    while (weft_sem_count(sem) == 0) {
        CHECK(weft_now() < limit);
    }
    return 0;
}

static int sleep_and_give(void *sem)
{
    CHECK_OK(weft_sleep(SHORT_US));
    return weft_sem_give(sem);
}

TEST(bands_have_gaps_and_ends)
{
    static const int invalid[] = {WEFT_PRIORITY_MAX + 1, WEFT_PRIORITY_MIN - 1,
                                  WEFT_PRIORITY_HIGHEST + 1, WEFT_PRIORITY_LOWEST - 1};
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        CHECK_EQ(set_own_priority(invalid[i]), -WEFT_EINVAL);
    }
    int supported = set_own_priority(URGENT(7));
    CHECK(supported == 0 || supported == -WEFT_ENOTSUP);
    CHECK_EQ(priority_of(weft_self()), supported == 0 ? URGENT(7) : 0);
    weft_options_t options = {.pool = test_pool, .priority = BACKGROUND(3)};
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &options), supported);
}

TEST(bands_set_the_order)
{
    require_bands();
    static const int priorities[] = {BACKGROUND(0),     BACKGROUND(3), WEFT_PRIORITY_MIN,
                                     WEFT_PRIORITY_MAX, URGENT(0),     URGENT(7)};
    weft_fiber_t fibers[COUNT_OF(priorities)];
    weft_preempt_disable();
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        fibers[i] = test_spawn(mark_argument, AS_POINTER('a' + i), priorities[i]);
    }
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        test_join(fibers[i]);
    }
    weft_preempt_enable();
    CHECK_ORDER("fedcba");
}

TEST(urgent_fiber_preempts_at_the_call_and_after_the_isr)
{
    require_preemption();
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t first = start_call(take_sem, &sem, '1', URGENT(0));
    weft_fiber_t second = start_call(take_sem, &sem, '2', URGENT(0));
    CHECK_STATE(second, WEFT_WAITING);
    CHECK_OK(give_sem(&sem));
    CHECK_ORDER("1");
    CHECK_OK(call_in_interrupt(give_sem, &sem));
    CHECK_ORDER("2");
    CHECK_OK(test_join(first) | test_join(second));
}

TEST(equals_never_preempt)
{
    require_preemption();
    static const int priorities[] = {URGENT(2), BACKGROUND(2)};
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        CHECK_OK(set_own_priority(priorities[i]));
        weft_fiber_t equal = test_spawn(mark_argument, AS_POINTER('e'), priorities[i]);
        weft_fiber_t higher = test_spawn(mark_argument, AS_POINTER('h'), priorities[i] + 1);
        CHECK_ORDER("h");
        weft_yield();
        CHECK_ORDER("e");
        test_join(equal);
        test_join(higher);
    }
}

TEST(preempted_turn_resumes_before_a_higher_cooperative_fiber)
{
    require_preemption();
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t higher = park_call(take_sem, &sem, 'h', WEFT_PRIORITY_MAX);
    weft_fiber_t urgent = start_call(give_sem, &sem, 'u', URGENT(0));
    test_mark('m');
    test_join(higher);
    test_join(urgent);
    CHECK_ORDER("umh");
}

TEST(sleeper_preempts_a_long_turn)
{
    require_preemption();
    static const int pairs[][2] = {{0, URGENT(0)}, {BACKGROUND(0), 0}, {URGENT(0), URGENT(1)}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        weft_sem_t woke = WEFT_SEM_INIT(0);
        CHECK_OK(set_own_priority(pairs[i][0]));
        weft_fiber_t sleeper = start_call(sleep_and_give, &woke, 0, pairs[i][1]);
        spin_until_counted(&woke);
        CHECK_OK(test_join(sleeper));
    }
}

static int start_timer(void *timer)
{
    return weft_timer_start(timer, SHORT_US, false);
}

TEST(timer_with_an_urgent_fiber_fires_during_a_long_turn)
{
    require_preemption();
    for (int from_isr = 0; from_isr < 2; from_isr++) {
        weft_sem_t fired = WEFT_SEM_INIT(0);
        weft_timer_t timer;
        weft_timer_init(&timer, give_in_callback, &fired,
                        &(weft_options_t){.pool = test_pool, .priority = URGENT(0)});
        CHECK_OK(from_isr ? call_in_interrupt(start_timer, &timer) : start_timer(&timer));
        spin_until_counted(&fired);
        CHECK_OK(weft_timer_stop(&timer));
    }
}

TEST(callback_waits_for_a_cooperative_turn_but_preempts_the_background)
{
    require_preemption();
    weft_sem_t fired = WEFT_SEM_INIT(0);
    weft_timer_t kept = WEFT_TIMER_INIT(give_in_callback, &fired);
    weft_timer_t cancelled = WEFT_TIMER_INIT(give_in_callback, &fired);
    CHECK_OK(start_timer(&kept) | start_timer(&cancelled));
    test_spin(10 * SHORT_US);
    CHECK(weft_sem_count(&fired) == 0 && weft_timer_is_armed(&kept));
    CHECK_OK(weft_timer_cancel(&cancelled));
    CHECK_OK(take_sem(&fired));
    CHECK_EQ(weft_sem_take(&fired, weft_after(SHORT_US)), -WEFT_ETIMEDOUT);

    CHECK_OK(set_own_priority(BACKGROUND(0)));
    CHECK_OK(start_timer(&kept));
    spin_until_counted(&fired);
}

static int be_preempted(void *unused)
{
    (void)unused;
    weft_sem_t woke = WEFT_SEM_INIT(0);
    weft_options_t probe = {.pool = test_pool, .priority = URGENT(0)};
    if (!WEFT_PORT_HAS_ISRS || weft_spawn(NULL, return_argument, NULL, &probe) == -WEFT_ENOTSUP) {
        test_skip("no preemption");
    }
    test_spawn(mark_argument, AS_POINTER('c'), WEFT_PRIORITY_MAX);
    start_call(sleep_and_give, &woke, 'u', URGENT(0));
    spin_until_counted(&woke);
    test_mark('t');
    return 0;
}

/* The callback is also the first to use a band. */
TEST(urgent_fiber_preempts_a_callback_and_a_cooperative_one_does_not)
{
    CHECK_OK(call_in_callback(be_preempted, NULL));
    test_settle();
    CHECK_ORDER("utc");
}

static uint64_t overrun(void *unused)
{
    (void)unused;
    test_spin(3 * SHORT_US);
    return 0;
}

TEST(callbacks_that_overrun_leave_turns_to_the_fibers)
{
    require_preemption();
    weft_timer_t first = WEFT_TIMER_INIT(overrun, NULL);
    weft_timer_t second = WEFT_TIMER_INIT(overrun, NULL);
    CHECK_OK(weft_timer_start(&first, SHORT_US, true) | weft_timer_start(&second, SHORT_US, true));
    for (int i = 0; i < 5; i++) {
        CHECK_OK(weft_sleep(SHORT_US));
    }
    CHECK_OK(weft_timer_stop(&first) | weft_timer_stop(&second));
}

TEST(preempt_disable_nests_and_belongs_to_its_fiber)
{
    require_preemption();
    weft_preempt_disable();
    weft_preempt_disable();
    weft_fiber_t first = start_call(do_nothing, NULL, '1', URGENT(0));
    test_mark('m');
    CHECK_OK(weft_sleep(SHORT_US));
    weft_fiber_t second = start_call(do_nothing, NULL, '2', URGENT(0));
    weft_preempt_enable();
    test_mark('m');
    weft_preempt_enable();
    CHECK_ORDER("m1m2");
    CHECK_OK(test_join(first) | test_join(second));
    test_expect_panic("main", "enabled more often");
    weft_preempt_enable();
}

TEST(preempt_disable_holds_off_a_fiber_that_a_give_wakes)
{
    require_preemption();
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t urgent = start_call(take_sem, &sem, 'u', URGENT(0));
    weft_preempt_disable();
    CHECK_OK(give_sem(&sem));
    test_mark('m');
    weft_preempt_enable();
    CHECK_ORDER("mu");
    CHECK_OK(test_join(urgent));
}

static int wait_for_flag(void *events)
{
    return weft_events_wait(events, 1, WEFT_EVENTS_CONSUME, NULL, WEFT_FOREVER);
}

static int send_a_byte(void *chan)
{
    char byte = 0;
    return weft_chan_send(chan, &byte, WEFT_FOREVER);
}

TEST(urgent_fiber_that_a_set_or_a_refill_wakes_preempts_at_the_call)
{
    require_preemption();
    weft_events_t events = WEFT_EVENTS_INIT(0);
    weft_fiber_t waiter = start_call(wait_for_flag, &events, 'w', URGENT(0));
    weft_events_set(&events, 1);
    test_mark('m');

    char buffer[1];
    char byte;
    weft_chan_t chan = WEFT_CHAN_INIT(buffer, 1, 1);
    CHECK_OK(send_a_byte(&chan));
    weft_fiber_t sender = start_call(send_a_byte, &chan, 's', URGENT(0));
    CHECK_OK(weft_chan_recv(&chan, &byte, WEFT_NO_WAIT));
    test_mark('m');
    CHECK_ORDER("wmsm");
    CHECK_OK(test_join(waiter) | test_join(sender));
}

static int turn_cooperative(void *unused)
{
    (void)unused;
    weft_preempt_disable();
    CHECK_OK(set_own_priority(WEFT_PRIORITY_MAX));
    test_mark('c');
    weft_preempt_enable();
    return 0;
}

TEST(preempt_disable_does_not_let_a_fiber_into_a_preempted_turn)
{
    require_preemption();
    weft_fiber_t fiber = start_call(turn_cooperative, NULL, 0, URGENT(0));
    test_mark('m');
    test_join(fiber);
    CHECK_ORDER("mc");
}

struct band_change {
    weft_sem_t wakes_urgent;
    weft_fiber_t to_demote; /* or a stale handle */
};

/* The critical section makes the wake come before the kernel has acted on the changes. */
static int become_cooperative_and_wake(void *arg)
{
    struct band_change *change = arg;
    weft_critical_t earlier = weft_critical_enter();
    (void)weft_set_priority(change->to_demote, BACKGROUND(0));
    CHECK_OK(set_own_priority(0));
    CHECK_OK(give_sem(&change->wakes_urgent));
    weft_critical_leave(earlier);
    return 0;
}

TEST(wake_during_a_change_of_band_does_not_take_a_preempted_turn)
{
    require_preemption();
    struct band_change change = {WEFT_SEM_INIT(0), {0}};
    weft_fiber_t urgent = park_call(take_sem, &change.wakes_urgent, 'u', URGENT(1));
    weft_fiber_t changer = start_call(become_cooperative_and_wake, &change, 'c', URGENT(0));
    test_mark('m');
    CHECK_OK(test_join(urgent) | test_join(changer));
    CHECK_ORDER("umc");
}

TEST(wake_during_a_change_of_band_keeps_the_turn_that_begins_there)
{
    require_preemption();
    struct band_change change = {WEFT_SEM_INIT(0), weft_self()};
    weft_fiber_t urgent = park_call(take_sem, &change.wakes_urgent, 'u', URGENT(1));
    weft_fiber_t higher = test_spawn(mark_argument, AS_POINTER('h'), WEFT_PRIORITY_MAX);
    weft_fiber_t changer = start_call(become_cooperative_and_wake, &change, 'c', URGENT(0));
    CHECK_ORDER("uch");
    CHECK_OK(test_join(urgent) | test_join(changer));
    test_join(higher);
}

TEST(preempt_disable_outlasts_the_critical_section_that_readied_a_fiber)
{
    require_preemption();
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t urgent = start_call(take_sem, &sem, 'u', URGENT(0));
    weft_critical_t earlier = weft_critical_enter();
    CHECK_OK(give_sem(&sem));
    weft_preempt_disable();
    weft_critical_leave(earlier);
    test_mark('m');
    weft_preempt_enable();
    CHECK_ORDER("mu");
    CHECK_OK(test_join(urgent));
}

TEST(cooperative_owner_that_inherits_urgency_waits_for_the_turn)
{
    require_preemption();
    struct holder holder = {WEFT_MUTEX_INIT, WEFT_SEM_INIT(0)};
    weft_fiber_t low = park_call(hold_until_go, &holder, 0, WEFT_PRIORITY_MIN);
    weft_fiber_t waiter = start_call(lock_and_unlock, &holder.mutex, 'w', URGENT(3));
    CHECK_EQ(priority_of(low), URGENT(3));
    CHECK_OK(give_sem(&holder.go));
    test_spawn(mark_argument, AS_POINTER('h'), WEFT_PRIORITY_MAX);
    /* Neither one of the same urgency nor a lower one waits behind it. */
    test_spawn(mark_argument, AS_POINTER('3'), URGENT(3));
    test_spawn(mark_argument, AS_POINTER('0'), URGENT(0));
    CHECK_ORDER("30");
    CHECK_OK(test_join(waiter) | test_join(low));
    CHECK_ORDER("owh");
}

TEST(owner_that_an_urgent_fiber_wakes_waits_for_the_preempted_turn)
{
    require_preemption();
    struct holder holder = {WEFT_MUTEX_INIT, WEFT_SEM_INIT(0)};
    weft_fiber_t low = park_call(hold_until_go, &holder, 0, WEFT_PRIORITY_MIN);
    weft_fiber_t waiter = start_call(lock_and_unlock, &holder.mutex, 'w', URGENT(3));
    weft_fiber_t giver = start_call(give_sem, &holder.go, 'g', URGENT(0));
    test_mark('m');
    CHECK_OK(test_join(waiter) | test_join(low) | test_join(giver));
    CHECK_ORDER("gmow");
}

static int leave_the_band_while_suspended(void *unused)
{
    (void)unused;
    weft_fiber_t self = weft_self();
    CHECK_OK(test_join(start_call(suspend_fiber, &self, 0, URGENT(0))));
    weft_preempt_disable();
    return set_own_priority(URGENT(0));
}

TEST(suspension_that_waits_for_a_turn_begins_with_a_change_of_band)
{
    require_preemption();
    weft_fiber_t fiber = start_call(leave_the_band_while_suspended, NULL, 'f', 0);
    test_settle();
    CHECK_STATE(fiber, WEFT_SUSPENDED);
    CHECK_OK(weft_resume(fiber));
    CHECK_ORDER("f");
    CHECK_OK(test_join(fiber));
}

static int own_and_spin(void *arg)
{
    struct holder *holder = arg;
    weft_mutex_lock(&holder->mutex);
    spin_until_counted(&holder->go);
    weft_mutex_unlock(&holder->mutex);
    return 0;
}

TEST(waiter_that_gives_up_preempts_the_owner_that_has_its_priority)
{
    require_preemption();
    static const int priorities[] = {0, URGENT(1)};
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        struct holder holder = {WEFT_MUTEX_INIT, WEFT_SEM_INIT(0)};
        CHECK_OK(set_own_priority(priorities[i]));
        weft_fiber_t low = start_call(own_and_spin, &holder, 0, BACKGROUND(0));
        while (weft_mutex_lock_until(&holder.mutex, WEFT_NO_WAIT) == 0) {
            weft_mutex_unlock(&holder.mutex);
            CHECK_OK(weft_sleep(SHORT_US));
        }
        CHECK_EQ(lock_briefly(&holder.mutex), -WEFT_ETIMEDOUT);
        CHECK_EQ(priority_of(low), BACKGROUND(0));
        CHECK_OK(give_sem(&holder.go));
        CHECK_OK(test_join(low));
    }
}

static int close_and_poison(void *chan)
{
    char item;
    CHECK_EQ(weft_chan_recv(chan, &item, WEFT_FOREVER), -WEFT_EPIPE);
    poison(chan, sizeof(weft_chan_t));
    return 0;
}

TEST(woken_urgent_fiber_may_free_the_object)
{
    require_preemption();
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    weft_fiber_t urgent = start_call(close_and_poison, &chan, 0, URGENT(0));
    weft_chan_close(&chan);
    CHECK(is_poisoned(&chan, sizeof chan));
    CHECK_OK(test_join(urgent));
}

static void *sleep_once(void *unused)
{
    CHECK_OK(weft_sleep(SHORT_US));
    test_mark('s');
    return unused;
}

TEST_PLAIN(run_ends_when_fibers_end_over_the_idle_context)
{
    static const int8_t priorities[] = {URGENT(0), BACKGROUND(0), 0};
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        weft_options_t options = {.pool = test_pool, .priority = priorities[i]};
        int result = weft_run(sleep_once, NULL, &options);
        CHECK(result == 0 || result == -WEFT_ENOTSUP);
        CHECK_ORDER(result == 0 ? "s" : "");
    }
}

static void *mark_on_an_open_vcpu(void *mark)
{
    CHECK(weft_vcpu_of(weft_self()).id_ != 0);
    return mark_argument(mark);
}

TEST_PLAIN(urgent_fibers_wait_for_run_to_begin_and_then_go_by_priority)
{
    weft_options_t options = {.pool = test_pool, .priority = URGENT(1)};
    if (weft_spawn(NULL, mark_on_an_open_vcpu, AS_POINTER('e'), &options) == -WEFT_ENOTSUP) {
        test_skip("no bands");
    }
    options.priority = URGENT(0);
    CHECK_OK(weft_run(mark_on_an_open_vcpu, AS_POINTER('f'), &options));
    CHECK_ORDER("ef");
}

/* The report of a deadlock, and the runs that follow one. */
#include "harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <weft/sim.h>

#define HEADING "weft: deadlock: nothing can ever run again\n"

WEFT_STACK(first_stack, 1024);
WEFT_STACK(second_stack, 1024);
WEFT_STACK(third_stack, 1024);
WEFT_STACK_POOL(pool, 2, 1024);

#define ON(memory, called)                                                                         \
    (&(weft_options_t){                                                                            \
        .name = (called), .stack = (memory), .stack_size = sizeof(memory), .joinable = true})

static weft_mutex_t mutexes[2];
static weft_sem_t sem;
static weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
static weft_group_t group;
static weft_timer_t timer;
static weft_fiber_t victim;
static bool stuck = true;

/* Returns what the run has printed. */
static const char *deadlock_of(weft_entry_t entry, const weft_options_t *options)
{
    static char text[1024];
    int file = memfd_create("stderr", 0);
    int original = dup(STDERR_FILENO);
    CHECK(file >= 0 && original >= 0 && dup2(file, STDERR_FILENO) >= 0);
    int result = weft_run(entry, NULL, options);
    CHECK(dup2(original, STDERR_FILENO) >= 0);
    CHECK_EQ(result, -EDEADLK);
    memset(text, 0, sizeof text);
    CHECK(pread(file, text, sizeof text - 1, 0) > 0);
    return text;
}

static void *lock_both(void *first)
{
    weft_mutex_lock(&mutexes[AS_NUMBER(first)]);
    if (stuck) {
        weft_yield();
    }
    weft_mutex_lock(&mutexes[1 - AS_NUMBER(first)]);
    weft_mutex_unlock(&mutexes[0]);
    weft_mutex_unlock(&mutexes[1]);
    return NULL;
}

static void *cross_locks(void *unused)
{
    weft_fiber_t left;
    CHECK_OK(weft_spawn(&left, lock_both, AS_POINTER(0), ON(second_stack, "left")));
    CHECK_OK(weft_spawn(&victim, lock_both, AS_POINTER(1), ON(third_stack, "right")));
    test_join(left);
    test_join(victim);
    return unused;
}

TEST_PLAIN(sim_deadlock_names_who_waits_for_what)
{
    for (int round = 0; round < 3; round++) {
        CHECK_OK(strcmp(deadlock_of(cross_locks, ON(first_stack, "boss")),
                        HEADING "\"right\" waits for mutex held by \"left\"\n"
                                "\"left\" waits for mutex held by \"right\"\n"
                                "\"boss\" waits for join of \"left\"\n"));
        CHECK_EQ(weft_fiber_state(victim), -ESRCH);
    }
    stuck = false;
    CHECK_OK(weft_run(cross_locks, NULL, ON(first_stack, "boss")));
    memset(second_stack, 1, sizeof second_stack); /* its guard has gone */
}

static void *suspend_self(void *unused)
{
    weft_mutex_lock(&mutexes[0]);
    if (stuck) {
        weft_suspend(weft_self());
    }
    weft_mutex_unlock(&mutexes[0]);
    return unused;
}

static void *wait_for_the_suspended(void *unused)
{
    weft_fiber_t left;
    CHECK_OK(weft_spawn(&left, suspend_self, NULL, ON(second_stack, "left")));
    CHECK_OK(weft_set_priority(left, WEFT_PRIORITY_BACKGROUND(0)));
    CHECK_OK(weft_sleep(100));
    CHECK_OK(weft_spawn(&victim, lock_both, AS_POINTER(0), ON(third_stack, "right")));
    CHECK_OK(weft_set_priority(victim, WEFT_PRIORITY_URGENT(1)));
    if (stuck) {
        CHECK_OK(weft_sleep(100));
        CHECK_OK(weft_suspend(victim));
    }
    test_join(left);
    test_join(victim);
    return unused;
}

TEST_PLAIN(sim_deadlock_names_the_suspended_in_a_vcpu_that_preempts)
{
    for (int round = 0; round < 3; round++) {
        stuck = true;
        CHECK_OK(strcmp(deadlock_of(wait_for_the_suspended, ON(first_stack, "boss")),
                        HEADING "\"right\" is suspended, and waits for mutex held by \"left\"\n"
                                "\"left\" is suspended\n"
                                "\"boss\" waits for join of \"left\"\n"));
        CHECK_EQ(weft_fiber_state(victim), -ESRCH);
        stuck = false;
        CHECK_OK(weft_run(wait_for_the_suspended, NULL, NULL));
    }
}

static uint64_t note_own_fiber(void *unused)
{
    (void)unused;
    victim = weft_self();
    return 0;
}

static void *suspend_a_timer(void *unused)
{
    weft_options_t options = {.name = "ticker", .pool = &pool, .priority = WEFT_PRIORITY_URGENT(0)};
    weft_timer_init(&timer, note_own_fiber, NULL, &options);
    CHECK_OK(weft_timer_start(&timer, 100, true));
    CHECK_OK(weft_sleep(150));
    CHECK_OK(weft_suspend(victim));
    return unused;
}

TEST_PLAIN(sim_deadlock_frees_a_timer_whose_fiber_is_suspended)
{
    for (int round = 0; round < 3; round++) {
        CHECK_OK(strcmp(deadlock_of(suspend_a_timer, NULL), HEADING "\"ticker\" is suspended\n"));
        CHECK(!weft_timer_is_armed(&timer));
    }
}

static void *await_sem_if_stuck(void *unused)
{
    if (stuck) {
        weft_sem_take(&sem, WEFT_FOREVER);
    }
    return unused;
}

static void *join_late(void *unused)
{
    weft_options_t pooled = {.pool = &pool, .joinable = true};
    weft_fiber_t fibers[4];
    CHECK_OK(weft_spawn(&fibers[0], await_sem_if_stuck, NULL, &pooled));
    CHECK_OK(weft_spawn(&fibers[1], return_argument, NULL, &pooled));
    CHECK_OK(weft_spawn(&fibers[2], return_argument, NULL, ON(second_stack, "done")));
    CHECK_OK(weft_spawn(&fibers[3], return_argument, NULL, &(weft_options_t){.joinable = true}));
    weft_yield();
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, ON(second_stack, "too soon")), -EBUSY);
    for (int i = 0; i < 4; i++) {
        test_join(fibers[i]);
    }
    return unused;
}

TEST_PLAIN(sim_deadlock_frees_the_stacks_of_fibers_that_were_never_joined)
{
    deadlock_of(join_late, NULL);
    deadlock_of(join_late, NULL);
    stuck = false;
    CHECK_OK(weft_run(join_late, NULL, NULL));
    CHECK_OK(weft_stack_pool_destroy(&pool));
}

static void *select_for_ever(void *unused)
{
    char item;
    weft_case_t cases[] = {weft_case_take(&sem), {0}, weft_case_recv(&chan, &item)};
    weft_select(cases, 3, WEFT_FOREVER);
    return unused;
}

static uint64_t block_in_callback(void *unused)
{
    await_sem_if_stuck(unused);
    test_mark('t');
    return 0;
}

static void *wait_in_every_way(void *unused)
{
    weft_group_t local = WEFT_GROUP_INIT;
    CHECK_OK(weft_group_spawn(&local, NULL, select_for_ever, NULL, NULL));
    CHECK_OK(weft_group_spawn(&group, NULL, select_for_ever, NULL, NULL));
    CHECK_OK(weft_timer_start(&timer, 10, true));
    weft_group_join(&local);
    return unused;
}

static void *use_the_same_objects(void *unused)
{
    CHECK_OK(weft_sem_give(&sem));
    CHECK_EQ(weft_sem_count(&sem), 1);
    CHECK_EQ(weft_chan_send(&chan, "x", WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_OK(weft_group_join(&group));
    CHECK_OK(weft_timer_start(&timer, 10, false));
    return unused;
}

TEST_PLAIN(sim_deadlock_leaves_no_waiter_in_any_object)
{
    weft_timer_init(&timer, block_in_callback, NULL, ON(second_stack, "timer"));
    CHECK(strstr(deadlock_of(wait_in_every_way, NULL), "\"timer\" waits for semaphore") != NULL);
    stuck = false;
    CHECK_OK(weft_run(use_the_same_objects, NULL, NULL));
    CHECK_ORDER("t");
}

static void *arm_for_never(void *unused)
{
    CHECK_OK(weft_timer_start(&timer, UINT64_MAX, false));
    return unused;
}

TEST_PLAIN(sim_deadlock_of_a_timer_that_never_fires)
{
    weft_timer_init(&timer, block_in_callback, NULL, NULL);
    CHECK(strstr(deadlock_of(arm_for_never, NULL), "a timer is armed") != NULL);
    weft_timer_init(&timer, block_in_callback, NULL, ON(second_stack, "timer"));
    deadlock_of(arm_for_never, NULL);
    CHECK_OK(weft_run(return_argument, NULL, ON(second_stack, "next")));
    CHECK_ORDER("");
}

static void give(void)
{
    CHECK_OK(weft_sem_give(&sem));
}

static void *take_until_the_interrupts_end(void *unused)
{
    weft_sim_irq_t once = WEFT_SIM_IRQ_INIT(give, 0);
    weft_sim_irq_t disabled = WEFT_SIM_IRQ_INIT(give, 0);
    weft_sim_irq_enable(&disabled, false);
    CHECK_OK(weft_sim_irq_start(&disabled, weft_after(100), 100));
    CHECK_OK(weft_sim_irq_start(&once, weft_at(5000), 0));
    CHECK_OK(weft_sem_take(&sem, weft_after(1000000)));
    test_mark('1');
    return await_sem_if_stuck(unused);
}

TEST_PLAIN(sim_deadlock_comes_when_the_last_interrupt_has)
{
    deadlock_of(take_until_the_interrupts_end, NULL);
    CHECK_ORDER("1");
    CHECK_EQ(weft_now() / 100, 50);
    weft_sim_busy(1000);
    CHECK_EQ(weft_sem_count(&sem), 0);
}

/* Calls from the wrong place, panics, and errno. waits.c does the same for every kind of wait. */
#include "support.h"

#include <string.h>

static int try_fiber_calls(void *arg)
{
    weft_fiber_t fiber = *(weft_fiber_t *)arg;
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_cond_t cond = WEFT_COND_INIT;
    weft_group_t group = WEFT_GROUP_INIT;
    weft_local_t key = WEFT_LOCAL_INIT(NULL);
    CHECK_EQ(weft_yield_to(fiber), -EPERM);
    CHECK_EQ(weft_interrupt_pending(), -EPERM);
    CHECK_EQ(weft_interrupt_clear(), -EPERM);
    CHECK_EQ(weft_cond_wait(&cond, &mutex, WEFT_FOREVER), -EPERM);
    CHECK_EQ(weft_group_join(&group), -EPERM);
    CHECK_EQ(weft_local_set(&key, &key), -EPERM);
    if (WEFT_CHECKS) {
        weft_sem_t sem = WEFT_SEM_INIT(1);
        CHECK_EQ(take_sem(&sem), -EPERM); /* though it would not block */
        CHECK_EQ(weft_sem_count(&sem), 1);
        CHECK_EQ(weft_sleep(SHORT_US), -EPERM);
        CHECK_EQ(weft_sleep(0), -EPERM);
        CHECK_EQ(weft_join(fiber, NULL), -EPERM);
    }
    CHECK_STATE(weft_self(), -ESRCH);
    CHECK(!weft_shutdown_requested());
    return 0;
}

static int try_locks(void *unused)
{
    (void)unused;
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_rwlock_t rwlock = WEFT_RWLOCK_INIT;
    CHECK_EQ(weft_mutex_lock_until(&mutex, WEFT_NO_WAIT), -EPERM);
    CHECK_EQ(weft_rwlock_read(&rwlock, WEFT_NO_WAIT), -EPERM);
    CHECK_EQ(weft_rwlock_write(&rwlock, WEFT_NO_WAIT), -EPERM);
    return 0;
}

static int try_spawns(void *unused)
{
    (void)unused;
    weft_group_t group = WEFT_GROUP_INIT;
    weft_options_t options = {.pool = test_pool};
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &options), -EPERM);
    CHECK_EQ(weft_group_spawn(&group, NULL, return_argument, NULL, &options), -EPERM);
    return 0;
}

static int try_vcpu_calls(void *arg)
{
    weft_fiber_t fiber = *(weft_fiber_t *)arg;
    CHECK_EQ(weft_set_joinable(fiber, false), -EPERM);
    CHECK_EQ(weft_set_priority(fiber, 1), -EPERM);
    CHECK_EQ(weft_migrate(fiber, weft_vcpu_of(fiber)), -EPERM);
    return 0;
}

TEST(context_of_an_interrupt_is_no_fiber_and_no_vcpu)
{
    weft_fiber_t fiber = test_spawn(mark_argument, AS_POINTER('a'), 0);
    test_spawn(mark_argument, AS_POINTER('b'), 0);
    CHECK_OK(weft_shutdown(weft_self(), true));
    call_in_interrupt(try_fiber_calls, &fiber);
    call_in_interrupt(try_vcpu_calls, &fiber);
    if (WEFT_PORT_HAS_ISRS) { /* a thread may do these */
        call_in_interrupt(try_locks, NULL);
        call_in_interrupt(try_spawns, NULL);
    }
    test_join(fiber);
    CHECK_ORDER("ab");
}

TEST_PLAIN(context_outside_run_is_no_fiber_and_no_vcpu)
{
    weft_fiber_t nobody = {0};
    for (int i = 0; i < 2; i++) {
        try_fiber_calls(&nobody);
        CHECK_EQ(weft_migrate(nobody, weft_vcpu_of(nobody)), -EPERM);
        CHECK_OK(weft_run(return_argument, NULL, POOLED));
    }
}

static int manage(void *arg)
{
    weft_fiber_t fiber = *(weft_fiber_t *)arg;
    CHECK_OK(weft_set_priority(fiber, 2));
    CHECK_OK(weft_set_joinable(fiber, true));
    return weft_interrupt(fiber, EINTR);
}

TEST(context_of_a_callback_is_a_vcpu_but_no_fiber)
{
    weft_fiber_t fiber = park_call(sleep_for_ever, NULL, 0, 0);
    call_in_callback(try_fiber_calls, &fiber);
    call_in_callback(try_locks, NULL);
    CHECK_OK(call_in_callback(manage, &fiber));
    CHECK_EQ(priority_of(fiber), 2);
    CHECK_EQ(test_join(fiber), -EINTR);
}

static int inspect(void *arg)
{
    weft_fiber_t fiber = *(weft_fiber_t *)arg;
    CHECK(strcmp(weft_fiber_name(fiber), "main") == 0);
    CHECK_EQ(priority_of(fiber), 0);
    CHECK(!weft_vcpu_equal(weft_vcpu_of(fiber), weft_vcpu_of(weft_self())));
    return weft_fiber_state(fiber);
}

TEST(context_of_an_interrupt_can_inspect_a_fiber)
{
    weft_fiber_t self = weft_self();
    CHECK_EQ(call_in_interrupt(inspect, &self), WEFT_RUNNING);
}

#if WEFT_CHECKS
static int yield(void *unused)
{
    (void)unused;
    weft_yield();
    return 0;
}

TEST_PLAIN(panic_on_yield_outside_run)
{
    test_expect_panic(NULL, "yield");
    weft_yield();
}

TEST(panic_on_yield_in_a_callback)
{
    test_expect_panic(NULL, "yield");
    call_in_callback(yield, NULL);
}

TEST_PLAIN(panic_on_exit_outside_a_fiber)
{
    test_expect_panic(NULL, "exit");
    weft_exit(NULL);
}
#endif

TEST(panic_names_the_fiber_and_the_cause)
{
    test_expect_panic("main", "out of tea");
    weft_panic("out of tea");
}

static void *panic_with(void *cause)
{
    weft_panic(cause);
}

TEST(panic_calls_a_fiber_without_a_name_unnamed)
{
    test_expect_panic("unnamed", "who");
    CHECK_OK(weft_spawn(NULL, panic_with, "who", POOLED));
}

static weft_panic_hook_t harness_hook;

static void rename_cause(const char *fiber, const char *cause)
{
    harness_hook(fiber, strcmp(cause, "first") == 0 ? "second" : cause);
}

TEST(panic_hook_can_be_replaced)
{
    harness_hook = weft_set_panic_hook(NULL);
    CHECK(weft_set_panic_hook(rename_cause) == NULL);
    test_expect_panic("main", "second");
    weft_panic("first");
}

TEST(errno_is_never_set)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_options_t options = scratch_options(true);
    weft_fiber_t fiber = {0};
    errno = EDOM;
    CHECK_OK(weft_spawn(&fiber, await_sem, &sem, &options));
    CHECK_EQ(weft_spawn(NULL, await_sem, &sem, &options), -EBUSY);
    CHECK_EQ(weft_sem_take(&sem, weft_after(SHORT_US)), -ETIMEDOUT);
    CHECK_OK(give_sem(&sem));
    CHECK_OK(test_join(fiber));
    CHECK_EQ(errno, EDOM);
}

static int set_errno(void *unused)
{
    (void)unused;
    errno = ERANGE;
    return 0;
}

TEST(errno_belongs_to_the_fiber)
{
    errno = EDOM;
    call_in_fiber(set_errno, NULL);
    CHECK_EQ(errno, WEFT_LIBC_STATE ? EDOM : ERANGE);
}

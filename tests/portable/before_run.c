/* What start-up code may do before weft_run, and again after it. */
#include "support.h"

#define JOINABLE (&(weft_options_t){.pool = test_pool, .joinable = true})

static void run_marking(char mark)
{
    CHECK_OK(weft_run(mark_argument, AS_POINTER(mark), POOLED));
}

TEST_PLAIN(before_run_fibers_wait_and_then_start_in_order)
{
    weft_group_t group = WEFT_GROUP_INIT;
    for (int i = 0; i < 2; i++) {
        weft_fiber_t fiber;
        CHECK_OK(weft_spawn(&fiber, mark_argument, AS_POINTER('a'), POOLED));
        CHECK_OK(weft_group_spawn(&group, NULL, mark_argument, AS_POINTER('b'), POOLED));
        CHECK_STATE(fiber, WEFT_READY);
        CHECK(weft_vcpu_of(fiber).private_ == NULL);
        CHECK_EQ(weft_group_count(&group), 1);
        CHECK_ORDER("");
        run_marking('f');
        CHECK_ORDER("abf");
        CHECK_STATE(fiber, -ESRCH);
        CHECK_EQ(weft_group_count(&group), 0);
    }
}

static void *resume_and_join(void *fiber)
{
    test_settle();
    test_mark('f');
    CHECK_OK(weft_resume(*(weft_fiber_t *)fiber));
    test_join(*(weft_fiber_t *)fiber);
    return NULL;
}

TEST_PLAIN(before_run_a_fiber_can_be_managed)
{
    weft_fiber_t suspended;
    weft_fiber_t raised;
    CHECK_OK(weft_spawn(&suspended, mark_argument, AS_POINTER('s'), POOLED));
    CHECK_OK(weft_spawn(NULL, mark_argument, AS_POINTER('a'), POOLED));
    CHECK_OK(weft_spawn(&raised, mark_argument, AS_POINTER('r'), JOINABLE));
    CHECK_OK(weft_suspend(suspended));
    CHECK_OK(weft_set_joinable(suspended, true));
    CHECK_OK(weft_set_priority(raised, 2));
    CHECK_OK(weft_set_joinable(raised, false));
    CHECK_OK(weft_run(resume_and_join, &suspended, POOLED));
    CHECK_ORDER("rafs");
    CHECK_STATE(raised, -ESRCH);
}

static uint64_t sleep_and_mark(void *unused)
{
    (void)unused;
    CHECK_OK(weft_sleep(SHORT_US));
    test_mark('t');
    return 0;
}

TEST_PLAIN(before_run_that_fails_nothing_runs_and_nothing_is_lost)
{
    weft_timer_t timer;
    weft_timer_init(&timer, sleep_and_mark, NULL, POOLED);
    CHECK_OK(weft_timer_start(&timer, SHORT_US, false));
    CHECK_OK(weft_spawn(NULL, mark_argument, AS_POINTER('a'), POOLED));
    CHECK_EQ(weft_run(NULL, NULL, POOLED), -EINVAL);
    CHECK_ORDER("");
    run_marking('f');
    CHECK_ORDER("aft");
}

static void *take_and_mark(void *sem)
{
    test_mark('w');
    CHECK_OK(take_sem(sem));
    return mark_argument(AS_POINTER('u'));
}

static void *give_and_mark(void *sem)
{
    CHECK_OK(give_sem(sem));
    return mark_argument(AS_POINTER('g'));
}

TEST_PLAIN(before_run_an_urgent_fiber_waits_and_later_preempts)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_options_t urgent = {.pool = test_pool, .priority = WEFT_PRIORITY_URGENT(0)};
    int error = weft_spawn(NULL, take_and_mark, &sem, &urgent);
    if (error == -ENOTSUP) {
        test_skip("no bands");
    }
    CHECK_OK(error);
    CHECK_EQ(weft_run(NULL, NULL, POOLED), -EINVAL);
    CHECK_ORDER("");
    CHECK_OK(weft_run(give_and_mark, &sem, POOLED));
    CHECK_ORDER(WEFT_PORT_HAS_ISRS ? "wug" : "wgu");
}

static void *use_mutex(void *mutex)
{
    weft_mutex_lock(mutex);
    weft_mutex_unlock(mutex);
    return NULL;
}

TEST_PLAIN(before_run_and_after_it_a_mutex_works)
{
    weft_mutex_t plain = WEFT_MUTEX_INIT;
    weft_mutex_t recursive = WEFT_MUTEX_INIT_RECURSIVE;
    for (int i = 0; i < 2; i++) {
        weft_mutex_lock(&plain);
        weft_mutex_lock(&recursive);
        CHECK_OK(weft_mutex_lock_until(&recursive, WEFT_FOREVER));
        CHECK_STATE(weft_mutex_owner(&plain), -ESRCH);
        weft_mutex_unlock(&plain);
        weft_mutex_unlock(&recursive);
        weft_mutex_unlock(&recursive);
        CHECK_OK(weft_run(use_mutex, &plain, POOLED));
        CHECK_OK(weft_run(use_mutex, &recursive, POOLED));
    }
    test_expect_panic(NULL, "locked twice");
    weft_mutex_lock(&plain);
    weft_mutex_lock(&plain);
}

static void *find_mutex_held(void *mutex)
{
    CHECK_EQ(weft_mutex_lock_until(mutex, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(weft_mutex_lock_until(mutex, WEFT_FOREVER), -EDEADLK);
    return NULL;
}

TEST_PLAIN(before_run_a_mutex_that_stays_held_keeps_fibers_out)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT_RECURSIVE;
    weft_mutex_lock(&mutex);
    CHECK_OK(weft_run(find_mutex_held, &mutex, POOLED));
    weft_mutex_unlock(&mutex);
    CHECK_OK(weft_run(use_mutex, &mutex, POOLED));
    weft_mutex_lock(&mutex);
    test_expect_panic("unnamed", "held by the caller of weft_run");
    weft_run(use_mutex, &mutex, POOLED);
}

static void *unlock(void *mutex)
{
    weft_mutex_unlock(mutex);
    return NULL;
}

TEST_PLAIN(before_run_a_mutex_is_not_a_fibers_to_unlock)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_mutex_lock(&mutex);
    test_expect_panic("unnamed", "non-owner");
    weft_run(unlock, &mutex, POOLED);
}

static void *mark_what_is_free(void *lock)
{
    int error = weft_rwlock_read(lock, WEFT_FOREVER);
    if (error != 0) {
        CHECK_EQ(error, -EDEADLK);
        return NULL;
    }
    test_mark('r');
    weft_rwlock_unlock(lock);
    if (weft_rwlock_write(lock, WEFT_NO_WAIT) == 0) {
        test_mark('w');
        weft_rwlock_unlock(lock);
    }
    return NULL;
}

TEST_PLAIN(before_run_a_rwlock_works)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    CHECK_OK(weft_rwlock_write(&lock, WEFT_FOREVER));
    CHECK_EQ(weft_rwlock_read(&lock, WEFT_FOREVER), -EDEADLK);
    CHECK_OK(weft_run(mark_what_is_free, &lock, POOLED));
    CHECK_ORDER("");
    weft_rwlock_unlock(&lock);
    CHECK_OK(weft_rwlock_read(&lock, WEFT_FOREVER));
    CHECK_EQ(weft_rwlock_write(&lock, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_OK(weft_run(mark_what_is_free, &lock, POOLED));
    CHECK_ORDER("r");
    weft_rwlock_unlock(&lock);
    CHECK_OK(weft_run(mark_what_is_free, &lock, POOLED));
    CHECK_ORDER("rw");
}

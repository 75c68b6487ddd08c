/* Beginnings and ends that race: of vCPUs, of fibers, and of a timer's ownership. */
#include "crew.h"

#define THREADS 8

static struct outpost outpost;

static void *meet_the_others(void *arg)
{
    unsigned *arrived = arg;
    CHECK_EQ(weft_run(crew_return, NULL, NULL), -EBUSY);
    ADD(*arrived, 1);
    while (LOAD(*arrived) < THREADS) {
        CHECK_OK(weft_sleep(200));
    }
    return NULL;
}

static void *nap_and_count(void *naps)
{
    CHECK_OK(weft_sleep(20));
    ++*(unsigned *)naps;
    return NULL;
}

static void *run_again_and_again(void *arrived)
{
    CHECK_OK(weft_run(meet_the_others, arrived, NULL));
    RACE
    {
        unsigned naps = 0;
        CHECK_OK(weft_run(nap_and_count, &naps, NULL));
        CHECK_EQ(naps, 1);
    }
    return NULL;
}

TEST_PLAIN(threads_run_at_once_and_again)
{
    unsigned arrived = 0;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = crew_thread(run_again_and_again, &arrived);
    }
    for (size_t i = 0; i < THREADS; i++) {
        crew_join(threads[i]);
    }
}

static void *note_vcpu(void *vcpu)
{
    *(weft_vcpu_t *)vcpu = crew_here();
    return NULL;
}

RACE_TEST(threads_migration_to_an_ending_vcpu_is_served_or_refused)
{
    RACE
    {
        outpost_open(&outpost);
        CHECK_OK(weft_sem_give(&outpost.dismissed));
        int result = 0;
        for (int tries = 0; tries < 100 && result == 0; tries++) {
            weft_vcpu_t ran_on;
            weft_fiber_t fiber = crew_spawn(crew_here(), note_vcpu, &ran_on);
            crew_dither();
            result = weft_migrate(fiber, outpost.vcpu);
            CHECK(result == 0 || result == -ESRCH);
            test_join(fiber);
            CHECK(weft_vcpu_equal(ran_on, result == 0 ? outpost.vcpu : crew_here()));
        }
        CHECK_OK(crew_join(outpost.thread));
    }
}

TEST(threads_stale_vcpu_handle_misses_its_successor)
{
    outpost_open(&outpost);
    weft_vcpu_t stale = outpost.vcpu;
    outpost_close(&outpost);
    CHECK_EQ(weft_migrate(weft_self(), stale), -ESRCH);
    outpost_open(&outpost);
    CHECK(!weft_vcpu_equal(stale, outpost.vcpu));
    CHECK_EQ(weft_migrate(weft_self(), stale), -ESRCH);
    outpost_close(&outpost);
}

static void *nap(void *unused)
{
    (void)unused;
    int result = weft_sleep(5);
    CHECK(result == 0 || result == -EINTR);
    return NULL;
}

RACE_TEST(threads_wake_toward_an_ending_vcpu_is_served_or_refused)
{
    RACE
    {
        outpost_open(&outpost);
        weft_fiber_t last = crew_spawn(outpost.vcpu, nap, NULL);
        CHECK_OK(weft_set_joinable(last, false));
        CHECK_OK(weft_sem_give(&outpost.dismissed));
        int result;
        while ((result = weft_interrupt(last, EINTR)) == 0) {
            crew_relax();
        }
        CHECK_EQ(result, -ESRCH);
        CHECK_OK(crew_join(outpost.thread));
    }
}

/* Hands out its handle and ends at a random moment. Its successor on the stack must see nothing. */
struct relay {
    weft_chan_t handles;
    weft_fiber_t slot;
    bool over;
};

static void *be_shot_at(void *arg)
{
    struct relay *relay = arg;
    weft_fiber_t self = weft_self();
    CHECK_OK(weft_chan_send(&relay->handles, &self, WEFT_NO_WAIT));
    AWAIT(weft_chan_count(&relay->handles) == 0);
    crew_dither();
    return NULL;
}

static void *be_left_alone(void *unused)
{
    (void)unused;
    test_spin(5);
    weft_yield();
    int priority;
    CHECK_OK(weft_get_priority(weft_self(), &priority));
    CHECK(priority == 0 && weft_interrupt_pending() == 0 && !weft_shutdown_requested());
    return NULL;
}

static void *shoot(void *arg)
{
    struct relay *relay = arg;
    weft_fiber_t target = {NULL, 0};
    while (!LOAD(relay->over)) {
        (void)weft_chan_recv(&relay->handles, &target, WEFT_NO_WAIT);
        int results[] = {weft_interrupt(target, EINTR), weft_shutdown(target, true),
                         weft_set_priority(target, 1)};
        for (size_t i = 0; i < COUNT_OF(results); i++) {
            CHECK(results[i] == -ESRCH || (results[i] == 0 && (i == 0 || results[i - 1] == 0)));
        }
    }
    return NULL;
}

RACE_TEST(threads_stale_handle_races_with_exit_and_reuse)
{
    static struct relay relay;
    CHECK_OK(weft_chan_init(&relay.handles, &relay.slot, sizeof relay.slot, 1));
    outpost_open(&outpost);
    weft_fiber_t shooter = crew_spawn(outpost.vcpu, shoot, &relay);
    RACE
    {
        weft_fiber_t first = test_spawn(be_shot_at, &relay, 0);
        test_join(first);
        weft_fiber_t second = test_spawn(be_left_alone, NULL, 0);
        CHECK(second.private_ == first.private_);
        test_join(second);
    }
    STORE(relay.over, true);
    test_join(shooter);
    outpost_close(&outpost);
}

static void *end_soon(void *result)
{
    crew_dither();
    return result;
}

static void *join_and_report(void *fiber)
{
    return AS_POINTER(weft_join(*(weft_fiber_t *)fiber, NULL));
}

RACE_TEST(threads_one_of_two_joiners_wins)
{
    outpost_open(&outpost);
    RACE
    {
        weft_fiber_t fiber = crew_spawn(crew_here(), end_soon, NULL);
        weft_fiber_t rival = crew_spawn(outpost.vcpu, join_and_report, &fiber);
        crew_dither();
        intptr_t mine = weft_join(fiber, NULL);
        intptr_t theirs = test_join(rival);
        CHECK(mine == 0 || theirs == 0);
        CHECK(mine + theirs == -EINVAL || mine + theirs == -ESRCH);
    }
    outpost_close(&outpost);
}

/* Covers the stack that the caller's last call used, and sees that nobody writes there. */
static WEFT_NOINLINE void guard_dead_frames(weft_fiber_t fiber)
{
    volatile uint64_t words[128];
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = 0;
    }
    crew_await_state(fiber, WEFT_DONE);
    test_spin(5);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        CHECK_EQ(words[i], 0);
    }
}

RACE_TEST(threads_join_that_gives_up_races_with_exit)
{
    outpost_open(&outpost);
    RACE
    {
        weft_fiber_t fiber = crew_spawn(outpost.vcpu, end_soon, NULL);
        int result = weft_join_until(fiber, NULL, weft_after(1));
        if (result != 0) {
            guard_dead_frames(fiber);
            CHECK_EQ(result, -ETIMEDOUT);
            test_join(fiber);
        }
    }
    outpost_close(&outpost);
}

RACE_TEST(threads_detach_races_with_exit)
{
    WEFT_STACK_POOL(one_stack, 1, 16384);
    const weft_options_t options = {.pool = &one_stack, .joinable = true};
    outpost_open(&outpost);
    RACE
    {
        weft_fiber_t fiber;
        AWAIT(weft_spawn(&fiber, end_soon, NULL, &options) == 0);
        CHECK_EQ(weft_spawn(NULL, end_soon, NULL, &options), -ENOMEM);
        CHECK_OK(weft_migrate(fiber, outpost.vcpu));
        crew_dither();
        CHECK_OK(weft_set_joinable(fiber, false));
    }
    outpost_close(&outpost);
    CHECK_OK(weft_stack_pool_destroy(&one_stack));
}

RACE_TEST(threads_stack_is_busy_until_its_remote_fiber_ends)
{
    WEFT_STACK(stack, 16384);
    const weft_options_t options = {.stack = stack, .stack_size = sizeof stack};
    static weft_sem_t go;
    outpost_open(&outpost);
    RACE
    {
        weft_fiber_t fiber;
        AWAIT(weft_spawn(&fiber, crew_take, &go, &options) == 0);
        CHECK_OK(weft_migrate(fiber, outpost.vcpu));
        CHECK_EQ(weft_spawn(NULL, crew_take, &go, &options), -EBUSY);
        CHECK_OK(weft_sem_give(&go));
    }
    outpost_close(&outpost);
    CHECK_EQ(weft_sem_count(&go), 0);
}

/* A timer without a fiber cannot block, so this must never need to. */
static uint64_t poll_for_the_end(void *fiber)
{
    void *value = NULL;
    int result;
    while ((result = weft_join_until(*(weft_fiber_t *)fiber, &value, WEFT_NO_WAIT)) != 0) {
        CHECK_EQ(result, -ETIMEDOUT);
    }
    CHECK(value == fiber);
    return 0;
}

static void *linger(void *result)
{
    test_spin(10);
    return result;
}

RACE_TEST(threads_join_without_waiting_races_with_exit)
{
    outpost_open(&outpost);
    RACE
    {
        weft_fiber_t fiber = crew_spawn(outpost.vcpu, linger, &fiber);
        weft_timer_t timer = WEFT_TIMER_INIT(poll_for_the_end, &fiber);
        CHECK_OK(weft_timer_start(&timer, 1, false));
        while (weft_fiber_state(fiber) != -ESRCH) {
            CHECK_OK(weft_sleep(1));
        }
    }
    outpost_close(&outpost);
}

static void *call_what_needs_a_vcpu(void *arg)
{
    weft_fiber_t fiber = *(weft_fiber_t *)arg;
    weft_sem_t sem = WEFT_SEM_INIT(1);
    weft_group_t group = WEFT_GROUP_INIT;
    weft_case_t take = weft_case_take(&sem);
    int results[] = {weft_join(fiber, NULL),
                     weft_set_joinable(fiber, true),
                     weft_yield_to(fiber),
                     weft_migrate(fiber, weft_vcpu_of(fiber)),
                     weft_set_priority(fiber, 1),
                     weft_sleep(1),
                     weft_sem_take(&sem, WEFT_FOREVER),
                     weft_select(&take, 1, WEFT_FOREVER),
                     weft_group_join(&group)};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        CHECK_EQ(results[i], -EPERM);
    }
    CHECK_EQ(weft_fiber_state(weft_self()), -ESRCH);
    CHECK_EQ(weft_fiber_state(fiber), WEFT_RUNNING);
    CHECK_OK(weft_select(&take, 1, WEFT_NO_WAIT));
    return NULL;
}

static void require_checks(void)
{
    if (!WEFT_CHECKS) {
        test_skip("built without checks");
    }
}

TEST(threads_plain_thread_is_refused_what_needs_a_vcpu)
{
    require_checks();
    weft_fiber_t self = weft_self();
    crew_join(crew_thread(call_what_needs_a_vcpu, &self));
}

static void *yield_once(void *unused)
{
    weft_yield();
    return unused;
}

TEST(threads_plain_thread_that_yields_panics)
{
    require_checks();
    test_expect_panic(NULL, "yield");
    crew_join(crew_thread(yield_once, NULL));
}

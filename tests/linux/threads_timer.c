/* Timers among plain threads and several vCPUs. */
#include "crew.h"

#include <stdlib.h>
#include <string.h>
#include <weft/linux.h>

#define YEAR_US (UINT64_C(1) << 45U)

static struct outpost outpost;

struct watched {
    weft_timer_t timer;
    weft_sem_t fired;
    pthread_t served_by;
    unsigned calls;
    int running;
};

static uint64_t note_call(void *arg)
{
    struct watched *watched = arg;
    CHECK_EQ(ADD(watched->running, 1), 1);
    watched->served_by = pthread_self(); /* plain, so that a sanitizer checks the hand-over */
    ADD(watched->calls, 1);
    crew_dither();
    ADD(watched->running, -1);
    CHECK_OK(weft_sem_give(&watched->fired));
    return 0;
}

static void watch(struct watched *watched, bool with_fiber)
{
    *watched = (struct watched){0};
    weft_timer_init(&watched->timer, note_call, watched, with_fiber ? &(weft_options_t){0} : NULL);
}

static void *start_soon(void *timer)
{
    return AS_POINTER(weft_timer_start(timer, 1, false));
}

static void *start_for_a_year(void *timer)
{
    return AS_POINTER(weft_timer_start(timer, YEAR_US, true));
}

static void check_served_by(struct watched *watched, pthread_t thread)
{
    CHECK_OK(weft_sem_take(&watched->fired, WEFT_FOREVER));
    CHECK_OK(weft_timer_stop(&watched->timer));
    CHECK(pthread_equal(watched->served_by, thread));
}

TEST(threads_timer_of_a_plain_thread_goes_to_the_oldest_vcpu)
{
    outpost_open(&outpost);
    for (int with_fiber = 0; with_fiber < 2; with_fiber++) {
        struct watched watched;
        watch(&watched, with_fiber);
        CHECK_OK(crew_join(crew_thread(start_soon, &watched)));
        check_served_by(&watched, pthread_self());
    }
    outpost_close(&outpost);
}

TEST(threads_timer_stays_on_its_vcpu_until_it_is_idle)
{
    outpost_open(&outpost);
    for (int with_fiber = 0; with_fiber < 2; with_fiber++) {
        struct watched watched;
        watch(&watched, with_fiber);
        CHECK_OK(test_join(crew_spawn(outpost.vcpu, start_for_a_year, &watched)));
        CHECK_OK(weft_timer_start(&watched.timer, 1, false));
        check_served_by(&watched, outpost.thread);
        CHECK_OK(weft_timer_start(&watched.timer, 1, false));
        check_served_by(&watched, pthread_self());
    }
    outpost_close(&outpost);
}

static void *call_at_random(void *arg)
{
    struct watched *both = arg;
    static uint32_t callers;
    uint32_t seed = ADD(callers, 1);
    bool in_fiber = weft_fiber_state(weft_self()) == WEFT_RUNNING;
    RACE
    {
        weft_timer_t *timer = &both[test_random(&seed, 2)].timer;
        uint64_t us = 1 + test_random(&seed, 30);
        unsigned choice = test_random(&seed, 8);
        if (choice == 0) {
            int result = weft_timer_stop(timer);
            CHECK(result == 0 || (result == -EPERM && !in_fiber));
        } else if (choice <= 2) {
            CHECK_OK(weft_timer_cancel(timer));
        } else if (choice <= 5) {
            int result = choice == 3 ? weft_timer_reset(timer, us)
                                     : weft_timer_start(timer, us, choice == 4);
            CHECK(result == 0 || result == -ECANCELED);
        } else if (in_fiber) {
            CHECK_OK(weft_sleep(us - 1));
        } else {
            crew_relax();
        }
    }
    return NULL;
}

RACE_TEST(threads_timer_takes_calls_from_everywhere_at_once)
{
    struct watched both[2];
    watch(&both[0], false);
    watch(&both[1], true);
    outpost_open(&outpost);
    weft_fiber_t rival = crew_spawn(outpost.vcpu, call_at_random, both);
    pthread_t thread = crew_thread(call_at_random, both);
    call_at_random(both);
    test_join(rival);
    crew_join(thread);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        CHECK_OK(weft_timer_stop(&both[i].timer));
        weft_sem_init(&both[i].fired, 0);
        CHECK_OK(weft_timer_start(&both[i].timer, 1, false));
        check_served_by(&both[i], pthread_self());
    }
    outpost_close(&outpost);
}

/* The timers go to the main vCPU, so every stop here is another vCPU's. */
static void *start_stop_and_free(void *unused)
{
    uint32_t seed = 1;
    RACE
    {
        struct watched *watched = malloc(sizeof *watched);
        CHECK(watched != NULL);
        watch(watched, test_random(&seed, 2) == 0);
        CHECK_OK(crew_join(crew_thread(start_for_a_year, watched)));
        CHECK_OK(weft_timer_reset(&watched->timer, 1 + test_random(&seed, 20)));
        if (test_random(&seed, 2) == 0) {
            CHECK_OK(weft_sem_take(&watched->fired, WEFT_FOREVER));
        }
        crew_dither();
        CHECK_OK(weft_timer_stop(&watched->timer));
        CHECK_EQ(LOAD(watched->running), 0);
        explicit_bzero(watched, sizeof *watched);
        free(watched);
    }
    return unused;
}

RACE_TEST(threads_timer_stopped_from_another_vcpu_can_be_freed)
{
    outpost_open(&outpost);
    test_join(crew_spawn(outpost.vcpu, start_stop_and_free, NULL));
    outpost_close(&outpost);
}

static bool finished;

static void *start_and_await_each_call(void *arg)
{
    struct watched *watched = arg;
    RACE
    {
        unsigned calls = LOAD(watched->calls);
        CHECK_OK(weft_timer_start(&watched->timer, 1, false));
        AWAIT(LOAD(watched->calls) != calls);
        crew_dither();
    }
    STORE(finished, true);
    return NULL;
}

TEST_PLAIN(threads_timer_started_as_a_vcpu_ends_is_not_lost)
{
    static struct watched watched;
    watch(&watched, false);
    pthread_t thread = crew_thread(start_and_await_each_call, &watched);
    while (!LOAD(finished)) {
        CHECK_OK(weft_run(crew_return, NULL, NULL));
    }
    crew_join(thread);
    CHECK(!weft_timer_is_armed(&watched.timer));
}

static struct watched left_running[4];
static weft_sem_t timers_started;

static void *start_timers_and_outlast_them(void *unused)
{
    for (size_t i = 0; i < COUNT_OF(left_running); i++) {
        watch(&left_running[i], i % 2 == 0);
        CHECK_OK(weft_timer_start(&left_running[i].timer, i < 2 ? 100 : YEAR_US, true));
    }
    CHECK_OK(weft_sem_give(&timers_started));
    CHECK_EQ(weft_sleep(YEAR_US), -ECANCELED);
    CHECK_EQ(weft_timer_reset(&left_running[0].timer, 0), -ECANCELED);
    CHECK_EQ(weft_timer_start_at(&left_running[1].timer, WEFT_NO_WAIT, 1), -ECANCELED);
    return unused;
}

TEST(threads_timers_do_not_outlast_the_shutdown_of_their_vcpu)
{
    weft_scheduler_t *scheduler;
    CHECK_OK(weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.vcpus = 1}));
    CHECK_OK(weft_scheduler_start(scheduler));
    CHECK_OK(weft_scheduler_submit(scheduler, start_timers_and_outlast_them, NULL, 0));
    CHECK_OK(weft_sem_take(&timers_started, WEFT_FOREVER));
    CHECK_OK(weft_scheduler_shutdown(scheduler));
    for (size_t i = 0; i < COUNT_OF(left_running); i++) {
        CHECK(!weft_timer_is_armed(&left_running[i].timer));
        CHECK_OK(weft_timer_stop(&left_running[i].timer));
    }
    weft_scheduler_destroy(scheduler);
}

/* Suspension from other vCPUs, against migration, stealing and shutdown. */
#include "server_support.h"

#include <sched.h>

#define VCPUS 3
#define ROVERS 4
#define RACE_US 200000U

static weft_scheduler_t *scheduler;
static weft_fiber_t rovers[ROVERS];
static int turns[ROVERS];
static int started;
static int ended;
static int stuck;

static void *keep_the_vcpu(void *unused)
{
    ADD(stuck, 1);
    while (LOAD(stuck) != 0) {
        sched_yield();
    }
    return unused;
}

static void *sleep_once(void *us)
{
    rovers[0] = weft_self();
    CHECK_OK(weft_set_stealable(true));
    ADD(started, 1);
    CHECK_OK(weft_sleep((uint64_t)AS_NUMBER(us)));
    ADD(ended, 1);
    return NULL;
}

static void *suspend_and_stick(void *unused)
{
    int earlier = LOAD(ended);
    int result = weft_suspend(rovers[0]);
    ADD(turns[0], result == 0 ? earlier : 1);
    return keep_the_vcpu(unused);
}

/* An idle vCPU takes over a stealable sleeper whose own is stuck. */
TEST(suspended_sleeper_is_not_set_running_by_a_rescue)
{
    scheduler = started_scheduler(2);
    CHECK_OK(weft_scheduler_submit(scheduler, sleep_once, AS_POINTER(30000), 0));
    WAIT_UNTIL(LOAD(started) == 1);
    CHECK_OK(weft_scheduler_submit(scheduler, suspend_and_stick, NULL, 0));
    WAIT_UNTIL(LOAD(stuck) == 1);
    bool was_in_time = LOAD(turns[0]) == 0 && weft_fiber_state(rovers[0]) == WEFT_SUSPENDED;
    nap(60000);
    CHECK(!was_in_time || LOAD(ended) == 0);
    weft_resume(rovers[0]);
    ADD(stuck, -1);
    finish_scheduler(scheduler);
    CHECK_EQ(ended, 1);
}

/* Moves, sleeps and keeps its vCPU by turns, until it is shut down. */
static void *rove(void *index)
{
    uint32_t seed = (uint32_t)AS_NUMBER(index);
    rovers[AS_NUMBER(index)] = weft_self();
    CHECK_OK(weft_set_stealable(true));
    ADD(started, 1);
    while (!weft_shutdown_requested()) {
        ADD(turns[AS_NUMBER(index)], 1);
        unsigned choice = test_random(&seed, 32);
        if (choice == 0) {
            test_spin(2000);
        } else if (choice < 12) {
            weft_scheduler_adopt(scheduler, weft_self(), (int)test_random(&seed, VCPUS));
        } else if (choice < 24) {
            weft_sleep(test_random(&seed, 300));
        }
        weft_yield();
    }
    ADD(ended, 1);
    return NULL;
}

TEST(suspension_holds_against_migration_and_stealing_until_shutdown)
{
    scheduler = started_scheduler(VCPUS);
    for (int i = 0; i < ROVERS; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, rove, AS_POINTER(i), 0));
    }
    WAIT_UNTIL(LOAD(started) == ROVERS);
    uint32_t seed = 1;
    for (uint64_t end = weft_now() + RACE_US; weft_now() < end;) {
        for (int flurry = 0; flurry < 20; flurry++) {
            weft_fiber_t other = rovers[test_random(&seed, ROVERS)];
            CHECK_OK(weft_suspend(other));
            CHECK_OK(weft_resume(other));
        }
        unsigned i = test_random(&seed, ROVERS);
        CHECK_OK(weft_suspend(rovers[i]));
        WAIT_UNTIL(weft_fiber_state(rovers[i]) == WEFT_SUSPENDED);
        /* Its vCPU may have been switching to it, and that turn is then its last. */
        int before = LOAD(turns[i]);
        nap(test_random(&seed, 3000));
        CHECK(LOAD(turns[i]) <= before + 1);
        CHECK_OK(weft_resume(rovers[i]));
        WAIT_UNTIL(LOAD(turns[i]) > before + 1);
    }
    for (int i = 0; i < ROVERS; i++) {
        CHECK_OK(weft_suspend(rovers[i]));
    }
    CHECK_OK(weft_scheduler_shutdown(scheduler));
    CHECK_EQ(LOAD(ended), ROVERS);
    weft_scheduler_destroy(scheduler);
}

/* Stealing, also as it races with wakes and with migration. */
#include "server_support.h"

#include <sched.h>

#define VCPUS 3
#define RACERS 12
#define RACE_US 150000U

static weft_scheduler_t *scheduler;
static int arrived;

/* Never switches, so the next of its kind can only run elsewhere. */
static void *meet_the_others(void *goal)
{
    ADD(arrived, 1);
    while (LOAD(arrived) < AS_NUMBER(goal)) {
        sched_yield();
    }
    return NULL;
}

static void *call_a_meeting(void *goal)
{
    weft_task_t tasks[VCPUS - 1];
    for (int i = 0; i < VCPUS - 1; i++) {
        tasks[i] = (weft_task_t){meet_the_others, goal};
    }
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, tasks, VCPUS - 1, WEFT_ANY_VCPU, WEFT_FOREVER),
             VCPUS - 1);
    return meet_the_others(goal);
}

/* The thieves are asleep, or polling, or on their way to either. */
TEST_PLAIN(steal_takes_tasks_from_a_vcpu_that_never_switches)
{
    scheduler = started_scheduler(VCPUS);
    uint64_t end = weft_now() + RACE_US;
    for (int round = 1; round < 5 || weft_now() < end; round++) {
        CHECK_OK(weft_scheduler_call(scheduler, call_a_meeting, AS_POINTER(round * VCPUS),
                                     round % VCPUS, NULL));
        test_spin((uint64_t)round % 20 * 10);
    }
    finish_scheduler(scheduler);
}

static void *stay_put(void *pinned)
{
    int home = weft_scheduler_vcpu_index();
    CHECK(pinned == NULL || home == 0);
    for (uint64_t end = weft_now() + 5000; weft_now() < end;) {
        weft_yield();
        CHECK_EQ(weft_scheduler_vcpu_index(), home);
    }
    return NULL;
}

static void *change_mind(void *unused)
{
    (void)unused;
    CHECK_OK(weft_set_stealable(true));
    CHECK_OK(weft_set_stealable(false));
    return stay_put(&arrived);
}

TEST_PLAIN(steal_leaves_pinned_tasks_and_started_fibers)
{
    scheduler = started_scheduler(VCPUS);
    for (int i = 0; i < 10; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, change_mind, NULL, 0));
        CHECK_OK(weft_scheduler_submit(scheduler, stay_put, &arrived, 0));
    }
    CHECK_OK(weft_scheduler_submit(scheduler, stay_put, NULL, WEFT_ANY_VCPU));
    finish_scheduler(scheduler);
}

static int vcpus_seen;

static void *yield_until_spread(void *unused)
{
    CHECK_OK(weft_set_stealable(true));
    while (LOAD(vcpus_seen) != (1 << VCPUS) - 1) {
        __atomic_fetch_or(&vcpus_seen, 1 << weft_scheduler_vcpu_index(), __ATOMIC_SEQ_CST);
        weft_yield();
    }
    return unused;
}

TEST_PLAIN(steal_spreads_fibers_that_opt_in)
{
    scheduler = started_scheduler(VCPUS);
    for (int i = 0; i < VCPUS; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, yield_until_spread, NULL, 0));
    }
    finish_scheduler(scheduler);
    CHECK_EQ(vcpus_seen, (1 << VCPUS) - 1);
}

static struct racer {
    weft_fiber_t fiber;
    int running;
} racers[RACERS];

static weft_sem_t permits = WEFT_SEM_INIT(RACERS / 2);
static weft_sem_t ready;
static weft_events_t signals;
static int moves;
static int over;

static void take_step(uint32_t *seed)
{
    weft_fiber_t other = racers[test_random(seed, RACERS)].fiber;
    switch (test_random(seed, 5)) {
    case 0:
        CHECK_OK(weft_scheduler_adopt(scheduler, weft_self(), 0)); /* to keep the others idle */
        break;
    case 1: {
        int error = weft_scheduler_adopt(scheduler, other, 0);
        CHECK(error == 0 || error == -EBUSY || error == -ESRCH);
        break;
    }
    case 2:
        weft_interrupt(other, EINTR);
        break;
    case 3:
        if (weft_sem_take(&permits, weft_after(test_random(seed, 100))) == 0) {
            weft_yield();
            CHECK_OK(weft_sem_give(&permits));
        }
        break;
    default:
        weft_yield();
        break;
    }
}

static void *race(void *arg)
{
    struct racer *self = arg;
    uint32_t seed = (uint32_t)(self - racers);
    self->fiber = weft_self();
    CHECK_OK(weft_sem_give(&ready));
    while (weft_events_wait(&signals, 1, WEFT_EVENTS_ANY, NULL, WEFT_FOREVER) != 0) {
    }
    CHECK_OK(weft_set_stealable(true));
    while (LOAD(over) == 0) {
        int before = weft_scheduler_vcpu_index();
        take_step(&seed);
        CHECK_EQ(ADD(self->running, 1), 1);
        ADD(moves,
            before == 0 && weft_scheduler_vcpu_index() != 0); /* nobody migrates away from 0 */
        test_spin(test_random(&seed, 5));
        CHECK_EQ(ADD(self->running, -1), 0);
    }
    return count_up(&arrived);
}

TEST(steal_races_with_wakes_and_migration)
{
    scheduler = started_scheduler(VCPUS);
    for (int i = 0; i < RACERS; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, race, &racers[i], WEFT_ANY_VCPU));
        CHECK_OK(weft_sem_take(&ready, PATIENCE));
    }
    weft_events_set(&signals, 1);
    uint32_t seed = 1;
    for (uint64_t end = weft_now() + RACE_US; weft_now() < end || LOAD(moves) < 50;) {
        CHECK_OK(weft_interrupt(racers[test_random(&seed, RACERS)].fiber, EINTR));
        CHECK_OK(weft_sleep(50));
    }
    ADD(over, 1);
    finish_scheduler(scheduler);
    CHECK_EQ(arrived, RACERS);
    CHECK_EQ(weft_sem_count(&permits), RACERS / 2);
}

/* Random use of one wait queue, and of the sleep queue. */
#include "support.h"

#define STEPS 100

struct waiter {
    weft_fiber_t fiber;
    int priority;
    unsigned ticket; /* 0 while there is no fiber */
};

static struct waiter *first_waiter(struct waiter *waiters)
{
    struct waiter *first = NULL;
    for (struct waiter *waiter = waiters; waiter != waiters + TEST_FIBERS; waiter++) {
        if (waiter->ticket != 0 &&
            (first == NULL || waiter->priority > first->priority ||
             (waiter->priority == first->priority && waiter->ticket < first->ticket))) {
            first = waiter;
        }
    }
    return first;
}

static void check_woken(struct waiter *waiter, int result)
{
    CHECK_SEEDED(weft_fiber_state(waiter->fiber) == WEFT_READY);
    CHECK_SEEDED(test_join(waiter->fiber) == result);
    waiter->ticket = 0;
}

static void shuffle_wait_queue(void)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    struct waiter waiters[TEST_FIBERS] = {0};
    for (unsigned step = 1; step <= STEPS || first_waiter(waiters) != NULL; step++) {
        struct waiter *waiter = &waiters[random_below(TEST_FIBERS)];
        int priority = random_priority();
        unsigned choice = random_below(6);
        if (step > STEPS || (waiter->ticket != 0 && choice == 0)) {
            CHECK_OK(give_sem(&sem));
            check_woken(first_waiter(waiters), 0);
        } else if (waiter->ticket == 0) {
            *waiter = (struct waiter){park_call(take_sem, &sem, 0, priority), priority, step};
        } else if (choice == 1) {
            CHECK_OK(weft_interrupt(waiter->fiber, EINTR));
            check_woken(waiter, -EINTR);
        } else if (priority != waiter->priority) {
            CHECK_OK(weft_set_priority(waiter->fiber, priority));
            waiter->priority = priority;
            waiter->ticket = step;
        }
    }
}

TEST(model_predicts_the_order_of_a_wait_queue)
{
    for_each_seed(shuffle_wait_queue);
}

/* As many as fit on a board's main stack. */
#define ALARMS 9

/* A timer's deadline is known to lie between two readings of the clock. */
struct alarm {
    weft_timer_t timer;
    uint64_t earliest;
    uint64_t latest; /* 0 while it is not armed */
};

static struct alarm *alarms;

static void check_none_due_before(uint64_t moment)
{
    for (size_t i = 0; i < ALARMS; i++) {
        CHECK_SEEDED(alarms[i].latest == 0 || alarms[i].latest >= moment);
    }
}

static void arm_or_cancel(void)
{
    struct alarm *alarm = &alarms[random_below(ALARMS)];
    if (random_below(4) == 0) {
        CHECK_OK(weft_timer_cancel(&alarm->timer));
        alarm->latest = 0;
        return;
    }
    uint64_t us = 1 + random_below(1000);
    alarm->earliest = weft_now() + us;
    CHECK_OK(weft_timer_start(&alarm->timer, us, false));
    alarm->latest = weft_now() + us + 1;
}

static uint64_t ring(void *arg)
{
    struct alarm *alarm = arg;
    CHECK_SEEDED(alarm->latest != 0 && weft_now() >= alarm->earliest);
    check_none_due_before(alarm->earliest);
    alarm->latest = 0;
    if (random_below(3) == 0) {
        arm_or_cancel();
    }
    return 0;
}

static void shuffle_sleep_queue(void)
{
    struct alarm storage[ALARMS];
    alarms = storage;
    for (size_t i = 0; i < ALARMS; i++) {
        weft_timer_init(&alarms[i].timer, ring, &alarms[i], NULL);
        alarms[i].latest = 0;
    }
    for (int step = 1; step <= STEPS; step++) {
        arm_or_cancel();
        if (step % 10 == 0) {
            uint64_t end = weft_now() + 1 + random_below(step < STEPS ? 300 : 1500);
            CHECK_OK(weft_sleep_until(weft_at(end)));
            check_none_due_before(end);
        }
    }
    for (size_t i = 0; i < ALARMS; i++) {
        CHECK_OK(weft_timer_stop(&alarms[i].timer));
    }
    alarms = NULL;
}

TEST(model_predicts_the_order_of_the_sleep_queue)
{
    for_each_seed(shuffle_sleep_queue);
}

#include "support.h"

#include <string.h>

static bool same_deadline(weft_deadline_t a, weft_deadline_t b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

TEST(time_never_steps_back)
{
    uint64_t last = weft_now();
    for (int i = 0; i < 2000; i++) {
        if (i % 200 == 0) {
            CHECK_OK(weft_sleep(SHORT_US));
        }
        uint64_t now = weft_now();
        CHECK(now >= last);
        last = now;
    }
}

TEST(deadline_saturates)
{
    CHECK_OK(weft_sleep(SHORT_US));
    CHECK(same_deadline(weft_after(0), WEFT_NO_WAIT));
    CHECK(same_deadline(weft_after(UINT64_MAX), WEFT_FOREVER));
    CHECK(same_deadline(weft_after(UINT64_MAX - 1), WEFT_FOREVER));
    CHECK(same_deadline(weft_at(UINT64_MAX), WEFT_FOREVER));
}

/* The shortest ones run out while their alarm is being armed. */
TEST(sleep_of_any_length_ends_and_never_early)
{
    for (uint64_t us = 1; us < 3000; us += 1 + us / 4) {
        uint64_t start = weft_now();
        CHECK_OK(weft_sleep(us));
        CHECK(weft_now() - start >= us);
        uint64_t end = weft_now() + us / 8;
        CHECK_OK(weft_sleep_until(weft_at(end)));
        CHECK(weft_now() >= end);
    }
}

TEST(sleep_of_zero_yields)
{
    test_spawn(mark_argument, AS_POINTER('a'), 0);
    CHECK_OK(weft_sleep(0));
    CHECK_ORDER("a");
}

TEST(sleep_until_a_past_moment_returns)
{
    CHECK_OK(weft_sleep(SHORT_US));
    CHECK_OK(weft_sleep_until(weft_at(1)));
    CHECK_OK(weft_sleep_until(weft_at(weft_now())));
}

static int sleep_until(void *us)
{
    return weft_sleep_until(weft_at(*(uint64_t *)us));
}

/* Deadlines that a 32-bit or signed comparison would take for near or past. */
TEST(sleep_until_a_far_moment_lasts)
{
    uint64_t now = weft_now();
    uint64_t ends[] = {now + (UINT64_C(1) << 31U), now + (UINT64_C(1) << 32U),
                       now + (UINT64_C(1) << 63U), UINT64_MAX - 1, UINT64_MAX};
    weft_fiber_t sleepers[COUNT_OF(ends)];
    for (size_t i = COUNT_OF(ends); i-- > 0;) {
        sleepers[i] = park_call(sleep_until, &ends[i], 0, 0);
        CHECK_OK(weft_sleep(SHORT_US));
    }
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        CHECK_OK(weft_interrupt(sleepers[i], EINTR));
        CHECK_EQ(test_join(sleepers[i]), -EINTR);
    }
}

/* A busy host may delay the set-up past the first deadline; it is then tried with more time. */
TEST(sleepers_wake_in_the_order_of_their_deadlines)
{
    static const char marks[] = "cafbed";
    uint64_t ends[sizeof marks - 1];
    weft_fiber_t sleepers[COUNT_OF(ends)];
    for (uint64_t lead = 2000;; lead *= 2) {
        uint64_t first = weft_now() + lead;
        for (size_t i = 0; i < COUNT_OF(ends); i++) {
            ends[i] = first + 100 * (uint64_t)(marks[i] - 'a');
            sleepers[i] = start_call(sleep_until, &ends[i], 0, 0);
        }
        weft_yield();
        bool in_time = weft_now() < first;
        for (int mark = 'a'; mark <= 'f'; mark++) {
            size_t i = (size_t)(strchr(marks, mark) - marks);
            CHECK_OK(weft_sleep_until(weft_at(ends[i] + 50)));
            CHECK(!in_time || weft_fiber_state(sleepers[i]) == WEFT_DONE);
            CHECK_OK(test_join(sleepers[i]));
        }
        if (in_time) {
            return;
        }
    }
}

static int work_until_told(void *stop)
{
    while (!*(bool *)stop) {
        test_spin(20);
        weft_yield();
    }
    return 0;
}

TEST(sleeper_wakes_among_fibers_that_only_yield)
{
    bool stop = false;
    weft_fiber_t first = start_call(work_until_told, &stop, 0, 0);
    weft_fiber_t second = start_call(work_until_told, &stop, 0, 0);
    CHECK_OK(weft_sleep(SHORT_US));
    stop = true;
    test_join(first);
    test_join(second);
}

static int echo(void *chan)
{
    char item;
    while (weft_chan_recv(chan, &item, WEFT_FOREVER) == 0) {
        test_spin(20);
        weft_chan_send(chan, &item, WEFT_FOREVER);
    }
    return 0;
}

TEST(sleeper_wakes_among_fibers_that_wake_each_other)
{
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    weft_fiber_t first = park_call(echo, &chan, 0, 0);
    weft_fiber_t second = park_call(echo, &chan, 0, 0);
    CHECK_OK(weft_chan_send(&chan, "x", WEFT_NO_WAIT));
    CHECK_OK(weft_sleep(SHORT_US));
    weft_chan_close(&chan);
    test_join(first);
    test_join(second);
}

static int take_briefly_then_sleep(void *sem)
{
    int result = weft_sem_take(sem, weft_after(2 * SHORT_US));
    CHECK(result == 0 || result == -ETIMEDOUT);
    return sleep_for_ever(NULL);
}

TEST(deadline_of_a_finished_wait_does_not_end_the_next)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = park_call(take_briefly_then_sleep, &sem, 0, 0);
    CHECK_OK(give_sem(&sem));
    CHECK_OK(weft_sleep(4 * SHORT_US));
    test_settle();
    CHECK_OK(weft_interrupt(fiber, EINTR));
    CHECK_EQ(test_join(fiber), -EINTR);
}

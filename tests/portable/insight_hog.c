#include "insight.h"

#include <weft/hog.h>

#define BUDGET_US 4000U
#define PERIOD_US 1000U

static struct {
    weft_hog_t hog;
    unsigned reports;
    unsigned fresh_reports;
    unsigned feeds;
} seen;

static void note(void *context, const weft_hog_t *hog)
{
    CHECK(context == &seen);
    CHECK_EQ(weft_hog_check(0, NULL, NULL), -EBUSY);
    if (hog == NULL) {
        seen.feeds++;
        return;
    }
    seen.hog = *hog;
    seen.fresh_reports += hog->is_new;
    WEFT_PUBLISH(seen.reports, seen.reports + 1);
}

static void check(void)
{
    weft_hog_check(BUDGET_US, note, &seen);
}

/* Each of these is a long turn, but only one check falls in it. */
static void *work_in_turns(void *waits)
{
    for (int turn = 0; turn < 3; turn++) {
        test_spin(BUDGET_US + 1);
        board_interrupt(check);
        if (waits != NULL) {
            weft_sleep(1);
        } else {
            weft_yield();
        }
    }
    return NULL;
}

TEST(hog_check_finds_none_while_fibers_yield)
{
    work_in_turns(NULL);
    work_in_turns(&seen);
    weft_fiber_t other = test_spawn(work_in_turns, NULL, 0);
    work_in_turns(NULL);
    test_join(other);
    CHECK_EQ(seen.reports, 0);
    CHECK_EQ(seen.feeds, 12);
}

static uint64_t spin_until_reported(void *reports)
{
    uint64_t start = weft_now();
    board_timer_start(PERIOD_US, check);
    while (WEFT_PEEK(seen.reports) < (unsigned)AS_NUMBER(reports)) {
        weft_sem_t busy = WEFT_SEM_INIT(1);
        CHECK_OK(weft_sem_take(&busy, WEFT_NO_WAIT)); /* a call that does not switch is no yield */
        test_spin(10);
    }
    board_timer_stop();
    CHECK(seen.hog.us > BUDGET_US && seen.hog.us <= weft_now() - start);
    CHECK_EQ(seen.fresh_reports, 1);
    return 0;
}

static void *hog(void *reports)
{
    spin_until_reported(reports);
    return NULL;
}

TEST(hog_is_named_while_it_still_runs)
{
    weft_fiber_t fiber = spawn_named("glutton", hog, AS_POINTER(3));
    test_join(fiber);
    CHECK(weft_fiber_equal(seen.hog.fiber, fiber) && strcmp(seen.hog.name, "glutton") == 0);
    unsigned feeds = seen.feeds;
    board_interrupt(check);
    CHECK_EQ(seen.feeds, feeds + 1);
}

TEST(hog_may_be_the_callback_of_a_timer)
{
    weft_timer_t timer = WEFT_TIMER_INIT(spin_until_reported, AS_POINTER(1));
    CHECK_OK(weft_timer_start(&timer, 100, false));
    CHECK_OK(weft_sleep(200));
    CHECK(seen.hog.fiber.id_ == 0 && strcmp(seen.hog.name, "timer callback") == 0);
}

TEST_PLAIN(hog_check_outside_a_run_finds_none)
{
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(weft_hog_check(0, note, &seen), 0);
        test_spin(10);
    }
    CHECK_EQ(seen.feeds, 3);
}

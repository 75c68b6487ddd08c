/* The fiber table, statistics and the hog detector among fibers that preempt. */
#include "insight.h"
#include "support.h"

#include <weft/hog.h>

#define URGENT WEFT_PRIORITY_URGENT
#define BACKGROUND WEFT_PRIORITY_BACKGROUND
#define BUDGET_US 1000U
#define PERIOD_US 250U

static void stop(weft_fiber_t fiber)
{
    CHECK_OK(weft_shutdown(fiber, true));
    test_join(fiber);
}

static void *print_table(void *out)
{
    CHECK_OK(weft_fibers_print(capture_write, out));
    return NULL;
}

TEST(table_names_bands_preemption_and_suspension)
{
    require_preemption();
    CHECK(!info_of(weft_self()).preempted);
    struct capture *out = borrow(sizeof *out);
    weft_fiber_t idler = test_spawn(take_forever, &(weft_sem_t)WEFT_SEM_INIT(0), BACKGROUND(2));
    CHECK_OK(weft_suspend(idler));
    weft_options_t options = {
        .priority = URGENT(3), .joinable = true, .stack_size = WEFT_STACK_SIZE(1024)};
    options.stack = borrow(options.stack_size);
    weft_fiber_t printer;
    CHECK_OK(weft_spawn(&printer, print_table, out, &options));
    test_join(printer);
    CHECK(strstr(out->text, " running   urgent:3 ") != NULL);
    CHECK(strstr(out->text, " suspended background:2 ") != NULL);
    CHECK(strstr(out->text, " preempted 0 ") != NULL);
    stop(idler);
}

/* Each time, ends the fibers that a walk may be looking at, and starts others on their stacks. */
static void *churn(void *rounds)
{
    static weft_sem_t never;
    for (unsigned round = 0; round < (unsigned)AS_NUMBER(rounds); round++) {
        weft_fiber_t first = test_spawn(take_forever, &never, URGENT(1));
        weft_fiber_t second = test_spawn(take_forever, &never, URGENT(1));
        CHECK_OK(weft_sleep(1 + round % 13));
        stop(round % 2 == 0 ? first : second);
        stop(round % 2 == 0 ? second : first);
        test_join(test_spawn(return_argument, NULL, URGENT(1)));
    }
    return NULL;
}

static int count_main(void *count, const weft_fiber_info_t *info)
{
    CHECK(info->fiber.id_ != 0 && info->state != WEFT_DONE);
    CHECK(info->state == WEFT_RUNNING || info->state == WEFT_WAITING);
    *(int *)count += weft_fiber_equal(info->fiber, weft_self());
    return 0;
}

TEST(table_is_walked_while_urgent_fibers_come_and_go)
{
    require_preemption();
    info_of(weft_self());
    weft_fiber_t other = test_spawn(churn, AS_POINTER(400), URGENT(0));
    while (weft_fiber_state(other) != WEFT_DONE) {
        int count = 0;
        CHECK_OK(weft_fibers_visit(count_main, &count));
        CHECK_EQ(count, 1);
    }
    test_join(other);
}

/* Takes a fifth of the CPU, in short turns. */
static void *tick(void *unused)
{
    while (weft_sleep(80) == 0) {
        test_spin(20);
    }
    return unused;
}

#if WEFT_INSIGHT
static void *see_preempted(void *fiber)
{
    return AS_POINTER(info_of(*(weft_fiber_t *)fiber).preempted);
}

TEST(statistics_count_a_preempted_turn_once_and_without_its_gaps)
{
    require_preemption();
    weft_fiber_t self = weft_self();
    CHECK_OK(weft_set_priority(self, BACKGROUND(0)));
    CHECK(test_join(test_spawn(see_preempted, &self, 0)));
    CHECK_OK(weft_set_priority(self, 0));
    weft_fiber_t urgent = test_spawn(tick, NULL, URGENT(0));
    weft_yield();
    uint64_t before_ns = info_of(self).cpu_ns;
    uint64_t start = weft_now();
    test_spin(5000);
    weft_yield();
    weft_fiber_info_t own = info_of(self);
    weft_fiber_info_t other = info_of(urgent);
    CHECK(own.longest_turn_ns > 3000000 && other.longest_turn_ns < 100000);
    CHECK(other.cpu_ns > 600000 && !other.preempted);
    CHECK((own.cpu_ns - before_ns + other.cpu_ns) / 1000 < weft_now() - start + 100);
    stop(urgent);
}
#endif

static struct {
    weft_fiber_t first;
    volatile unsigned hogs;
    unsigned fresh;
    unsigned feeds;
} seen;

static void note(void *unused, const weft_hog_t *hog)
{
    (void)unused;
    if (hog == NULL) {
        seen.feeds++;
        return;
    }
    CHECK(hog->us > BUDGET_US);
    seen.first = seen.hogs == 0 ? hog->fiber : seen.first;
    seen.fresh += hog->is_new;
    seen.hogs++;
}

static void check(void)
{
    weft_hog_check(BUDGET_US, note, NULL);
}

static void *compute(void *unused)
{
    test_spin(4 * BUDGET_US);
    return unused;
}

static void *compute_in_turns(void *unused)
{
    for (int turn = 0; turn < 20; turn++) {
        test_spin(PERIOD_US);
        weft_yield();
    }
    return unused;
}

static void *compute_unpreempted(void *unused)
{
    weft_preempt_disable();
    compute(unused);
    weft_preempt_enable();
    return unused;
}

/* Beside an urgent fiber that keeps preempting it. An urgent one preempts the caller's turn. */
static bool is_hog(weft_entry_t entry, int priority)
{
    memset(&seen, 0, sizeof seen);
    weft_yield();
    weft_fiber_t urgent = test_spawn(tick, NULL, URGENT(7));
    board_timer_start(PERIOD_US, check);
    test_spin(2 * PERIOD_US);
    weft_fiber_t suspect = test_spawn(entry, NULL, priority);
    test_join(suspect);
    board_timer_stop();
    stop(urgent);
    CHECK(seen.feeds != 0);
    if (seen.hogs == 0) {
        return false;
    }
    CHECK(weft_fiber_equal(seen.first, suspect));
    CHECK_EQ(seen.fresh, 1);
    CHECK(seen.hogs > 5);
    return true;
}

TEST(hog_is_a_long_turn_of_any_band_but_the_background)
{
    require_preemption();
    CHECK(is_hog(compute, 0));
    CHECK(is_hog(compute, URGENT(2)));
    CHECK(!is_hog(compute, BACKGROUND(0)));
    CHECK(is_hog(compute_unpreempted, BACKGROUND(0)));
    CHECK(!is_hog(compute_in_turns, 0));
    CHECK(!is_hog(compute_in_turns, URGENT(2)));
}

static uint64_t compute_in_callback(void *unused)
{
    compute(unused);
    return 0;
}

TEST(hog_may_be_a_callback_in_a_vcpu_that_preempts)
{
    require_preemption();
    weft_timer_t timer = WEFT_TIMER_INIT(compute_in_callback, NULL);
    board_timer_start(PERIOD_US, check);
    CHECK_OK(weft_sleep(3 * BUDGET_US));
    CHECK_EQ(seen.hogs, 0);
    CHECK_OK(weft_timer_start(&timer, 100, false));
    CHECK_OK(weft_sleep(200));
    board_timer_stop();
    CHECK(seen.hogs != 0 && seen.fresh == 1 && seen.first.id_ == 0);
}

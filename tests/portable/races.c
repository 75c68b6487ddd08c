/* Several causes that compete for one waiter. */
#include "support.h"

struct contest {
    weft_sem_t sem;
    uint64_t deadline;
    int pending;
};

static int take_by_deadline(void *arg)
{
    struct contest *contest = arg;
    int result = weft_sem_take(&contest->sem, weft_at(contest->deadline));
    contest->pending = weft_interrupt_clear();
    return result;
}

/* Applies a give, the deadline and an interrupt in that order, before the waiter can run. Returns
 * false if a busy host let the deadline pass before its turn. */
static bool hold_contest(const char *order, uint64_t us)
{
    struct contest contest = {.deadline = weft_now() + us};
    weft_fiber_t waiter = start_call(take_by_deadline, &contest, 0, -1);
    CHECK_OK(weft_yield_to(waiter));
    bool fair = weft_now() < contest.deadline;
    for (const char *cause = order; fair && *cause != '\0'; cause++) {
        if (*cause == 'g') {
            CHECK_OK(call_in_interrupt(give_sem, &contest.sem));
        } else if (*cause == 'i') {
            CHECK_OK(call_in_interrupt(interrupt_fiber, &waiter));
        } else {
            while (weft_now() <= contest.deadline || weft_fiber_state(waiter) == WEFT_WAITING) {
                weft_yield();
            }
        }
    }
    intptr_t result = test_join(waiter);
    if (fair) {
        CHECK_EQ(result, order[0] == 'g' ? 0 : order[0] == 'i' ? -EINTR : -ETIMEDOUT);
        CHECK_EQ(weft_sem_count(&contest.sem), order[0] != 'g');
        CHECK_EQ(contest.pending, order[0] != 'i' ? EINTR : 0);
    }
    return fair;
}

TEST(race_goes_to_the_first_cause_and_loses_no_other)
{
    static const char *const orders[] = {"gdi", "gid", "dgi", "dig", "igd", "idg"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        for (uint64_t us = 50; !hold_contest(orders[i], us); us *= 2) {
        }
    }
}

#define TICKS 300
#define TICK_US 50

/* What the timer interrupt feeds. It keeps count of what was accepted, and they of what arrived. */
struct storm {
    weft_sem_t sem;
    weft_chan_t chan;
    weft_sem_t over;
    weft_fiber_t consumers[3];
    uint32_t buffer[2];
    uint32_t ticks;
    uint32_t sum_sent;
    uint32_t sum_received;
    uint32_t taken;
};

static struct storm *storm;

static void on_tick(void)
{
    uint32_t tick = ++storm->ticks;
    if (tick % 3 == 0) {
        CHECK_OK(weft_interrupt(storm->consumers[tick / 3 % 3], EINTR));
    }
    CHECK_OK(give_sem(&storm->sem));
    if (weft_chan_send(&storm->chan, &tick, WEFT_NO_WAIT) == 0) {
        storm->sum_sent += tick;
    }
    if (tick == TICKS) {
        board_timer_stop();
        CHECK_OK(give_sem(&storm->over));
    }
}

static void *consume(void *role)
{
    uint32_t item = 0;
    weft_case_t cases[2] = {0};
    cases[0] = weft_case_take(&storm->sem);
    if (AS_NUMBER(role) != 0) {
        cases[1] = weft_case_recv(&storm->chan, &item);
    }
    for (unsigned round = 0; !weft_shutdown_requested(); round++) {
        weft_deadline_t deadline = weft_after(TICK_US - 4 + round % 8);
        int result = AS_NUMBER(role) == 0 ? weft_sem_take(&storm->sem, deadline)
                                          : weft_select(cases, 2, deadline);
        CHECK(result >= 0 || result == -ETIMEDOUT || result == -EINTR || result == -ECANCELED);
        storm->taken += result == 0;
        storm->sum_received += result == 1 ? item : 0;
    }
    return NULL;
}

TEST(race_with_a_timer_interrupt_conserves_permits_and_items)
{
    struct storm storage = {.chan = WEFT_CHAN_INIT(storage.buffer, sizeof(uint32_t), 2)};
    storm = &storage;
    for (size_t i = 0; i < COUNT_OF(storm->consumers); i++) {
        storm->consumers[i] = test_spawn(consume, AS_POINTER(i), 0);
    }
    board_timer_start(TICK_US, on_tick);
    CHECK_OK(take_sem(&storm->over));
    board_timer_stop();
    for (size_t i = 0; i < COUNT_OF(storm->consumers); i++) {
        CHECK_OK(weft_shutdown(storm->consumers[i], true));
        test_join(storm->consumers[i]);
    }
    uint32_t item;
    while (weft_chan_recv(&storm->chan, &item, WEFT_NO_WAIT) == 0) {
        storm->sum_received += item;
    }
    CHECK_EQ(storm->taken + weft_sem_count(&storm->sem), TICKS);
    CHECK_EQ(storm->sum_received, storm->sum_sent);
    storm = NULL;
}

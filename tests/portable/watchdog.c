/* The watchdog recipe of docs/debugging.md. */
#include "support.h"

enum { RADIO = 1U << 0U, MOTOR = 1U << 1U, EVERYONE = RADIO | MOTOR };
#define ROUNDS 3

static weft_events_t alive;
static unsigned feeds;

static void *supervise(void *unused)
{
    const unsigned mode = WEFT_EVENTS_ALL | WEFT_EVENTS_CONSUME;
    while (weft_events_wait(&alive, EVERYONE, mode, NULL, WEFT_FOREVER) == 0) {
        feeds++;
    }
    return unused;
}

static weft_sem_t jobs[2];

static void *work(void *flag)
{
    while (take_sem(&jobs[AS_NUMBER(flag) == MOTOR]) == 0) {
        weft_events_set(&alive, (uint32_t)AS_NUMBER(flag));
    }
    return NULL;
}

static unsigned feeds_while_working(unsigned workers)
{
    feeds = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < workers; i++) {
            CHECK_OK(give_sem(&jobs[i]));
        }
        test_settle();
        CHECK_OK(weft_sleep(SHORT_US));
    }
    return feeds;
}

TEST(watchdog_is_fed_only_while_every_fiber_gets_on)
{
    weft_fiber_t fibers[] = {test_spawn(supervise, NULL, 0), test_spawn(work, AS_POINTER(RADIO), 0),
                             test_spawn(work, AS_POINTER(MOTOR), 0)};
    CHECK_EQ(feeds_while_working(2), ROUNDS);
    CHECK_EQ(feeds_while_working(0), 0);
    CHECK_EQ(feeds_while_working(1), 0);
    CHECK_EQ(feeds_while_working(2), ROUNDS);
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        CHECK_OK(weft_shutdown(fibers[i], true));
        test_join(fibers[i]);
    }
}

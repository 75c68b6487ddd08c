#include "support.h"

#define ANY WEFT_EVENTS_ANY
#define ALL WEFT_EVENTS_ALL
#define CONSUME WEFT_EVENTS_CONSUME

struct request {
    weft_events_t *events;
    uint32_t mask;
    unsigned mode;
};

/* Returns the flags that matched, or the error. */
static int wait_by(const struct request *request, weft_deadline_t deadline)
{
    uint32_t matched = 0;
    int result =
        weft_events_wait(request->events, request->mask, request->mode, &matched, deadline);
    CHECK(result == 0 || matched == 0);
    return result == 0 ? (int)matched : result;
}

static int await(void *request)
{
    return wait_by(request, WEFT_FOREVER);
}

static int try_wait(weft_events_t *events, uint32_t mask, unsigned mode)
{
    return wait_by(&(struct request){events, mask, mode}, WEFT_NO_WAIT);
}

TEST_PLAIN(events_stay_set_until_cleared)
{
    weft_events_t events;
    poison(&events, sizeof events);
    weft_events_init(&events, 0x80000001U);
    weft_events_set(&events, 0x6);
    weft_events_set(&events, 0x2);
    CHECK_EQ(weft_events_get(&events), 0x80000007U);
    CHECK_OK(weft_events_wait(&events, 0x80000000U, ALL, NULL, WEFT_NO_WAIT));
    CHECK_EQ(weft_events_clear(&events, 0x8000000aU), 0x80000007U);
    CHECK_EQ(weft_events_get(&events), 0x5);
}

TEST(events_match_any_or_all_and_consume_only_what_matched)
{
    weft_events_t events = WEFT_EVENTS_INIT(0xd);
    CHECK_EQ(try_wait(&events, 0x2, ANY), -ETIMEDOUT);
    CHECK_EQ(try_wait(&events, 0x3, ANY), 0x1);
    CHECK_EQ(try_wait(&events, 0x3, ALL | CONSUME), -ETIMEDOUT);
    CHECK_EQ(try_wait(&events, 0x5, ALL), 0x5);
    CHECK_EQ(weft_events_get(&events), 0xd);
    CHECK_EQ(try_wait(&events, 0x3, ANY | CONSUME), 0x1);
    CHECK_EQ(weft_events_get(&events), 0xc);
    CHECK_EQ(try_wait(&events, 0xc, ALL | CONSUME), 0xc);
    CHECK_EQ(weft_events_get(&events), 0);
}

TEST(events_wait_for_all_needs_them_at_once)
{
    weft_events_t events = WEFT_EVENTS_INIT(0x1);
    weft_fiber_t waiter = park_call(await, &(struct request){&events, 0x3, ALL}, 0, 0);
    weft_events_clear(&events, 0x1);
    weft_events_set(&events, 0x6);
    CHECK_STATE(waiter, WEFT_WAITING);
    weft_events_set(&events, 0x1);
    weft_events_clear(&events, UINT32_MAX); /* too late to undo the match */
    CHECK_EQ(test_join(waiter), 0x3);
}

TEST(events_set_wakes_each_match_until_one_consumes)
{
    weft_events_t events = WEFT_EVENTS_INIT(0);
    struct request requests[] = {
        {&events, 0x1, ANY}, {&events, 0x4, ANY}, {&events, 0x1, ANY | CONSUME},
        {&events, 0x1, ANY}, {&events, 0x3, ANY},
    };
    static const int expected[] = {0x1, 0x4, 0x1, 0x1, 0x2};
    weft_fiber_t waiters[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        waiters[i] = park_call(await, &requests[i], (char)('a' + i), 0);
    }
    weft_events_set(&events, 0x3);
    CHECK_EQ(weft_events_get(&events), 0x2);
    weft_yield();
    CHECK_ORDER("ace");
    weft_events_set(&events, 0x5);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        CHECK_EQ(test_join(waiters[i]), expected[i]);
    }
    CHECK_ORDER("bd");
}

TEST(events_refuse_bad_arguments)
{
    weft_events_t events = WEFT_EVENTS_INIT(0x1);
    CHECK_EQ(try_wait(NULL, 0x1, ANY), -EINVAL);
    CHECK_EQ(try_wait(&events, 0, ALL), -EINVAL);
    CHECK_EQ(try_wait(&events, 0x1, CONSUME | 4), -EINVAL);
    CHECK_EQ(weft_events_get(&events), 0x1);
}

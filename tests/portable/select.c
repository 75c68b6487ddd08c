#include "support.h"

enum { TAKE, SEND, RECV, EVENTS, CASES };

/* One case of each kind, none of which can take effect at first. */
struct scene {
    weft_sem_t sem;
    weft_chan_t out;
    weft_chan_t in;
    weft_events_t events;
    char slot;
    char received;
    uint32_t matched;
    weft_case_t cases[CASES];
};

static void set_up(struct scene *scene)
{
    *scene =
        (struct scene){.out = WEFT_CHAN_INIT(&scene->slot, 1, 1), .in = WEFT_CHAN_INIT(NULL, 1, 0)};
    CHECK_OK(weft_chan_send(&scene->out, "f", WEFT_NO_WAIT));
    scene->cases[TAKE] = weft_case_take(&scene->sem);
    scene->cases[SEND] = weft_case_send(&scene->out, "s");
    scene->cases[RECV] = weft_case_recv(&scene->in, &scene->received);
    scene->cases[EVENTS] =
        weft_case_events(&scene->events, 0x6, WEFT_EVENTS_CONSUME, &scene->matched);
}

static int select_all(void *arg)
{
    struct scene *scene = arg;
    return weft_select(scene->cases, CASES, WEFT_FOREVER);
}

static int select_two(void *cases)
{
    return weft_select(cases, 2, WEFT_FOREVER);
}

static int receive(void *chan)
{
    char item;
    int result = weft_chan_recv(chan, &item, WEFT_FOREVER);
    return result == 0 ? item : result;
}

static int send_r(void *chan)
{
    return weft_chan_send(chan, "r", WEFT_FOREVER);
}

static void offer(struct scene *scene, int which, int winner)
{
    if (which == TAKE) {
        CHECK_OK(give_sem(&scene->sem));
    } else if (which == SEND) {
        CHECK_EQ(receive(&scene->out), 'f');
    } else if (which == RECV) {
        CHECK_EQ(weft_chan_send(&scene->in, "r", WEFT_NO_WAIT), winner == RECV ? 0 : -ETIMEDOUT);
    } else {
        weft_events_set(&scene->events, 0x3);
    }
}

TEST(select_lets_only_the_first_possible_case_take_effect)
{
    for (int winner = 0; winner < CASES; winner++) {
        struct scene scene;
        set_up(&scene);
        weft_fiber_t selector = park_call(select_all, &scene, 0, 0);
        for (int i = 0; i < CASES; i++) {
            offer(&scene, (winner + i) % CASES, winner);
        }
        CHECK_EQ(test_join(selector), winner);
        CHECK_OK(scene.cases[winner].result);
        CHECK_EQ(weft_sem_count(&scene.sem), winner != TAKE);
        CHECK_EQ(weft_chan_count(&scene.out), winner == SEND);
        CHECK(winner != SEND || receive(&scene.out) == 's');
        CHECK_EQ(scene.received, winner == RECV ? 'r' : 0);
        CHECK_EQ(scene.matched, winner == EVENTS ? 0x2 : 0);
        CHECK_EQ(weft_events_get(&scene.events), winner == EVENTS ? 0x1 : 0x3);
    }
}

TEST(select_takes_possible_cases_one_at_a_time)
{
    struct scene scene;
    set_up(&scene);
    offer(&scene, TAKE, TAKE);
    offer(&scene, SEND, SEND);
    offer(&scene, EVENTS, EVENTS);
    weft_fiber_t sender = park_call(send_r, &scene.in, 0, 0);
    unsigned chosen = 0;
    for (int i = 0; i < CASES; i++) {
        int index = select_all(&scene);
        CHECK(index >= 0 && index < CASES);
        chosen |= 1U << (unsigned)index;
    }
    CHECK_EQ(chosen, 0xf);
    CHECK_EQ(weft_select(scene.cases, CASES, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(scene.received, 'r');
    CHECK_EQ(scene.matched, 0x2);
    CHECK_EQ(receive(&scene.out), 's');
    CHECK_OK(test_join(sender));
}

/* Other selects in between must not bring the choice into step with the caller. */
TEST(select_starves_no_case)
{
    weft_sem_t sem = WEFT_SEM_INIT(UINT32_MAX);
    weft_case_t cases[4];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cases[i] = weft_case_take(&sem);
    }
    for (unsigned stride = 1; stride <= 4; stride++) {
        unsigned wins[COUNT_OF(cases)] = {0};
        for (unsigned i = 0; i < 200 * stride; i++) {
            int index = weft_select(cases, COUNT_OF(cases), WEFT_FOREVER);
            CHECK(index >= 0);
            wins[index] += i % stride == 0;
        }
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            CHECK(wins[i] >= 10);
        }
    }
}

/* Each pair in turn is ready, among cases that are not and one that is switched off. */
TEST(select_favours_neither_of_two_ready_cases)
{
    weft_sem_t full = WEFT_SEM_INIT(UINT32_MAX);
    weft_sem_t empty = WEFT_SEM_INIT(0);
    weft_case_t cases[6] = {0};
    for (size_t second = 1; second < COUNT_OF(cases) - 1; second++) {
        for (size_t first = 0; first < second; first++) {
            for (size_t i = 0; i < COUNT_OF(cases) - 1; i++) {
                cases[i] = weft_case_take(i == first || i == second ? &full : &empty);
            }
            unsigned wins = 0;
            for (unsigned i = 0; i < 400; i++) {
                size_t index = (size_t)weft_select(cases, COUNT_OF(cases), WEFT_FOREVER);
                CHECK(index == first || index == second);
                wins += index == first;
            }
            CHECK(wins >= 150 && wins <= 250); /* five standard deviations */
        }
    }
}

TEST(select_that_fails_leaves_every_queue)
{
    struct scene scene;
    set_up(&scene);
    CHECK_EQ(weft_select(scene.cases, CASES, weft_after(SHORT_US)), -ETIMEDOUT);
    poison(scene.cases, sizeof scene.cases);
    for (int i = 0; i < CASES; i++) {
        offer(&scene, i, CASES);
    }
    CHECK_EQ(weft_sem_count(&scene.sem), 1);
    CHECK(is_poisoned(scene.cases, sizeof scene.cases));
}

TEST(select_reports_a_closed_channel_in_its_case)
{
    struct scene scene;
    set_up(&scene);
    weft_fiber_t selector = park_call(select_all, &scene, 0, 0);
    weft_chan_close(&scene.in);
    CHECK_EQ(test_join(selector), RECV);
    CHECK_EQ(scene.cases[RECV].result, -EPIPE);

    scene.cases[RECV] = (weft_case_t){0};
    weft_chan_close(&scene.out);
    CHECK_EQ(select_all(&scene), SEND);
    CHECK_EQ(scene.cases[SEND].result, -EPIPE);
}

TEST(select_passes_over_cases_that_are_switched_off)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_case_t cases[2] = {0};
    CHECK_EQ(weft_select(cases, 2, weft_after(SHORT_US)), -ETIMEDOUT);
    cases[1] = weft_case_take(&sem);
    weft_fiber_t selector = park_call(select_two, cases, 0, 0);
    CHECK_OK(weft_set_priority(selector, 1));
    CHECK_OK(give_sem(&sem));
    CHECK_EQ(test_join(selector), 1);
}

TEST(select_on_one_object_twice_takes_once)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_case_t cases[] = {weft_case_take(&sem), weft_case_take(&sem)};
    weft_fiber_t selector = park_call(select_two, cases, 0, 0);
    CHECK_OK(weft_sem_give_many(&sem, 2));
    CHECK(test_join(selector) >= 0);
    CHECK_EQ(weft_sem_count(&sem), 1);
}

TEST(select_meets_another_select_at_a_rendezvous)
{
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    char item = 0;
    weft_case_t sides[2][2] = {0};
    sides[0][0] = weft_case_send(&chan, "x");
    sides[1][1] = weft_case_recv(&chan, &item);
    for (int waiting = 0; waiting < 2; waiting++) {
        item = 0;
        weft_fiber_t selector = park_call(select_two, sides[waiting], 0, 0);
        CHECK_EQ(select_two(sides[1 - waiting]), 1 - waiting);
        CHECK_EQ(test_join(selector), waiting);
        CHECK_EQ(item, 'x');
    }
}

TEST(select_cannot_wait_at_both_ends_of_a_rendezvous)
{
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    char item = 0;
    weft_case_t cases[] = {weft_case_send(&chan, "x"), weft_case_recv(&chan, &item)};
    CHECK_EQ(select_two(cases), -EINVAL);
    CHECK_EQ(item, 0);
    CHECK_EQ(weft_chan_recv(&chan, &item, WEFT_NO_WAIT), -ETIMEDOUT);
}

static void check_invalid(weft_case_t *cases)
{
    CHECK_EQ(select_two(cases), -EINVAL);
}

TEST(select_refuses_bad_cases_before_any_takes_effect)
{
    weft_sem_t sem = WEFT_SEM_INIT(1);
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    weft_events_t events = WEFT_EVENTS_INIT(0);
    weft_case_t cases[2];
    cases[0] = weft_case_take(&sem);
    cases[1] = weft_case_take(NULL);
    check_invalid(cases);
    cases[1] = weft_case_send(NULL, "x");
    check_invalid(cases);
    cases[1] = weft_case_recv(&chan, NULL);
    check_invalid(cases);
    cases[1] = weft_case_events(&events, 0, WEFT_EVENTS_ANY, NULL);
    check_invalid(cases);
    check_invalid(NULL);
    CHECK_EQ(weft_select(cases, 0, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_select(cases, SIZE_MAX, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_sem_count(&sem), 1);
}

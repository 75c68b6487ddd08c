/* Peek, send to the front, overwrite and reset; and objects that are smaller than an item. */
#include "support.h"

#include <string.h>

#define MOST_ITEMS 3U
#define MOST_WAITERS 5U
#define STEPS 120U
#define MUST_WAIT (-ETIMEDOUT)

enum call { SEND, SELECT_SEND, SEND_FRONT, RECV, SELECT_RECV, PEEK, OVERWRITE, RESET, CALLS };

struct request {
    weft_chan_t *chan;
    weft_fiber_t fiber;
    uint8_t call;
    char item;
    bool waits;
    bool over;    /* in the model */
    int expected; /* once it is over */
};

static int select_one(weft_case_t choice, weft_deadline_t deadline)
{
    int error = weft_select(&choice, 1, deadline);
    return error != 0 ? error : choice.result;
}

/* A call that gets an item returns it. */
static int make_call(void *arg)
{
    const struct request *request = arg;
    weft_chan_t *chan = request->chan;
    weft_deadline_t deadline = request->waits ? WEFT_FOREVER : WEFT_NO_WAIT;
    char item = request->item;
    int result;
    switch (request->call) {
    case SEND:
        return weft_chan_send(chan, &item, deadline);
    case SELECT_SEND:
        return select_one(weft_case_send(chan, &item), deadline);
    case SEND_FRONT:
        return weft_chan_send_front(chan, &item, deadline);
    case OVERWRITE:
        return weft_chan_overwrite(chan, &item);
    case RESET:
        return (int)weft_chan_reset(chan);
    case RECV:
        result = weft_chan_recv(chan, &item, deadline);
        break;
    case SELECT_RECV:
        result = select_one(weft_case_recv(chan, &item), deadline);
        break;
    default:
        result = weft_chan_peek(chan, &item, deadline);
    }
    CHECK(result == 0 || item == request->item);
    return result == 0 ? item : result;
}

/* The model: a plain array of items, and the waiters in order of arrival. */
static struct {
    char items[MOST_ITEMS];
    size_t count;
    size_t capacity;
    bool closed;
    struct request requests[MOST_WAITERS];
    struct request *waiters[MOST_WAITERS];
    size_t waiting;
} model;

static void end_wait(struct request *waiter, int result)
{
    waiter->over = true;
    waiter->expected = result;
}

static struct request *first_waiter(enum call from, enum call to)
{
    for (size_t i = 0; i < model.waiting; i++) {
        struct request *waiter = model.waiters[i];
        if (!waiter->over && waiter->call >= from && waiter->call <= to) {
            return waiter;
        }
    }
    return NULL;
}

static void push(const struct request *request)
{
    size_t at = request->call == SEND_FRONT ? 0 : model.count;
    memmove(&model.items[at + 1], &model.items[at], model.count++ - at);
    model.items[at] = request->item;
}

static int pop(void)
{
    int item = (unsigned char)model.items[0];
    memmove(&model.items[0], &model.items[1], --model.count);
    return item;
}

static int model_send(const struct request *request)
{
    struct request *receiver = first_waiter(RECV, SELECT_RECV);
    bool full = model.count == model.capacity;
    if (model.closed) {
        return -EPIPE;
    }
    if (receiver != NULL) {
        end_wait(receiver, request->item);
        return 0;
    }
    if (full && request->call != OVERWRITE) {
        return MUST_WAIT;
    }
    if (full) {
        pop();
    }
    push(request);
    return full;
}

static int model_call(const struct request *request)
{
    struct request *sender = first_waiter(SEND, SEND_FRONT);
    if (model.capacity == 0 && (request->call == PEEK || request->call == OVERWRITE)) {
        return -EINVAL;
    }
    if (request->call == RESET) {
        int count = (int)model.count;
        model.count = 0;
        return count;
    }
    if (request->call <= SEND_FRONT || request->call == OVERWRITE) {
        return model_send(request);
    }
    if (model.count != 0) {
        return request->call == PEEK ? model.items[0] : pop();
    }
    if (sender != NULL) {
        end_wait(sender, 0);
        return sender->item;
    }
    return model.closed ? -EPIPE : MUST_WAIT;
}

static void serve_model_waiters(void)
{
    struct request *waiter;
    while (model.closed && (waiter = first_waiter(SEND, PEEK)) != NULL) {
        end_wait(waiter, -EPIPE);
    }
    while (model.count < model.capacity && (waiter = first_waiter(SEND, SEND_FRONT)) != NULL) {
        push(waiter);
        end_wait(waiter, 0);
    }
    while (model.count != 0 && (waiter = first_waiter(PEEK, PEEK)) != NULL) {
        end_wait(waiter, model.items[0]);
    }
}

static void compare(weft_chan_t *chan)
{
    serve_model_waiters();
    test_settle();
    CHECK_SEEDED(weft_chan_count(chan) == model.count);
    size_t kept = 0;
    for (size_t i = 0; i < model.waiting; i++) {
        struct request *waiter = model.waiters[i];
        CHECK_SEEDED(weft_fiber_state(waiter->fiber) == (waiter->over ? WEFT_DONE : WEFT_WAITING));
        if (waiter->over) {
            CHECK_SEEDED(test_join(waiter->fiber) == waiter->expected);
            waiter->chan = NULL;
        } else {
            model.waiters[kept++] = waiter;
        }
    }
    model.waiting = kept;
}

static void make_random_call(weft_chan_t *chan, char item)
{
    struct request request = {.chan = chan, .call = (uint8_t)random_below(CALLS), .item = item};
    int expected = model_call(&request);
    if (expected != MUST_WAIT || model.waiting == MOST_WAITERS) {
        bool from_interrupt = random_below(4) == 0;
        CHECK_SEEDED((from_interrupt ? call_in_interrupt(make_call, &request)
                                     : make_call(&request)) == expected);
        return;
    }
    struct request *waiter = model.requests;
    while (waiter->chan != NULL) {
        waiter++;
    }
    *waiter = request;
    waiter->waits = true;
    waiter->fiber = park_call(make_call, waiter, 0, 0);
    model.waiters[model.waiting++] = waiter;
}

static void run_trial(void)
{
    char buffer[MOST_ITEMS];
    weft_chan_t chan;
    memset(&model, 0, sizeof model);
    model.capacity = random_below(MOST_ITEMS + 1);
    CHECK_OK(weft_chan_init(&chan, buffer, 1, model.capacity));
    for (unsigned step = 0; step < STEPS; step++) {
        if (step == STEPS - 10) {
            weft_chan_close(&chan);
            model.closed = true;
        } else {
            /* The call meets a waiter whose wait is over, but which has not run. */
            if (model.waiting != 0 && random_below(8) == 0) {
                struct request *victim = model.waiters[random_below((unsigned)model.waiting)];
                CHECK_OK(weft_interrupt(victim->fiber, EINTR));
                end_wait(victim, -EINTR);
            }
            make_random_call(&chan, (char)(2 + step));
        }
        compare(&chan);
    }
}

TEST(chan_buffer_calls_agree_with_a_model)
{
    for_each_seed(run_trial);
}

static int send_to_both_ends(void *chan)
{
    CHECK_OK(weft_chan_send_front(chan, "f", WEFT_FOREVER));
    return weft_chan_send(chan, "b", WEFT_FOREVER);
}

TEST(chan_buffer_takes_each_wait_of_a_sender_at_its_own_end)
{
    char buffer[2];
    weft_chan_t chan = WEFT_CHAN_INIT(buffer, 1, 2);
    CHECK_OK(weft_chan_send(&chan, "2", WEFT_NO_WAIT));
    CHECK_OK(weft_chan_send_front(&chan, "1", WEFT_NO_WAIT));
    weft_fiber_t sender = park_call(send_to_both_ends, &chan, 0, 0);
    for (char item; weft_chan_recv(&chan, &item, WEFT_NO_WAIT) == 0; test_settle()) {
        test_mark(item);
    }
    CHECK_ORDER("1f2b");
    CHECK_OK(test_join(sender));
}

TEST(chan_buffer_serves_as_a_mailbox)
{
    char slot;
    weft_chan_t chan = WEFT_CHAN_INIT(&slot, 1, 1);
    struct request peek = {.chan = &chan, .call = PEEK, .waits = true};
    char item = '?';
    uint64_t start = weft_now();
    CHECK_EQ(weft_chan_peek(&chan, &item, weft_after(SHORT_US)), -ETIMEDOUT);
    CHECK(weft_now() - start >= SHORT_US && item == '?');
    weft_fiber_t first = park_call(make_call, &peek, 0, 1);
    weft_fiber_t second = park_call(make_call, &peek, 0, -1);
    CHECK_EQ(weft_chan_overwrite(&chan, "a"), 0);
    CHECK_EQ(weft_chan_overwrite(&chan, "b"), 1);
    CHECK_EQ(test_join(first), 'b');
    CHECK_EQ(test_join(second), 'b');
    CHECK_EQ(weft_chan_count(&chan), 1);
}

TEST(chan_buffer_has_the_item_when_an_urgent_peeker_runs)
{
    require_preemption();
    char slot;
    weft_chan_t chan = WEFT_CHAN_INIT(&slot, 1, 1);
    struct request peek = {.chan = &chan, .call = PEEK, .waits = true};
    for (int front = 0; front <= 1; front++) {
        weft_fiber_t peeker = park_call(make_call, &peek, 'p', WEFT_PRIORITY_URGENT(0));
        CHECK_OK((front ? weft_chan_send_front : weft_chan_send)(&chan, "a", WEFT_NO_WAIT));
        CHECK_ORDER("p");
        CHECK_EQ(test_join(peeker), 'a');
        CHECK_EQ(weft_chan_reset(&chan), 1);
    }
}

TEST_PLAIN(chan_buffer_calls_refuse_bad_arguments)
{
    char item = 0;
    char slot;
    weft_chan_t chan = WEFT_CHAN_INIT(&slot, 1, 1);
    CHECK_EQ(weft_chan_peek(NULL, &item, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_chan_peek(&chan, NULL, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_chan_send_front(NULL, &item, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_chan_send_front(&chan, NULL, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_chan_overwrite(NULL, &item), -EINVAL);
    CHECK_EQ(weft_chan_overwrite(&chan, NULL), -EINVAL);
    if (WEFT_CHECKS) {
        CHECK_EQ(weft_chan_peek(&chan, &item, WEFT_FOREVER), -EPERM);
        CHECK_EQ(weft_chan_send_front(&chan, &item, WEFT_FOREVER), -EPERM);
    }
    CHECK_EQ(weft_chan_count(&chan), 0);
}

#if WEFT_CHECKS
struct pair {
    uint32_t first;
    uint32_t second;
};

static int receive_pair(void *chan)
{
    struct pair pair = {0, 0};
    CHECK_OK(weft_chan_recv(chan, &pair, WEFT_FOREVER));
    return (int)pair.second;
}

static int send_pair(void *chan)
{
    return weft_chan_send(chan, &(struct pair){3, 4}, WEFT_FOREVER);
}

static void try_small_object(weft_chan_t *chan)
{
    size_t count = weft_chan_count(chan);
    uint32_t small = 7;
    CHECK_EQ(weft_chan_send(chan, &small, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_chan_recv(chan, &small, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_chan_send_front(chan, &small, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_chan_peek(chan, &small, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_chan_overwrite(chan, &small), -EINVAL);
    CHECK_EQ(select_one(weft_case_send(chan, &small), WEFT_FOREVER), -EINVAL);
    CHECK_EQ(select_one(weft_case_recv(chan, &small), WEFT_FOREVER), -EINVAL);
    CHECK_EQ(small, 7);
    CHECK_EQ(weft_chan_count(chan), count);
}

TEST(chan_refuses_an_object_smaller_than_an_item_in_every_state)
{
    struct pair slot;
    weft_chan_t chan = WEFT_CHAN_INIT(&slot, sizeof slot, 1);
    try_small_object(&chan);
    weft_fiber_t waiter = park_call(receive_pair, &chan, 0, 0);
    try_small_object(&chan);
    CHECK_OK(weft_chan_send(&chan, &(struct pair){1, 2}, WEFT_NO_WAIT));
    CHECK_EQ(test_join(waiter), 2);

    CHECK_OK(weft_chan_overwrite(&chan, &(struct pair){5, 6}));
    try_small_object(&chan);
    waiter = park_call(send_pair, &chan, 0, 0);
    try_small_object(&chan);
    CHECK_EQ(receive_pair(&chan), 6);
    CHECK_OK(test_join(waiter));
    weft_chan_close(&chan);
    try_small_object(&chan);
    CHECK_EQ(receive_pair(&chan), 4);
}

/* An item may begin at a member that is smaller than it. */
TEST_PLAIN(chan_accepts_a_small_member_of_a_large_enough_object)
{
    struct pair slot;
    weft_chan_t chan = WEFT_CHAN_INIT(&slot, sizeof slot, 1);
    struct pair pair = {1, 2};
    CHECK_OK(weft_chan_send(&chan, &pair.first, WEFT_NO_WAIT));
    pair.second = 0;
    CHECK_EQ(weft_chan_recv(&chan, &pair.second, WEFT_NO_WAIT), -EINVAL);
    CHECK_OK(weft_chan_recv(&chan, &pair.first, WEFT_NO_WAIT));
    CHECK_EQ(pair.second, 2);
}
#endif

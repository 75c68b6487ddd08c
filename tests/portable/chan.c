#include "support.h"

/* Most of these channels carry one character, and a receive returns it. */
static int receive_by(weft_chan_t *chan, weft_deadline_t deadline)
{
    char item = '?';
    int result = weft_chan_recv(chan, &item, deadline);
    CHECK(result == 0 || item == '?');
    return result == 0 ? item : result;
}

static int receive(void *chan)
{
    return receive_by(chan, WEFT_FOREVER);
}

static int try_receive(void *chan)
{
    return receive_by(chan, WEFT_NO_WAIT);
}

static int try_send_x(void *chan)
{
    return weft_chan_send(chan, "x", WEFT_NO_WAIT);
}

static int send_priority(void *chan)
{
    char item = (char)('0' + priority_of(weft_self()));
    return weft_chan_send(chan, &item, WEFT_FOREVER);
}

static int close_chan(void *chan)
{
    weft_chan_close(chan);
    return 0;
}

TEST_PLAIN(chan_is_first_in_first_out_around_its_buffer)
{
    char buffer[3];
    weft_chan_t chan = WEFT_CHAN_INIT(buffer, 1, sizeof buffer);
    char sent = 'a';
    for (int expected = 'a'; expected < 'k'; expected++) {
        while (weft_chan_send(&chan, &sent, WEFT_NO_WAIT) == 0) {
            sent++;
        }
        CHECK_EQ(weft_chan_count(&chan), 3);
        CHECK_EQ(try_receive(&chan), expected);
        CHECK_EQ(weft_chan_count(&chan), 2);
    }
}

static void check_copies(size_t size, size_t offset)
{
    _Alignas(8) char buffer[2 * 140 + 8];
    _Alignas(8) char item[140 + 8];
    poison(buffer, sizeof buffer);
    weft_chan_t chan;
    CHECK_OK(weft_chan_init(&chan, buffer + offset / 2, size, 2));
    char *place = item + offset % 2;
    for (size_t round = 0; round < 3; round++) {
        for (size_t i = 0; i < size; i++) {
            place[i] = (char)((round + i) % 100);
        }
        CHECK_OK(weft_chan_send(&chan, place, WEFT_FOREVER));
        CHECK_EQ(weft_chan_count(&chan), 1);
        poison(item, sizeof item);
        CHECK_OK(weft_chan_recv(&chan, place, WEFT_FOREVER));
        for (size_t i = 0; i < size; i++) {
            CHECK(place[i] == (char)((round + i) % 100));
        }
        CHECK(is_poisoned(place + size, 4));
    }
    CHECK(is_poisoned(buffer + offset / 2 + 2 * size, 4));
}

TEST(chan_copies_items_of_any_size_and_alignment_exactly)
{
    for (size_t size = 1; size <= 140; size += size < 36 ? 1 : 4) {
        for (size_t offset = 0; offset < 3; offset++) {
            check_copies(size, offset);
        }
    }
}

TEST(chan_keeps_order_while_senders_wait)
{
    char buffer[2];
    weft_chan_t chan = WEFT_CHAN_INIT(buffer, 1, sizeof buffer);
    CHECK_OK(weft_chan_send(&chan, "a", WEFT_FOREVER));
    CHECK_OK(weft_chan_send(&chan, "b", WEFT_FOREVER));
    weft_fiber_t low = park_call(send_priority, &chan, 0, 1);
    weft_fiber_t high = park_call(send_priority, &chan, 0, 2);
    for (const char *item = "ab21"; *item != '\0'; item++) {
        CHECK_EQ(receive(&chan), *item);
        if (*item == 'a') {
            CHECK_EQ(try_send_x(&chan), -ETIMEDOUT); /* the room has gone to a waiter */
        }
    }
    CHECK_EQ(try_receive(&chan), -ETIMEDOUT);
    CHECK_OK(test_join(low));
    CHECK_OK(test_join(high));
}

TEST(chan_hands_each_item_to_a_waiting_receiver)
{
    char buffer[2];
    weft_chan_t chan = WEFT_CHAN_INIT(buffer, 1, sizeof buffer);
    weft_fiber_t first = park_call(receive, &chan, 0, 0);
    weft_fiber_t second = park_call(receive, &chan, 0, 0);
    for (const char *item = "abc"; *item != '\0'; item++) {
        CHECK_OK(weft_chan_send(&chan, item, WEFT_NO_WAIT));
    }
    CHECK_EQ(weft_chan_count(&chan), 1);
    CHECK_EQ(receive(&chan), 'c');
    CHECK_EQ(test_join(first), 'a');
    CHECK_EQ(test_join(second), 'b');
}

TEST(chan_of_capacity_zero_is_a_rendezvous)
{
    weft_chan_t chan;
    CHECK_OK(weft_chan_init(&chan, NULL, 1, 0));
    CHECK_EQ(try_send_x(&chan), -ETIMEDOUT);
    CHECK_EQ(weft_chan_send(&chan, "x", weft_after(SHORT_US)), -ETIMEDOUT);
    CHECK_EQ(try_receive(&chan), -ETIMEDOUT);

    weft_fiber_t sender = park_call(send_priority, &chan, 0, 1);
    CHECK_EQ(weft_chan_count(&chan), 0);
    CHECK_EQ(call_in_interrupt(try_receive, &chan), '1');
    CHECK_OK(test_join(sender));

    weft_fiber_t receiver = park_call(receive, &chan, 0, 0);
    CHECK_OK(call_in_interrupt(try_send_x, &chan));
    CHECK_EQ(test_join(receiver), 'x');
}

TEST(chan_rendezvous_skips_a_partner_that_has_given_up)
{
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    weft_fiber_t sender = park_call(send_priority, &chan, 0, 0);
    CHECK_OK(weft_interrupt(sender, EINTR));
    CHECK_EQ(try_receive(&chan), -ETIMEDOUT);
    CHECK_EQ(test_join(sender), -EINTR);

    weft_fiber_t receiver = park_call(receive, &chan, 0, -1);
    CHECK_OK(weft_interrupt(receiver, EINTR));
    sender = park_call(send_priority, &chan, 0, 2);
    CHECK_EQ(test_join(receiver), -EINTR);
    CHECK_EQ(try_receive(&chan), '2');
    CHECK_OK(test_join(sender));
}

TEST(chan_that_is_closed_refuses_sends_and_drains)
{
    char buffer[2];
    weft_chan_t chan = WEFT_CHAN_INIT(buffer, 1, sizeof buffer);
    CHECK_OK(weft_chan_send(&chan, "a", WEFT_FOREVER));
    weft_chan_close(&chan);
    weft_chan_close(&chan);
    CHECK_EQ(try_send_x(&chan), -EPIPE);
    CHECK_EQ(weft_chan_count(&chan), 1);
    CHECK_EQ(receive(&chan), 'a');
    CHECK_EQ(receive(&chan), -EPIPE);
    CHECK_EQ(try_receive(&chan), -EPIPE);
    CHECK_EQ(send_priority(&chan), -EPIPE);
}

TEST(chan_close_wakes_every_waiter)
{
    char buffer[1];
    weft_chan_t full = WEFT_CHAN_INIT(buffer, 1, 1);
    weft_chan_t empty = WEFT_CHAN_INIT(NULL, 1, 0);
    CHECK_OK(try_send_x(&full));
    weft_fiber_t waiters[4];
    for (size_t i = 0; i < 2; i++) {
        waiters[i] = park_call(send_priority, &full, 0, 0);
        waiters[i + 2] = park_call(receive, &empty, 0, 0);
    }
    close_chan(&full);
    call_in_interrupt(close_chan, &empty);
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        CHECK_EQ(test_join(waiters[i]), -EPIPE);
    }
    CHECK_EQ(receive(&full), 'x');
    CHECK_EQ(receive(&full), -EPIPE);
}

TEST(chan_close_does_not_take_back_a_delivered_item)
{
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    weft_fiber_t receiver = park_call(receive, &chan, 0, 0);
    CHECK_OK(try_send_x(&chan));
    weft_chan_close(&chan);
    CHECK_EQ(test_join(receiver), 'x');
}

TEST(chan_refuses_bad_arguments)
{
    char buffer[4];
    weft_chan_t chan;
    CHECK_EQ(weft_chan_init(NULL, buffer, 1, 4), -EINVAL);
    CHECK_EQ(weft_chan_init(&chan, buffer, 0, 4), -EINVAL);
    CHECK_EQ(weft_chan_init(&chan, NULL, 1, 4), -EINVAL);
    CHECK_EQ(weft_chan_init(&chan, buffer, 2, SIZE_MAX / 2 + 1), -EINVAL);
    CHECK_OK(weft_chan_init(&chan, buffer, 1, 4));
    if (WEFT_CHECKS) {
        CHECK_EQ(try_send_x(NULL), -EINVAL);
        CHECK_EQ(try_receive(NULL), -EINVAL);
        void *no_item = return_argument(NULL); /* compilers would warn of a constant */
        CHECK_EQ(weft_chan_send(&chan, no_item, WEFT_NO_WAIT), -EINVAL);
        CHECK_EQ(weft_chan_recv(&chan, no_item, WEFT_NO_WAIT), -EINVAL);
    }
}

/* Streams under random calls, and against a timer interrupt. A byte's value follows from its
 * position, so the model is two positions. */
#include "support.h"

#define MOST_BYTES 13U
#define STEPS 300U

static char ring[MOST_BYTES];
static weft_stream_t stream;
static size_t size;
static size_t written;
static size_t taken;

static char byte_at(size_t position)
{
    return (char)(position % 127U);
}

static void fill(char *bytes, size_t position, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bytes[i] = byte_at(position + i);
    }
}

static bool matches(const char *bytes, size_t position, size_t count)
{
    while (count != 0 && bytes[count - 1] == byte_at(position + count - 1)) {
        count--;
    }
    return count == 0;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Each of these moves up to `most` bytes, and returns what the first call did. */

static int write_some(size_t most, bool in_place, weft_deadline_t deadline)
{
    char bytes[2 * MOST_BYTES];
    void *span = bytes;
    int result;
    if (in_place) {
        result = weft_stream_reserve(&stream, &span, deadline);
    } else {
        fill(bytes, written, most);
        result = weft_stream_write(&stream, bytes, most, deadline);
    }
    size_t count = result > 0 ? least(most, (size_t)result) : 0;
    if (in_place && result > 0) {
        fill(span, written, count);
        CHECK_OK(weft_stream_commit(&stream, count));
    }
    written += count;
    return result;
}

static int read_some(size_t most, bool in_place, weft_deadline_t deadline)
{
    char bytes[2 * MOST_BYTES];
    const void *span = bytes;
    int result = in_place ? weft_stream_peek(&stream, &span, deadline)
                          : weft_stream_read(&stream, bytes, most, deadline);
    size_t count = result > 0 ? least(most, (size_t)result) : 0;
    CHECK(matches(span, taken, count));
    if (in_place && result > 0) {
        CHECK_OK(weft_stream_consume(&stream, count));
    }
    taken += count;
    return result;
}

static int expected_count(size_t available, size_t position, size_t most, bool in_place)
{
    size_t count = least(available, in_place ? size - position % size : most);
    return count != 0 ? (int)count : -ETIMEDOUT;
}

/* A device writes `count` bytes, then spoils as many as it may. Returns whether any is lost. */
static bool advance(size_t count)
{
    size_t ahead = random_below((unsigned)size);
    for (size_t i = 0; i < count + ahead; i++) {
        ring[(written + i) % size] = (char)(i < count ? byte_at(written + i) : 127);
    }
    written += count;
    bool overrun = written - taken + ahead > size;
    CHECK_SEEDED(weft_stream_advance(&stream, count, ahead) == (overrun ? -EOVERFLOW : 0));
    taken = overrun ? written + ahead - size : taken;
    return overrun;
}

static void run_trial(void)
{
    size = 1 + random_below(MOST_BYTES);
    written = taken = 0;
    CHECK_OK(weft_stream_init(&stream, ring, size, 1 + random_below((unsigned)size)));
    bool overrun = false;
    for (unsigned step = 0; step < STEPS; step++) {
        size_t most = 1 + random_below(2 * (unsigned)size);
        bool in_place = random_below(2) == 0;
        unsigned choice = random_below(9);
        if (choice == 0) {
            overrun = advance(in_place ? most : most % 3) || overrun;
        } else if (choice <= 4) {
            int expected = expected_count(size - (written - taken), written, most, in_place);
            CHECK_SEEDED(write_some(most, in_place, WEFT_NO_WAIT) == expected);
        } else {
            int expected = expected_count(written - taken, taken, most, in_place);
            CHECK_SEEDED(read_some(most, in_place, WEFT_NO_WAIT) ==
                         (overrun ? -EOVERFLOW : expected));
            overrun = false;
        }
        CHECK_SEEDED(weft_stream_count(&stream) == written - taken);
    }
}

TEST_PLAIN(stream_agrees_with_a_model)
{
    for_each_seed(run_trial);
}

#define TOTAL 400U
#define TICK_US 50U

static void set_up(size_t trigger)
{
    written = taken = 0;
    CHECK_OK(weft_stream_init(&stream, ring, MOST_BYTES, trigger));
}

static size_t next_size(size_t position)
{
    return 1 + position * 7U % (2U * MOST_BYTES - 1U);
}

static int write_to_the_end(void *unused)
{
    (void)unused;
    while (written < TOTAL) {
        CHECK(write_some(next_size(written), written % 3 == 0, WEFT_FOREVER) > 0);
    }
    weft_stream_close(&stream);
    return 0;
}

static int read_to_the_end(void *unused)
{
    (void)unused;
    int result;
    while ((result = read_some(next_size(taken + 5), taken % 2 == 0, WEFT_FOREVER)) > 0) {
    }
    return result;
}

static void run_two_fibers(void)
{
    set_up(1 + random_below(MOST_BYTES));
    weft_fiber_t writer = start_call(write_to_the_end, NULL, 0, random_priority());
    weft_fiber_t reader = start_call(read_to_the_end, NULL, 0, random_priority());
    CHECK_SEEDED(test_join(writer) == 0 && test_join(reader) == -EPIPE && taken == written);
}

TEST(stream_never_leaves_two_fibers_waiting_for_each_other)
{
    for_each_seed(run_two_fibers);
}

/* Its deadlines preempt the other fiber at any point. */
static int read_in_a_hurry(void *unused)
{
    (void)unused;
    int result;
    uint64_t patience = 0; /* or on a slow core the writer would never run */
    do {
        result = read_some(next_size(taken), taken % 2 == 0,
                           weft_after(patience + 1 + random_below(20)));
        patience = result > 0 ? 0 : patience + 2;
    } while (result > 0 || result == -ETIMEDOUT);
    return result;
}

static void run_across_bands(void)
{
    static const int priorities[] = {WEFT_PRIORITY_BACKGROUND(0), 0, WEFT_PRIORITY_URGENT(0)};
    set_up(1 + random_below(MOST_BYTES));
    weft_fiber_t writer = start_call(write_to_the_end, NULL, 0, priorities[random_below(3)]);
    weft_fiber_t reader = start_call(read_in_a_hurry, NULL, 0, priorities[random_below(3)]);
    CHECK_SEEDED(test_join(writer) == 0 && test_join(reader) == -EPIPE && taken == written);
}

TEST(stream_carries_bytes_between_fibers_that_preempt)
{
    require_preemption();
    for_each_seed(run_across_bands);
}

static weft_sem_t ticks_over;

static void stop_ticking(void)
{
    board_timer_stop();
    CHECK_OK(weft_sem_give(&ticks_over));
}

static void write_on_tick(void)
{
    int result = write_some(1 + written % 4, written % 3 == 0, WEFT_NO_WAIT);
    CHECK(result > 0 || result == -ETIMEDOUT);
    if (written >= TOTAL) {
        weft_stream_close(&stream);
        stop_ticking();
    }
}

static void read_on_tick(void)
{
    int result = read_some(1 + taken % 4, taken % 3 == 0, WEFT_NO_WAIT);
    CHECK(result > 0 || result == -ETIMEDOUT || result == -EPIPE);
    if (result == -EPIPE) {
        stop_ticking();
    }
}

TEST(stream_carries_bytes_from_an_interrupt)
{
    set_up(5);
    board_timer_start(TICK_US, write_on_tick);
    CHECK_EQ(read_to_the_end(NULL), -EPIPE);
    CHECK_OK(take_sem(&ticks_over));
    CHECK_EQ(taken, written);
}

TEST(stream_carries_bytes_to_an_interrupt)
{
    set_up(1);
    board_timer_start(TICK_US, read_on_tick);
    write_to_the_end(NULL);
    CHECK_OK(take_sem(&ticks_over));
    CHECK_EQ(taken, written);
}

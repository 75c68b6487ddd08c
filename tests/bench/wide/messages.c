/* Streams, deferred calls, and the calls that reach into a channel. */
#include "wide.h"

#include <stdlib.h>

#define RING_BYTES (MOST_BYTES + 7U) /* so that copies wrap */
#define PIPE_BYTES (MOST_BYTES < 4096U ? MOST_BYTES : 4096U)

static char ring[RING_BYTES];
static char sent[MOST_BYTES];
static char received[MOST_BYTES];
static weft_stream_t stream;
static weft_chan_t chan;
static weft_sem_t gate;
static weft_defer_queue_t queue;

/* For each round, which moves `size` bytes. */
static double time_stream(void (*round)(size_t size), size_t size, size_t ring_size)
{
    size_t rounds = rounds_for(size / 100 + 1);
    BENCH_CHECK(weft_stream_init(&stream, ring, ring_size, 1) == 0);
    sent[size - 1] = (char)size;
    double cost = time_rounds(round, size, rounds);
    BENCH_CHECK(served == rounds * size && weft_stream_count(&stream) == 0);
    return cost;
}

static void write_and_read(size_t size)
{
    weft_stream_write(&stream, sent, size, WEFT_FOREVER);
    served += (size_t)weft_stream_read(&stream, received, size, WEFT_FOREVER);
    BENCH_CHECK(received[size - 1] == (char)size);
}

static double stream_copy(size_t size)
{
    return time_stream(write_and_read, size, RING_BYTES);
}
WIDE(stream_copy);

static void consume(size_t size)
{
    const void *span;
    BENCH_CHECK(weft_stream_peek(&stream, &span, WEFT_FOREVER) == (int)size);
    served += weft_stream_consume(&stream, size) == 0 ? size : 0;
}

static void pass_span(size_t size)
{
    void *span;
    BENCH_CHECK(weft_stream_reserve(&stream, &span, WEFT_FOREVER) == (int)size);
    weft_stream_commit(&stream, size);
    consume(size);
}

static double stream_span(size_t size)
{
    return time_stream(pass_span, size, size);
}
WIDE(stream_span);

static void pass_as_device(size_t size)
{
    weft_stream_advance(&stream, size, 0);
    consume(size);
}

static double stream_advance(size_t size)
{
    return time_stream(pass_as_device, size, size);
}
WIDE(stream_advance);

static void *drain_stream(void *unused)
{
    int count;
    while ((count = weft_stream_read(&stream, received, sizeof received, distant())) > 0) {
        served += (size_t)count;
    }
    return unused;
}

static void write_to_reader(size_t size)
{
    weft_stream_write(&stream, sent, size, distant());
    weft_yield();
}

/* To a reader that waits, through a ring that a large write fills many times. */
static double stream_pipe(size_t size)
{
    weft_fiber_t reader = bench_spawn(drain_stream, NULL, 0);
    double cost = time_stream(write_to_reader, size, PIPE_BYTES);
    weft_stream_close(&stream);
    bench_join(reader);
    return cost;
}
WIDE(stream_pipe);

static void *select_readable(void *unused)
{
    weft_case_t readable = weft_case_stream_readable(&stream);
    while (weft_sem_take(&gate, WEFT_FOREVER) == 0 && weft_select(&readable, 1, distant()) == 0) {
        served++;
    }
    return unused;
}

static void open_gate(size_t size)
{
    weft_sem_give_many(&gate, (uint32_t)size);
    weft_yield();
}

static void lower_trigger(size_t size)
{
    weft_stream_set_trigger(&stream, 2);
    open_gate(size);
    BENCH_CHECK(weft_stream_set_trigger(&stream, 1) == 0);
    weft_yield();
}

static double stream_select(size_t size)
{
    BENCH_CHECK(weft_stream_init(&stream, ring, 2, 1) == 0);
    BENCH_CHECK(weft_stream_write(&stream, sent, 1, WEFT_NO_WAIT) == 1);
    return time_waiters(select_readable, lower_trigger, size);
}
WIDE(stream_select);

/* For each round, on a full channel of `size` bytes. */
static double time_full_channel(void (*round)(size_t size), size_t size)
{
    BENCH_CHECK(weft_chan_init(&chan, ring, 1, size) == 0);
    while (weft_chan_send(&chan, "o", WEFT_NO_WAIT) == 0) {
    }
    double cost = time_rounds(round, size, bench_repeats);
    BENCH_CHECK(served == bench_repeats && weft_chan_count(&chan) == size);
    return cost;
}

static void peek(size_t unused)
{
    (void)unused;
    char item = 0;
    weft_chan_peek(&chan, &item, WEFT_FOREVER);
    served += item == 'o';
}

static double chan_peek(size_t size)
{
    return time_full_channel(peek, size);
}
WIDE(chan_peek);

static void put_back(size_t unused)
{
    (void)unused;
    char item = 0;
    weft_chan_recv(&chan, &item, WEFT_FOREVER);
    served += weft_chan_send_front(&chan, &item, WEFT_FOREVER) == 0 && item == 'o';
}

static double chan_front(size_t size)
{
    return time_full_channel(put_back, size);
}
WIDE(chan_front);

static void overwrite(size_t unused)
{
    (void)unused;
    served += weft_chan_overwrite(&chan, "n") == 1;
}

static double chan_overwrite(size_t size)
{
    return time_full_channel(overwrite, size);
}
WIDE(chan_overwrite);

static void *await_peek(void *unused)
{
    char item;
    while (weft_sem_take(&gate, WEFT_FOREVER) == 0 &&
           weft_chan_peek(&chan, &item, distant()) == 0) {
        served += item == 'p';
    }
    return unused;
}

static void show_item(size_t size)
{
    open_gate(size);
    weft_chan_send(&chan, "p", WEFT_NO_WAIT);
    weft_yield();
    BENCH_CHECK(weft_chan_reset(&chan) == 1);
}

static double chan_peekers(size_t size)
{
    BENCH_CHECK(weft_chan_init(&chan, ring, 1, 1) == 0);
    return time_waiters(await_peek, show_item, size);
}
WIDE(chan_peekers);

static void *send_to_front(void *unused)
{
    while (weft_sem_take(&gate, WEFT_FOREVER) == 0 &&
           weft_chan_send_front(&chan, "f", distant()) == 0) {
        served++;
    }
    return unused;
}

static void make_room(size_t size)
{
    open_gate(size);
    BENCH_CHECK(weft_chan_reset(&chan) == size);
    weft_yield();
}

/* For each sender that waited at the full channel. */
static double chan_reset(size_t size)
{
    BENCH_CHECK(weft_chan_init(&chan, ring, 1, size) == 0);
    while (weft_chan_send(&chan, "o", WEFT_NO_WAIT) == 0) {
    }
    return time_waiters(send_to_front, make_room, size);
}
WIDE(chan_reset);

static void count_call(void *unused, uintptr_t is_last)
{
    (void)unused;
    served++;
    if (is_last != 0) {
        weft_sem_give(&gate);
    }
}

static void defer_calls(size_t size)
{
    for (size_t i = 1; i <= size; i++) {
        weft_defer(&queue, count_call, NULL, i == size, WEFT_NO_WAIT);
    }
    weft_sem_take(&gate, WEFT_FOREVER);
}

/* For each call, of `size` that are queued and then made. */
static double defer(size_t size)
{
    weft_defer_slot_t *slots = bench_allocate(size, sizeof *slots);
    const weft_options_t options = bench_options(0);
    weft_fiber_t fiber;
    size_t rounds = rounds_for(size);
    BENCH_CHECK(weft_defer_init(&queue, slots, size) == 0);
    BENCH_CHECK(weft_defer_start(&queue, &fiber, &options) == 0);
    double cost = time_rounds(defer_calls, size, rounds) / (double)size;
    weft_defer_close(&queue);
    bench_join(fiber);
    free(slots);
    BENCH_CHECK(served == rounds * size);
    return cost;
}
WIDE(defer);

/* The workloads that every port has. Each loop counts in a volatile, which is also its check: a
 * call that failed would leave the count or a message wrong. */
#include "bench.h"

#define SECOND 1000000U

struct message {
    uint32_t words[4];
};

static volatile uint32_t count;
static weft_sem_t ping;
static weft_sem_t pong;
static weft_chan_t there;
static weft_chan_t back;

static void *yield_all(void *unused)
{
    (void)unused;
    for (size_t left = bench_repeats; left != 0; left--) {
        count++;
        weft_yield();
    }
    return NULL;
}

/* Runs `mine` against `partner`, which has already had its first turn. */
static double time_pair(weft_entry_t mine, weft_entry_t partner, size_t operations)
{
    count = 0;
    weft_sem_init(&ping, 0);
    weft_sem_init(&pong, 0);
    weft_fiber_t fiber = bench_spawn(partner, NULL, 0);
    weft_yield();
    bench_begin();
    mine(NULL);
    double cost = bench_end(operations);
    BENCH_CHECK(count == operations);
    bench_join(fiber);
    return cost;
}

double bench_yield(size_t unused)
{
    (void)unused;
    return time_pair(yield_all, yield_all, 2 * bench_repeats);
}

static void *serve(void *unused)
{
    (void)unused;
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_sem_give(&ping);
        weft_sem_take(&pong, WEFT_FOREVER);
    }
    return NULL;
}

static void *answer(void *unused)
{
    (void)unused;
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_sem_take(&ping, WEFT_FOREVER);
        count++;
        weft_sem_give(&pong);
    }
    return NULL;
}

double bench_sem_pingpong(size_t unused)
{
    (void)unused;
    return time_pair(serve, answer, bench_repeats);
}

static void *serve_timed(void *unused)
{
    (void)unused;
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_sem_give(&ping);
        weft_sem_take(&pong, weft_after(10 * SECOND));
    }
    return NULL;
}

static void *answer_timed(void *unused)
{
    (void)unused;
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_sem_take(&ping, weft_after(10 * SECOND));
        count++;
        weft_sem_give(&pong);
    }
    return NULL;
}

static void *sleep_long(void *unused)
{
    (void)unused;
    while (weft_sleep(SECOND + bench_random(8 * SECOND)) == 0) {
    }
    return NULL;
}

double bench_timed_wait(size_t sleepers)
{
    if (!bench_has_stacks(sleepers + 1)) {
        return BENCH_ABSENT;
    }
    bench_crowd_begin(sleep_long, sleepers, false);
    double cost = time_pair(serve_timed, answer_timed, bench_repeats);
    bench_crowd_end();
    return cost;
}

double bench_sem_uncontended(size_t unused)
{
    (void)unused;
    count = 0;
    weft_sem_init(&ping, 0);
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_sem_give(&ping);
        weft_sem_take(&ping, WEFT_FOREVER);
        count++;
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats && weft_sem_count(&ping) == 0);
    return cost;
}

double bench_mutex(size_t unused)
{
    (void)unused;
    static weft_mutex_t mutex;
    count = 0;
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_mutex_lock(&mutex);
        count++;
        weft_mutex_unlock(&mutex);
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats);
    return cost;
}

static void open_channels(void)
{
    static struct message buffers[2][4];
    BENCH_CHECK(weft_chan_init(&there, buffers[0], sizeof(struct message), 4) == 0);
    BENCH_CHECK(weft_chan_init(&back, buffers[1], sizeof(struct message), 4) == 0);
}

double bench_chan_local(size_t unused)
{
    (void)unused;
    struct message sent = {{1, 2, 3, 4}};
    struct message received = {{0}};
    count = 0;
    open_channels();
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_chan_send(&there, &sent, WEFT_FOREVER);
        weft_chan_recv(&there, &received, WEFT_FOREVER);
        count++;
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(received.words[3] == 4 && weft_chan_count(&there) == 0);
    return cost;
}

static void *serve_messages(void *unused)
{
    (void)unused;
    struct message sent = {{1, 2, 3, 4}};
    struct message received = {{0}};
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_chan_send(&there, &sent, WEFT_FOREVER);
        weft_chan_recv(&back, &received, WEFT_FOREVER);
    }
    BENCH_CHECK(received.words[3] == 4);
    return NULL;
}

static void *answer_messages(void *unused)
{
    (void)unused;
    struct message message;
    for (size_t left = bench_repeats; left != 0; left--) {
        weft_chan_recv(&there, &message, WEFT_FOREVER);
        count++;
        weft_chan_send(&back, &message, WEFT_FOREVER);
    }
    return NULL;
}

double bench_chan_pingpong(size_t unused)
{
    (void)unused;
    open_channels();
    return time_pair(serve_messages, answer_messages, bench_repeats);
}

/* The workloads that every port has. Each loop counts in a volatile, which is also its check: a
 * call that failed would leave the count or a message wrong. In a trace, the store of
 * each `count++` divides one operation from the next. */
#include "bench.h"
#include "calls.h"
#include "shapes.h"

#define SECOND 1000000U

struct message {
    uint32_t words[4];
};

static volatile uint32_t count;
static weft_sem_t ping;
static weft_sem_t pong;
static weft_mutex_t mutex;
static weft_chan_t there;
static weft_chan_t back;

/* Runs `mine` against partners that have begun. */
static double time_turns(weft_entry_t mine, size_t turns, size_t operations)
{
    bench_begin();
    mine((void *)turns);
    double cost = bench_end(operations);
    BENCH_CHECK(count == operations);
    bench_partners_end();
    return cost;
}

static void *yield_all(void *turns)
{
    for (size_t left = (size_t)turns; left != 0; left--) {
        count++;
        CALL(yield)();
    }
    return NULL;
}

double WORKLOAD(yield)(size_t shape)
{
    size_t operations = (BENCH_PARTNERS(shape) + 1) * bench_repeats;
    count = 0;
    bench_partners_begin(yield_all, shape, bench_repeats);
    return time_turns(yield_all, bench_repeats, operations);
}

/* The partners all wait on one object, and answer in turn. */
static double time_round_trips(weft_entry_t mine, weft_entry_t partner, size_t shape)
{
    count = 0;
    weft_sem_init(&ping, 0);
    weft_sem_init(&pong, 0);
    bench_partners_begin(partner, shape, bench_repeats / BENCH_PARTNERS(shape));
    BENCH_CHECK(bench_partners_wait());
    return time_turns(mine, bench_repeats, bench_repeats);
}

static void *serve(void *turns)
{
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(sem_give)(&ping);
        CALL(sem_take)(&pong, WEFT_FOREVER);
    }
    return NULL;
}

static void *answer(void *turns)
{
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(sem_take)(&ping, WEFT_FOREVER);
        count++;
        CALL(sem_give)(&pong);
    }
    return NULL;
}

double WORKLOAD(sem_pingpong)(size_t shape)
{
    return time_round_trips(serve, answer, shape);
}

static void *serve_timed(void *turns)
{
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(sem_give)(&ping);
        CALL(sem_take)(&pong, CALL(after)(10 * SECOND));
    }
    return NULL;
}

static void *answer_timed(void *turns)
{
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(sem_take)(&ping, CALL(after)(10 * SECOND));
        count++;
        CALL(sem_give)(&pong);
    }
    return NULL;
}

double WORKLOAD(timed_wait)(size_t shape)
{
    return time_round_trips(serve_timed, answer_timed, shape);
}

double WORKLOAD(timed_10k)(size_t shape)
{
    bench_sleepers_begin(SLEEPERS);
    double cost = WORKLOAD(timed_wait)(shape);
    bench_crowd_end();
    return cost;
}

double WORKLOAD(sem_uncontended)(size_t shape)
{
    (void)shape;
    count = 0;
    weft_sem_init(&ping, 0);
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        CALL(sem_give)(&ping);
        CALL(sem_take)(&ping, WEFT_FOREVER);
        count++;
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats && weft_sem_count(&ping) == 0);
    return cost;
}

double WORKLOAD(mutex)(size_t shape)
{
    (void)shape;
    count = 0;
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        CALL(mutex_lock)(&mutex);
        count++;
        CALL(mutex_unlock)(&mutex);
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats);
    return cost;
}

static void *contend(void *turns)
{
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(sem_take)(&ping, WEFT_FOREVER);
        CALL(mutex_lock)(&mutex);
        count++;
        CALL(mutex_unlock)(&mutex);
    }
    return NULL;
}

/* Takes the mutex, and has the partners block on it. */
static inline __attribute__((always_inline)) void attract(size_t partners)
{
    CALL(mutex_lock)(&mutex);
    do {
        CALL(sem_give)(&ping);
    } while (--partners != 0);
    CALL(yield)();
}

/* For each partner that is handed the mutex. They have the higher priority. */
double WORKLOAD(mutex_handover)(size_t shape)
{
    size_t partners = BENCH_PARTNERS(shape);
    size_t turns = bench_repeats / partners;
    weft_sem_init(&ping, 0);
    bench_partners_begin(contend, shape, turns + 1);

    /* An untimed turn shows that all of them block, and that the owner inherits. */
    int priority;
    count = 0;
    attract(partners);
    BENCH_CHECK(weft_get_priority(weft_self(), &priority) == 0 && priority == 1);
    BENCH_CHECK(bench_partners_wait() && count == 0 && weft_sem_count(&ping) == 0);
    CALL(mutex_unlock)(&mutex);
    CALL(yield)();

    count = 0;
    bench_begin();
    for (size_t left = turns; left != 0; left--) {
        attract(partners);
        CALL(mutex_unlock)(&mutex);
        CALL(yield)();
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(count == bench_repeats);
    bench_partners_end();
    return cost;
}

static void open_channels(void)
{
    static struct message buffers[2][4];
    BENCH_CHECK(weft_chan_init(&there, buffers[0], sizeof(struct message), 4) == 0);
    BENCH_CHECK(weft_chan_init(&back, buffers[1], sizeof(struct message), 4) == 0);
}

double WORKLOAD(chan_local)(size_t shape)
{
    (void)shape;
    struct message sent = {{1, 2, 3, 4}};
    struct message received = {{0}};
    count = 0;
    open_channels();
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        CALL(chan_send)(&there, &sent, WEFT_FOREVER);
        CALL(chan_recv)(&there, &received, WEFT_FOREVER);
        count++;
    }
    double cost = bench_end(bench_repeats);
    BENCH_CHECK(received.words[3] == 4 && weft_chan_count(&there) == 0);
    return cost;
}

static void *serve_messages(void *turns)
{
    struct message sent = {{1, 2, 3, 4}};
    struct message received = {{0}};
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(chan_send)(&there, &sent, WEFT_FOREVER);
        CALL(chan_recv)(&back, &received, WEFT_FOREVER);
    }
    BENCH_CHECK(received.words[3] == 4);
    return NULL;
}

static void *answer_messages(void *turns)
{
    struct message message;
    for (size_t left = (size_t)turns; left != 0; left--) {
        CALL(chan_recv)(&there, &message, WEFT_FOREVER);
        count++;
        CALL(chan_send)(&back, &message, WEFT_FOREVER);
    }
    return NULL;
}

double WORKLOAD(chan_pingpong)(size_t shape)
{
    open_channels();
    return time_round_trips(serve_messages, answer_messages, shape);
}

/* State Threads, from Debian's libst-dev. It has one thread, and no yield or semaphore of its own:
 * a sleep of 0 and a count with a condition variable stand in. */
#include "linux/host.h"

#include <st.h>
#include <stdlib.h>

#define SECOND 1000000U

struct semaphore {
    st_cond_t changed;
    size_t count;
};

static volatile size_t count;
static bool stop;
static struct semaphore ping;
static struct semaphore pong;
static st_utime_t patience = ST_UTIME_NO_TIMEOUT;

static st_thread_t spawn(void *(*entry)(void *))
{
    st_thread_t thread = st_thread_create(entry, NULL, 1, STACK_BYTES);
    BENCH_CHECK(thread != NULL);
    return thread;
}

static void start(void)
{
    BENCH_CHECK(st_init() == 0);
    ping.changed = st_cond_new();
    pong.changed = st_cond_new();
}

static void *yield_until_stopped(void *unused)
{
    while (!stop) {
        count++;
        st_usleep(0);
    }
    return unused;
}

static double yield_many(size_t threads)
{
    start();
    for (size_t i = 1; i < threads; i++) {
        spawn(yield_until_stopped);
    }
    st_usleep(0);
    size_t rounds = yield_rounds(threads) / 4;
    count = 0;
    bench_begin();
    for (size_t round = 0; round < rounds; round++) {
        st_usleep(0);
    }
    BENCH_CHECK(count != 0);
    return bench_end(count + rounds);
}

DEFINE_DEEP_CALLS(st_usleep(0), count)

static void *yield_deep_other(void *unused)
{
    deep_loop_b(bench_repeats / 4);
    return unused;
}

static double yield_deep(size_t unused)
{
    (void)unused;
    start();
    st_thread_t other = spawn(yield_deep_other);
    bench_begin();
    deep_loop_a(bench_repeats / 4);
    BENCH_CHECK(st_thread_join(other, NULL) == 0 && count == DEEP_COUNT * (bench_repeats / 4));
    return bench_end(bench_repeats / 2);
}

static void *count_once(void *unused)
{
    count++;
    return unused;
}

static double spawn_and_join(size_t batch)
{
    start();
    st_thread_t *threads = bench_allocate(batch, sizeof *threads);
    size_t rounds = SPAWNS / batch;
    for (size_t round = 0; round <= rounds; round++) {
        if (round == 1) {
            bench_begin();
        }
        for (size_t i = 0; i < batch; i++) {
            threads[i] = spawn(count_once);
        }
        for (size_t i = 0; i < batch; i++) {
            st_thread_join(threads[i], NULL);
        }
    }
    BENCH_CHECK(count == (rounds + 1) * batch);
    free(threads);
    return bench_end(rounds * batch);
}

static void give(struct semaphore *sem)
{
    sem->count++;
    st_cond_signal(sem->changed);
}

static void take(struct semaphore *sem)
{
    while (sem->count == 0) {
        st_cond_timedwait(sem->changed, patience);
    }
    sem->count--;
}

static void *answer(void *unused)
{
    while (!stop) {
        take(&ping);
        count++;
        give(&pong);
    }
    return unused;
}

static void *sleep_long(void *unused)
{
    st_usleep(SECOND + bench_random(8 * SECOND));
    return unused;
}

static double pingpong(size_t sleepers)
{
    start();
    patience = sleepers != 0 ? 10 * SECOND : ST_UTIME_NO_TIMEOUT;
    for (size_t i = 0; i < sleepers; i++) {
        spawn(sleep_long);
    }
    spawn(answer);
    st_usleep(0);
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        give(&ping);
        take(&pong);
    }
    BENCH_CHECK(count == bench_repeats);
    return bench_end(bench_repeats);
}

static double lock_and_unlock(size_t unused)
{
    (void)unused;
    start();
    st_mutex_t mutex = st_mutex_new();
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        st_mutex_lock(mutex);
        count++;
        st_mutex_unlock(mutex);
    }
    BENCH_CHECK(count == bench_repeats);
    return bench_end(bench_repeats);
}

static uint64_t ring[CHAN_CAPACITY];

static void *produce(void *unused)
{
    for (uint64_t item = 0; item < bench_repeats; item++) {
        take(&pong);
        ring[item % CHAN_CAPACITY] = item;
        give(&ping);
    }
    return unused;
}

static double stream(size_t unused)
{
    (void)unused;
    start();
    pong.count = CHAN_CAPACITY;
    spawn(produce);
    bench_begin();
    for (uint64_t expected = 0; expected < bench_repeats; expected++) {
        take(&ping);
        BENCH_CHECK(ring[expected % CHAN_CAPACITY] == expected);
        give(&pong);
    }
    return bench_end(bench_repeats);
}

static void run_tasks(const struct bench_task *tasks, size_t task_count)
{
    st_thread_t threads[STAGES];
    for (size_t i = 0; i < task_count; i++) {
        threads[i] = st_thread_create(tasks[i].entry, tasks[i].arg, 1, STACK_BYTES);
    }
    for (size_t i = 0; i < task_count; i++) {
        BENCH_CHECK(st_thread_join(threads[i], NULL) == 0);
    }
}

/* Its one sender and one receiver never wait at the same time. */
struct channel {
    st_cond_t changed;
    size_t sent;
    size_t received;
    struct parcel items[CHAN_CAPACITY];
};

static void *open_channel(void)
{
    struct channel *channel = bench_allocate(1, sizeof *channel);
    channel->changed = st_cond_new();
    return channel;
}

static WEFT_NOINLINE void send_item(struct channel *channel, const struct parcel *item)
{
    while (channel->sent - channel->received == CHAN_CAPACITY) {
        st_cond_wait(channel->changed);
    }
    channel->items[channel->sent++ % CHAN_CAPACITY] = *item;
    st_cond_signal(channel->changed);
}

static WEFT_NOINLINE void receive_item(struct channel *channel, struct parcel *item)
{
    while (channel->sent == channel->received) {
        st_cond_wait(channel->changed);
    }
    *item = channel->items[channel->received++ % CHAN_CAPACITY];
    st_cond_signal(channel->changed);
}

#include "linux/pipeline.h"

static double start_pipeline(size_t vcpus)
{
    start();
    return pipeline(vcpus);
}

static void *nap(void *unused)
{
    for (uint32_t us = bench_next_nap(); us != 0; us = bench_next_nap()) {
        BENCH_CHECK(st_usleep(us) == 0);
    }
    give(&pong);
    return unused;
}

static double nap_in_crowd(size_t threads)
{
    start();
    for (size_t i = 0; i < threads; i++) {
        spawn(nap);
    }
    for (size_t i = 0; i < threads; i++) {
        take(&pong);
    }
    return bench_cpu_for_a_wake();
}

static void *wait_at_gate(void *unused)
{
    count++;
    take(&ping);
    return unused;
}

static double spawn_first(size_t threads)
{
    start();
    bench_begin();
    for (size_t i = 0; i < threads; i++) {
        spawn(wait_at_gate);
    }
    st_usleep(0);
    BENCH_CHECK(count == threads);
    return bench_end(threads);
}

static void sleep_briefly(void)
{
    st_usleep(SHORT_SLEEP_US);
}

static double lateness(size_t unused)
{
    (void)unused;
    start();
    return median_lateness(sleep_briefly);
}

#define ST(row, run, size) BENCH_PLAIN(row, "State Threads", NULL, run, size)
ST(yield_2, yield_many, 2);
ST(yield_10_wrapped, yield_many, 10);
ST(yield_deep, yield_deep, 0);
ST(yield_1k, yield_many, 1000);
ST(yield_100k, yield_many, 100000);
ST(spawn_join, spawn_and_join, 1);
ST(spawn_batch, spawn_and_join, SPAWN_BATCH);
ST(sem_pingpong, pingpong, 0);
ST(sem_pingpong_wrapped, pingpong, 0);
ST(timed_10k, pingpong, SLEEPERS);
ST(mutex, lock_and_unlock, 0);
ST(chan_1, stream, 0);
ST(lateness, lateness, 0);
ST(pipeline_1, start_pipeline, 1);
ST(sleepers_100k, nap_in_crowd, CROWD);
ST(spawn_first, spawn_first, CROWD);

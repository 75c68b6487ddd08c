/* The calls for servers that have no hook. */
#include "shapes.h"
#include "wide/wide.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <weft/linux.h>

#define ROUNDS 2000U

static char bytes[MOST_BYTES];
static int fd;
static weft_sem_t gate;
static weft_offload_pool_t offload_pool;

static double time_file(void (*round)(size_t size), size_t size, size_t rounds)
{
    char path[] = "/tmp/weft-bench-XXXXXX";
    fd = mkstemp(path);
    BENCH_CHECK(fd >= 0 && unlink(path) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    double cost = time_rounds(round, size, rounds);
    BENCH_CHECK(served == rounds * size);
    return cost;
}

#define FILE_ROW(sizes, name, rounds, with_weft, plain)                                            \
    static void name##_with_weft(size_t size)                                                      \
    {                                                                                              \
        served += (size_t)(with_weft);                                                             \
    }                                                                                              \
    static void name##_plainly(size_t size)                                                        \
    {                                                                                              \
        served += (size_t)(plain);                                                                 \
    }                                                                                              \
    static double name##_weft(size_t size)                                                         \
    {                                                                                              \
        return time_file(name##_with_weft, size, rounds);                                          \
    }                                                                                              \
    static double name##_libc(size_t size)                                                         \
    {                                                                                              \
        return time_file(name##_plainly, size, rounds);                                            \
    }                                                                                              \
    WIDE_WITH(sizes, name, "weft", name##_weft);                                                   \
    WIDE_WITH(sizes, name, "libc", name##_libc)

FILE_ROW(COUNTS, pread, ROUNDS, weft_pread(fd, bytes, size, 0, WEFT_FOREVER),
         pread(fd, bytes, size, 0));
FILE_ROW(COUNTS, pwrite, ROUNDS, weft_pwrite(fd, bytes, size, 0, WEFT_FOREVER),
         pwrite(fd, bytes, size, 0));
FILE_ROW(ONE, fsync, ROUNDS / 20, weft_fsync(fd, WEFT_FOREVER) == 0 ? size : 0,
         fsync(fd) == 0 ? size : 0);

static void *poll_shared(void *unused)
{
    while (weft_sem_take(&gate, WEFT_FOREVER) == 0 &&
           weft_poll(&(struct pollfd){fd, POLLIN, 0}, 1, distant()) == 1) {
        served++;
    }
    return unused;
}

static void wake_pollers(size_t size)
{
    size_t all = served + size;
    weft_sem_give_many(&gate, (uint32_t)size);
    weft_yield();
    BENCH_CHECK(eventfd_write(fd, 1) == 0);
    while (served < all) {
        BENCH_CHECK(weft_poll(&(struct pollfd){fd, POLLIN, 0}, 1, WEFT_FOREVER) == 1);
        weft_sleep(1);
    }
    BENCH_CHECK(eventfd_read(fd, &(eventfd_t){0}) == 0);
}

/* For each of the fibers that poll one descriptor. */
static double pollers(size_t size)
{
    fd = eventfd(0, 0);
    return time_waiters(poll_shared, wake_pollers, size);
}
WIDE_ENTRY(pollers, 10, 10, "weft", pollers);
WIDE_ENTRY(pollers, 1k, 1000, "weft", pollers);
WIDE_ENTRY(pollers, 100k, 100000, "weft", pollers);

static void *count(void *unused)
{
    __atomic_add_fetch(&served, 1, __ATOMIC_RELAXED);
    return unused;
}

static void *offload_calls(void *calls)
{
    for (size_t left = (size_t)calls; left != 0; left--) {
        BENCH_CHECK(weft_offload_to(&offload_pool, count, NULL, NULL, distant()) == 0);
    }
    return NULL;
}

/* For each call, of `size` fibers that share a pool of one thread. */
static double offload_pool_queue(size_t size)
{
    weft_group_t group = WEFT_GROUP_INIT;
    const weft_options_t options = {.stack_size = STACK_BYTES};
    size_t calls = 5 * ROUNDS / size;
    BENCH_CHECK(weft_offload_pool_init(&offload_pool, 1) == 0);
    bench_begin();
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_group_spawn(&group, NULL, offload_calls, (void *)calls, &options) == 0);
    }
    BENCH_CHECK(weft_group_join(&group) == 0 && served == calls * size);
    return bench_end(calls * size);
}
WIDE_WITH(FEW, offload_pool, "weft", offload_pool_queue);

static void *sleep_until_cancelled(void *unused)
{
    weft_sem_give(&gate);
    BENCH_CHECK(weft_sleep_until(WEFT_FOREVER) == -ECANCELED);
    return count(unused);
}

/* For each sleeping task that a drain cancels, until the scheduler's thread has ended. */
static double drain(size_t size)
{
    if (!bench_has_stacks(size)) {
        return BENCH_ABSENT;
    }
    weft_scheduler_t *scheduler;
    const weft_scheduler_options_t options = {.vcpus = 1, .stack_size = STACK_BYTES};
    BENCH_CHECK(weft_scheduler_create(&scheduler, &options) == 0);
    BENCH_CHECK(weft_scheduler_start(scheduler) == 0);
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_scheduler_submit(scheduler, sleep_until_cancelled, NULL, 0) == 0);
    }
    for (size_t i = 0; i < size; i++) {
        weft_sem_take(&gate, WEFT_FOREVER);
    }
    bench_begin();
    BENCH_CHECK(weft_scheduler_drain(scheduler, weft_after(1)) == -ETIMEDOUT);
    BENCH_CHECK(weft_scheduler_stop(scheduler) == 0 && served == size);
    double cost = bench_end(size);
    weft_scheduler_destroy(scheduler);
    return cost;
}
WIDE(drain);

static void wake_from_hook(int ready, void *vcpu)
{
    weft_vcpu_wake(*(weft_vcpu_t *)vcpu);
    served += poll(&(struct pollfd){ready, POLLIN, 0}, 1, -1) == 1;
    weft_sem_give(&gate);
}

static void go_idle(size_t unused)
{
    (void)unused;
    weft_sem_take(&gate, WEFT_FOREVER);
}

/* Into the hook, weft_vcpu_wake, and back to a fiber. */
static double idle_hook(size_t size)
{
    weft_vcpu_t vcpu = weft_vcpu_of(weft_self());
    BENCH_CHECK(weft_vcpu_set_idle_hook(wake_from_hook, &vcpu) == 0);
    double cost = time_rounds(go_idle, size, ROUNDS);
    BENCH_CHECK(weft_vcpu_set_idle_hook(NULL, NULL) == 0 && served == ROUNDS);
    return cost;
}
WIDE_WITH(ONE, idle_hook, "weft", idle_hook);

/* Time on a vCPU that is busy, idle, or on its way between the two. */
#include "../../ports/linux/policy.h"
#include "crew.h"
#include "sandbox.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct outpost outpost;
static unsigned fired;

static uint64_t fire(void *unused)
{
    (void)unused;
    fired++;
    return 0;
}

static void *sleep_and_fire(void *us)
{
    CHECK_OK(weft_sleep((uint64_t)AS_NUMBER(us)));
    fire(NULL);
    return NULL;
}

static void *work_long(void *unused)
{
    test_spin(200000);
    weft_yield();
    CHECK_EQ(fired, 3);
    return unused;
}

TEST(threads_timers_fire_in_the_round_after_long_turns)
{
    weft_timer_t bare;
    weft_timer_t with_fiber;
    weft_timer_init(&bare, fire, NULL, NULL);
    weft_timer_init(&with_fiber, fire, NULL, &(weft_options_t){.name = "timer"});
    CHECK_OK(weft_timer_start(&bare, 50000, false));
    CHECK_OK(weft_timer_start(&with_fiber, 50000, false));
    weft_fiber_t fibers[] = {test_spawn(sleep_and_fire, AS_POINTER(50000), 0),
                             test_spawn(work_long, NULL, 0), test_spawn(work_long, NULL, 0)};
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        test_join(fibers[i]);
    }
}

/* Load can make any one sleep late, so this looks for several that are not. */
TEST(threads_sleeper_among_busy_fibers_is_a_millisecond_late_at_most)
{
    for (unsigned on_time = 0; on_time < 5;) {
        CHECK_OK(weft_sleep(10000)); /* long enough for the watcher to doze off */
        uint64_t due = weft_now() + 2000;
        fired = 0;
        weft_fiber_t sleeper = test_spawn(sleep_and_fire, AS_POINTER(2000), 0);
        while (fired == 0) {
            weft_yield();
        }
        CHECK(weft_now() >= due);
        on_time += weft_now() - due <= 1000;
        test_join(sleeper);
    }
}

static void *sleep_until_and_fire(void *due)
{
    CHECK_OK(weft_sleep_until(weft_at(*(uint64_t *)due)));
    fire(NULL);
    return NULL;
}

/* This counts turns, so no load on the machine changes the outcome. */
TEST(threads_near_deadline_is_seen_at_the_first_switch_after_it)
{
    for (uint64_t us = 100; us <= 900; us += 40) {
        uint64_t due = weft_now() + us;
        fired = 0;
        weft_fiber_t sleeper = test_spawn(sleep_until_and_fire, &due, 0);
        weft_yield();
        unsigned late_turns = 0;
        while (fired == 0) {
            test_spin(20);
            late_turns += weft_now() > due;
            weft_yield();
        }
        CHECK(late_turns <= 1);
        test_join(sleeper);
    }
}

/* 0 if the kernel or the policy has none to tell, or the thread has gone. */
static uint64_t slice_of(long thread)
{
    struct weft_sched_attr attributes = {0};
    syscall(SYS_sched_getattr, thread, &attributes, sizeof attributes, 0);
    return attributes.policy == SCHED_OTHER ? attributes.runtime : 0;
}

/* Without that, a vCPU on the watcher's core keeps it out for milliseconds. */
TEST(threads_watcher_has_a_shorter_slice_than_a_vcpu)
{
    uint64_t own = slice_of(0);
    if (own == 0 || sandbox_has_filter()) {
        test_skip("threads have no slice of their own, or may not ask for one");
    }
    unsigned shorter = 0;
    while (shorter == 0) {
        CHECK_OK(weft_sleep(1000));
        DIR *threads = opendir("/proc/self/task");
        CHECK(threads != NULL);
        for (const struct dirent *entry; (entry = readdir(threads)) != NULL;) {
            shorter += slice_of(strtol(entry->d_name, NULL, 10)) == 100000;
        }
        closedir(threads);
    }
    CHECK_EQ(shorter, 1);
}

struct rally {
    weft_sem_t there;
    weft_sem_t back;
};

static void *return_each(void *arg)
{
    struct rally *rally = arg;
    while (weft_sem_take(&rally->there, WEFT_FOREVER) == 0) {
        CHECK_OK(weft_sem_give(&rally->back));
    }
    return NULL;
}

/* Nothing else would wake that vCPU, so one lost kick hangs the test. The delays cover both the
 * moment at which it finds nothing to run and the one at which it stops polling. */
static void *serve_at_every_delay(void *arg)
{
    struct rally *rally = arg;
    uint32_t seed = 1;
    RACE_FOR(2 * crew_race_us())
    {
        test_spin(test_random(&seed, 2) != 0 ? test_random(&seed, 250) : 0);
        crew_dither();
        CHECK_OK(weft_sem_give(&rally->there));
        AWAIT(weft_sem_try_take(&rally->back) == 0);
    }
    return NULL;
}

TEST(threads_kick_races_with_falling_asleep)
{
    static struct rally rally;
    outpost_open(&outpost);
    weft_fiber_t partner = crew_spawn(outpost.vcpu, return_each, &rally);
    serve_at_every_delay(&rally);
    crew_join(crew_thread(serve_at_every_delay, &rally));
    CHECK_OK(weft_shutdown(partner, true));
    test_join(partner);
    outpost_close(&outpost);
}

static uint64_t cpu_ns(clockid_t clock)
{
    struct timespec spent;
    CHECK_OK(clock_gettime(clock, &spent));
    return (uint64_t)spent.tv_sec * 1000000000U + (uint64_t)spent.tv_nsec;
}

static long times_asleep(void)
{
    struct rusage usage;
    CHECK_OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_nvcsw;
}

/* Polling would take all of the 200 ms, and a watcher that kept ticking would wake 400 times. */
static bool sleep_is_quiet(void)
{
    uint64_t cpu = cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
    long sleeps = times_asleep();
    CHECK_OK(weft_sleep(200000));
    return cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu < 30000000 && times_asleep() - sleeps < 50;
}

/* Under load the other vCPU can wait long for the core that it needs to fall asleep. */
TEST(threads_idle_vcpus_use_no_cpu)
{
    outpost_open(&outpost);
    for (int round = 0; round < 20; round++) {
        test_join(crew_spawn(outpost.vcpu, crew_return, NULL));
    }
    for (int noisy = 0; !sleep_is_quiet(); noisy++) {
        CHECK(noisy < 20);
    }
    outpost_close(&outpost);
}

/* The vCPU's own and one tick. Under load a round can take more ticks, so this looks for a good
 * one.
 */
TEST(threads_rare_work_wakes_two_threads)
{
    for (long wake_ups = LONG_MAX, round = 0; wake_ups > 10; round++) {
        CHECK(round < 200);
        CHECK_OK(weft_sleep(10000));
        wake_ups = -times_asleep();
        for (int i = 0; i < 4; i++) {
            CHECK_OK(weft_sleep(10000));
        }
        wake_ups += times_asleep();
    }
}

static unsigned signals_seen;

static void on_signal(int signal)
{
    (void)signal;
    ADD(signals_seen, 1);
}

static void *sleep_through_signals(void *unused)
{
    uint32_t seed = 1;
    RACE
    {
        uint64_t due = weft_now() + test_random(&seed, 300);
        CHECK_OK(weft_sleep_until(weft_at(due)));
        CHECK(weft_now() >= due);
        for (uint32_t turn = 0; turn < 100; turn++) {
            CHECK_EQ(test_join(crew_spawn(crew_here(), crew_return, AS_POINTER(turn))), turn);
        }
    }
    return unused;
}

TEST(threads_signals_may_arrive_anywhere)
{
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL));
    outpost_open(&outpost);
    weft_fiber_t fiber = crew_spawn(outpost.vcpu, sleep_through_signals, NULL);
    while (weft_fiber_state(fiber) != WEFT_DONE || LOAD(signals_seen) == 0) {
        CHECK_OK(pthread_kill(outpost.thread, SIGUSR1));
        test_spin(20);
    }
    test_join(fiber);
    outpost_close(&outpost);
}

static bool crowd_dismissed;

static void *yield_until_dismissed(void *unused)
{
    while (!crowd_dismissed) {
        weft_yield();
    }
    return unused;
}

/* The least of several tries, which load and cold caches cannot raise. */
static uint64_t cost_of_spawning(const weft_options_t *options)
{
    uint64_t least = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t start = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < 16; i++) {
            CHECK_OK(weft_spawn(NULL, crew_return, NULL, options));
        }
        uint64_t cost = cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        least = cost < least ? cost : least;
        weft_yield();
    }
    return least;
}

/* A walk of the crowd would cost a thousand times more. */
TEST(threads_spawn_costs_the_same_among_100000_fibers)
{
    WEFT_STACK_POOL(spare, 16, 1024);
    if (CREW_SHADOW_MEMORY) {
        test_skip("a sanitizer's own cost grows with the number of fibers");
    }
    const weft_options_t measured = {.pool = &spare};
    uint64_t alone = cost_of_spawning(&measured);
    /* Before Linux 6.13 the mappings run out sooner. */
    unsigned crowd = 0;
    while (crowd < 100000 && weft_spawn(NULL, yield_until_dismissed, NULL,
                                        &(weft_options_t){.stack_size = 1024}) == 0) {
        crowd++;
    }
    CHECK(crowd > 20000);
    CHECK(cost_of_spawning(&measured) < 50 * alone);
    crowd_dismissed = true;
}

/* What a burst, a failed start or a vCPU takes comes back, and nothing waits beside a free stack.
 */
#include "crew.h"
#include "sandbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <weft/linux.h>

#define PAGE ((size_t)4096)
#define DEFAULT_MOST_MAPPINGS 65530

static const weft_options_t small = {.stack_size = 65536};

/* The number after `label` in a file of /proc. */
static long number_in(const char *path, const char *label)
{
    char text[8192] = "";
    int file = open(path, O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    const char *found = strstr(text, label);
    CHECK(found != NULL);
    return strtol(found + strlen(label), NULL, 10);
}

static long count_mappings(void)
{
    long count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    for (int letter; (letter = getc_unlocked(maps)) != EOF;) {
        count += letter == '\n';
    }
    CHECK_OK(fclose(maps));
    return count;
}

static long count_entries(const char *path)
{
    long count = 0;
    DIR *directory = opendir(path);
    CHECK(directory != NULL);
    while (readdir(directory) != NULL) {
        count++;
    }
    CHECK_OK(closedir(directory));
    return count;
}

static void require_own_address_space(void)
{
    if (CREW_SHADOW_MEMORY || sandbox_is_emulated()) {
        test_skip("a sanitizer or an emulator has mappings of its own");
    }
}

static void act_as_an_old_kernel(void)
{
    require_own_address_space();
    if (number_in("/proc/sys/vm/max_map_count", "") > DEFAULT_MOST_MAPPINGS) {
        test_skip("vm.max_map_count is too high to reach quickly");
    }
    if (!sandbox_refuse_guard_markers(EINVAL)) {
        test_skip("this kernel has no seccomp filters");
    }
}

static struct {
    weft_group_t group;
    weft_sem_t never;
    weft_fiber_t fibers[DEFAULT_MOST_MAPPINGS / 2];
    size_t count;
} burst;

/* Stops at `most`, or when there is no stack. */
static size_t start_burst(size_t most, const weft_options_t *options)
{
    int error = 0;
    for (burst.count = 0; burst.count < most && error == 0; burst.count += error == 0) {
        error = weft_group_spawn(&burst.group, &burst.fibers[burst.count], crew_take, &burst.never,
                                 options);
    }
    CHECK(error == 0 || error == -ENOMEM);
    weft_yield();
    return burst.count;
}

static void end_burst(void)
{
    weft_group_shutdown(&burst.group);
    CHECK_OK(weft_group_join(&burst.group));
    burst.group = (weft_group_t)WEFT_GROUP_INIT;
}

static void check_handles_are_stale(void)
{
    for (size_t i = 0; i < burst.count; i++) {
        CHECK_EQ(weft_interrupt(burst.fibers[i], EINTR), -ESRCH);
    }
}

/* Shared mappings never merge. */
static void add_mappings(int count)
{
    for (int i = 0; i < count; i++) {
        CHECK(mmap(NULL, PAGE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    }
}

TEST(resources_a_burst_leaves_headroom_and_gives_its_mappings_back)
{
    act_as_an_old_kernel();
    add_mappings(20000);
    long before = count_mappings();
    CHECK(start_burst(COUNT_OF(burst.fibers), &small) > 15000);
    crew_join(crew_thread(crew_return, NULL));
    add_mappings(2000);
    end_burst();
    while (count_mappings() > before + 2000 + 300) {
        CHECK_OK(weft_sleep(100000));
    }
    check_handles_are_stale();
}

static void *keep_every_hundredth(void *unused)
{
    long before = count_mappings();
    CHECK_EQ(start_burst(4000, &small), 4000);
    for (size_t i = 0; i < burst.count; i++) {
        CHECK(i % 100 == 0 || weft_shutdown(burst.fibers[i], true) == 0);
    }
    while (count_mappings() > before + 300) {
        CHECK_OK(weft_sleep(50000));
    }
    end_burst();
    return unused;
}

TEST_PLAIN(resources_mappings_come_back_from_between_live_stacks)
{
    act_as_an_old_kernel();
    CHECK_OK(weft_run(keep_every_hundredth, NULL, NULL));
}

static void *run_a_burst(void *unused)
{
    CHECK_EQ(start_burst(10000, NULL), 10000);
    end_burst();
    return unused;
}

TEST_PLAIN(resources_page_tables_and_writable_memory_come_back)
{
    require_own_address_space();
    CHECK_OK(weft_run(crew_return, NULL, NULL));
    long tables = number_in("/proc/self/status", "VmPTE:");
    long data = number_in("/proc/self/status", "VmData:");
    CHECK_OK(weft_run(run_a_burst, NULL, NULL));
    CHECK(number_in("/proc/self/status", "VmPTE:") < tables + 1500); /* of 5,400 KiB */
    CHECK(number_in("/proc/self/status", "VmData:") < data + 4096);
    check_handles_are_stale();
}

static void *run_a_small_burst(void *count)
{
    *(size_t *)count = start_burst(60, &small);
    end_burst();
    return NULL;
}

static bool stuck;

static void *fill_the_cache_and_get_stuck(void *count)
{
    run_a_small_burst(count);
    __atomic_store_n(&stuck, true, __ATOMIC_RELEASE);
    while (LOAD(stuck)) {
        usleep(1000);
    }
    return NULL;
}

TEST(resources_no_spawn_fails_beside_the_cache_of_a_stuck_vcpu)
{
    require_own_address_space();
    struct outpost outpost;
    outpost_open(&outpost);
    struct rlimit before;
    CHECK_OK(getrlimit(RLIMIT_AS, &before));
    CHECK_EQ(start_burst(1, &small), 1);
    CHECK_OK(setrlimit(RLIMIT_AS, &(struct rlimit){0, before.rlim_max}));
    end_burst();
    size_t all = start_burst(10000, &small);
    end_burst();

    size_t cached = 0;
    weft_fiber_t fiber = crew_spawn(outpost.vcpu, fill_the_cache_and_get_stuck, &cached);
    AWAIT(__atomic_load_n(&stuck, __ATOMIC_ACQUIRE));
    CHECK_EQ(cached, 60);
    /* The watcher may have one in its hands. */
    CHECK(start_burst(10000, &small) + 1 >= all);
    end_burst();
    CHECK_OK(setrlimit(RLIMIT_AS, &before));
    STORE(stuck, false);
    test_join(fiber);
    outpost_close(&outpost);
}

TEST(resources_no_spawn_fails_beside_free_stacks_of_another_size)
{
    WEFT_STACK(own, 1024);
    act_as_an_old_kernel();
    add_mappings(55000);
    size_t all = start_burst(COUNT_OF(burst.fibers), &small);
    end_burst();
    CHECK(start_burst(COUNT_OF(burst.fibers), NULL) + 1 >= all);
    end_burst();
    CHECK_OK(weft_spawn(NULL, crew_return, NULL,
                        &(weft_options_t){.stack = own, .stack_size = sizeof own}));
}

static void *spawn_in_waves(void *unused)
{
    weft_fiber_t wave[40];
    for (intptr_t round = 0; !weft_shutdown_requested(); round++) {
        size_t size = 1 + (size_t)round % COUNT_OF(wave);
        for (size_t i = 0; i < size; i++) {
            wave[i] = crew_spawn(crew_here(), crew_return, &wave[i]);
        }
        for (size_t i = 0; i < size; i++) {
            CHECK(test_join(wave[i]) == AS_NUMBER(&wave[i]));
        }
    }
    return unused;
}

/* ports/host/host.h, which a test cannot include. */
bool weft_stacks_release(void);

RACE_TEST(resources_a_cache_is_emptied_while_its_vcpu_uses_it)
{
    struct outpost outpost;
    outpost_open(&outpost);
    weft_fiber_t fiber = crew_spawn(outpost.vcpu, spawn_in_waves, NULL);
    RACE
    {
        AWAIT(weft_stacks_release());
    }
    CHECK_OK(weft_shutdown(fiber, true));
    test_join(fiber);
    outpost_close(&outpost);
}

static void *wait_for_a_pipe(void *unused)
{
    int ends[2];
    weft_fd_t fd;
    CHECK(pipe(ends) == 0 && weft_fd_open(&fd, ends[0]) == 0);
    CHECK_EQ(weft_fd_wait(fd, WEFT_READABLE, weft_after(200)), -ETIMEDOUT);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_EQ(weft_fd_wait(fd, WEFT_READABLE, WEFT_FOREVER), WEFT_READABLE);
    CHECK(weft_close(fd) == 0 && close(ends[1]) == 0);
    return unused;
}

static weft_scheduler_t *scheduler_with_io(unsigned vcpus)
{
    weft_scheduler_t *scheduler;
    CHECK_OK(weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.vcpus = vcpus}));
    for (unsigned i = 0; i < vcpus; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, wait_for_a_pipe, NULL, (int)i));
    }
    return scheduler;
}

TEST_PLAIN(resources_descriptors_and_threads_come_back_after_a_destroy_or_a_failed_start)
{
    crew_join(crew_thread(crew_return, NULL)); /* a sanitizer starts a thread of its own */
    long descriptors = count_entries("/proc/self/fd");
    long threads = count_entries("/proc/self/task");
    weft_scheduler_t *scheduler = scheduler_with_io(16);
    struct rlimit before;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &before));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)descriptors + 20, before.rlim_max}));
    CHECK_EQ(weft_scheduler_start(scheduler), -EMFILE);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &before));
    CHECK_EQ(count_entries("/proc/self/fd"), descriptors);
    for (int round = 0; round < 2; round++) {
        weft_scheduler_destroy(round == 0 ? scheduler : scheduler_with_io(16));
        CHECK_EQ(count_entries("/proc/self/fd"), descriptors);
        AWAIT(count_entries("/proc/self/task") <= threads);
    }
}

static weft_sem_t last_word;

static void *run_short_vcpus(void *over)
{
    while (!LOAD(*(bool *)over)) {
        CHECK_OK(weft_run(crew_take, &last_word, NULL));
    }
    STORE(*(bool *)over, false);
    return NULL;
}

/* A kick that came after the close would panic, or write to the pipe that has got the number. */
RACE_TEST(resources_no_kick_reaches_a_descriptor_that_was_closed)
{
    static bool over;
    pthread_t thread = crew_thread(run_short_vcpus, &over);
    RACE
    {
        int ends[2];
        char byte;
        CHECK_OK(pipe2(ends, O_NONBLOCK));
        AWAIT(weft_sem_count(&last_word) == 0);
        crew_dither();
        CHECK_OK(weft_sem_give(&last_word));
        CHECK(read(ends[0], &byte, 1) < 0 && close(ends[0]) == 0 && close(ends[1]) == 0);
    }
    STORE(over, true);
    AWAIT(weft_sem_give(&last_word) == 0 && !LOAD(over));
    crew_join(thread);
}

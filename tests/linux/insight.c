/* The table, the hog detector and tracing, with many vCPUs. */
#include "../portable/insight.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/hog_thread.h>
#include <weft/linux.h>
#include <weft/trace.h>

#define PAGE ((size_t)4096)
#define THREADS 2

static struct {
    pthread_t threads[THREADS];
    weft_vcpu_t vcpus[THREADS];
    unsigned started;
    weft_sem_t release;
    weft_mutex_t mutex;
    bool stop;
} world;

static bool stopping(void)
{
    return __atomic_load_n(&world.stop, __ATOMIC_ACQUIRE);
}

static void *run_vcpu(void *first)
{
    CHECK_OK(weft_run(*(weft_entry_t *)first, NULL, &(weft_options_t){.name = "first"}));
    return NULL;
}

static void announce(void)
{
    world.vcpus[world.started] = weft_vcpu_of(weft_self());
    __atomic_fetch_add(&world.started, 1, __ATOMIC_RELEASE);
}

static void start_vcpus(weft_entry_t first)
{
    for (unsigned i = 0; i < THREADS; i++) {
        CHECK_OK(pthread_create(&world.threads[i], NULL, run_vcpu, &first));
        while (__atomic_load_n(&world.started, __ATOMIC_ACQUIRE) == i) {
            usleep(100);
        }
    }
}

static void stop_vcpus(void)
{
    __atomic_store_n(&world.stop, true, __ATOMIC_RELEASE);
    CHECK_OK(weft_sem_give_many(&world.release, THREADS));
    for (unsigned i = 0; i < THREADS; i++) {
        CHECK_OK(pthread_join(world.threads[i], NULL));
    }
}

static void *wait_and_wander(void *turn)
{
    weft_mutex_lock(&world.mutex);
    weft_sem_t never = WEFT_SEM_INIT(0);
    weft_case_t choice = weft_case_take(&never);
    CHECK_EQ(weft_select(&choice, 1, weft_after(1)), -ETIMEDOUT);
    weft_mutex_unlock(&world.mutex);
    weft_migrate(weft_self(), world.vcpus[AS_NUMBER(turn) % THREADS]);
    return NULL;
}

/* Stacks and names go the moment they may, so a reader that is late crashes. */
static void *churn(void *unused)
{
    announce();
    CHECK_OK(weft_sem_take(&world.release, WEFT_FOREVER));
    for (intptr_t turn = 0; !stopping(); turn++) {
        size_t size = WEFT_STACK_SIZE(PAGE);
        char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(memory != MAP_FAILED);
        weft_options_t options = {.name = memcpy(memory, "brief", sizeof "brief"),
                                  .stack = memory + PAGE,
                                  .stack_size = size - PAGE,
                                  .joinable = true};
        weft_fiber_t fiber;
        CHECK_OK(weft_spawn(&fiber, wait_and_wander, AS_POINTER(turn), &options));
        test_join(fiber);
        CHECK_OK(munmap(memory, size));
    }
    return unused;
}

struct tally {
    unsigned firsts[THREADS];
    unsigned blocked;
};

static int count(void *context, const weft_fiber_info_t *info)
{
    struct tally *tally = context;
    bool first = strcmp(info->name, "first") == 0;
    CHECK(info->vcpu < THREADS && (first || strcmp(info->name, "brief") == 0));
    CHECK((info->state == WEFT_WAITING) == (info->wait_count != 0));
    CHECK(info->stack_used > 0 && info->stack_used < info->stack_size);
    CHECK(info->blocker.id_ == 0 || strcmp(info->blocker_name, "brief") == 0);
    tally->firsts[info->vcpu] += first;
    tally->blocked += info->blocker.id_ != 0;
    return 0;
}

static int discard(void *bytes, const char *text, size_t size)
{
    (void)text;
    *(size_t *)bytes += size;
    return 0;
}

static void *walk_often(void *unused)
{
    unsigned blocked = 0;
    for (uint64_t end = weft_now() + 200000; weft_now() < end || blocked == 0;) {
        struct tally tally = {{0}, 0};
        CHECK_OK(weft_fibers_visit(count, &tally));
        CHECK(tally.firsts[0] == 1 && tally.firsts[1] == 1);
        blocked += tally.blocked;
    }
    return unused;
}

TEST_PLAIN(table_covers_every_vcpu_while_fibers_come_and_go)
{
    static char ring[WEFT_TRACE_SIZE(64)];
    start_vcpus(churn);
    CHECK_OK(weft_sem_give_many(&world.release, THREADS));
    pthread_t other;
    CHECK_OK(pthread_create(&other, NULL, walk_often, NULL));
    for (int round = 0; round < 100; round++) {
        size_t bytes = 0;
        CHECK_EQ(weft_trace_start(ring, sizeof ring), WEFT_INSIGHT ? 0 : -ENOTSUP);
        CHECK_OK(weft_fibers_print(discard, &bytes));
        CHECK(weft_hog_check(0, NULL, NULL) >= 0 && bytes > 0);
        usleep(500);
        CHECK_EQ(weft_trace_export(discard, &bytes), WEFT_INSIGHT ? 0 : -ENOTSUP);
    }
    CHECK_OK(pthread_join(other, NULL));
    stop_vcpus();
}

static size_t resident_pages(char *memory, size_t size)
{
    unsigned char pages[2048];
    CHECK(size <= sizeof pages * PAGE && mincore(memory, size, pages) == 0);
    size_t resident = 0;
    for (size_t i = 0; i < size / PAGE; i++) {
        resident += pages[i] & 1U;
    }
    return resident;
}

static __attribute__((no_sanitize("address"))) void *use_two_megabytes(void *sem)
{
    char hole[2 << 20];
    hole[0] = 1;
    __asm__ volatile("" : : "r"(hole) : "memory"); /* or the compiler keeps only that byte */
    take_forever(sem);
    return AS_POINTER(hole[0]);
}

TEST(table_commits_no_stack_page_for_a_mark)
{
    size_t size = 2048 * PAGE;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    weft_options_t options = {.stack = memory, .stack_size = size, .joinable = true};
    const weft_entry_t entries[] = {take_forever, use_two_megabytes, take_forever};
    for (size_t i = 0; i < 3; i++) {
        weft_fiber_t fiber;
        CHECK_OK(weft_spawn(&fiber, entries[i], &world.release, &options));
        weft_yield();
        size_t used = info_of(fiber).stack_used - (i == 1 ? 2 << 20 : 0);
        CHECK(used > 0 && used < 4 * PAGE);
        CHECK(i != 0 || resident_pages(memory + PAGE, size - PAGE) <= 4);
        CHECK_OK(weft_sem_give(&world.release));
        test_join(fiber);
    }
}

static void *read_a_byte(void *fd)
{
    char byte;
    return AS_POINTER(weft_read(*(weft_fd_t *)fd, &byte, 1, WEFT_FOREVER));
}

TEST(table_shows_descriptors_and_the_staff_of_a_scheduler)
{
    int ends[2];
    weft_fd_t fd;
    weft_scheduler_t *scheduler;
    CHECK(pipe(ends) == 0 && weft_fd_open(&fd, ends[0]) == 0);
    CHECK_OK(weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.vcpus = 1}));
    CHECK_OK(weft_scheduler_start(scheduler));
    weft_fiber_t fiber = spawn_named("reader", read_a_byte, &fd);
    struct capture out;
    while (weft_fiber_state(fiber) != WEFT_WAITING) {
        weft_yield(); /* a read may yield before it waits */
    }
    do {
        CHECK_OK(weft_sleep(100));
        out.length = 0;
        CHECK_OK(weft_waits_print(capture_write, &out));
    } while (strstr(out.text, "\"keeper\" waits for tasks\n") == NULL);
    char line[64];
    snprintf(line, sizeof line, "\"reader\" waits for descriptor %d\n", ends[0]);
    CHECK(strstr(out.text, line) != NULL);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_EQ(test_join(fiber), 1);
    weft_scheduler_destroy(scheduler);
}

static int count_blocked(void *counts, const weft_fiber_info_t *info)
{
    ((unsigned *)counts)[info->blocker.id_ != 0]++;
    return 0;
}

static void *lock_once(void *unused)
{
    weft_mutex_lock(&world.mutex);
    weft_mutex_unlock(&world.mutex);
    return unused;
}

TEST(table_bounds_its_search_for_blockers)
{
    if (TEST_SANITIZED) {
        test_skip("too slow");
    }
    weft_mutex_lock(&world.mutex);
    weft_fiber_t first;
    for (int i = 0; i < 3000; i++) {
        CHECK_OK(weft_spawn(i == 0 ? &first : NULL, lock_once, NULL, NULL));
    }
    weft_yield();
    unsigned counts[2] = {0, 0};
    CHECK_OK(weft_fibers_visit(count_blocked, counts));
    CHECK(counts[0] + counts[1] == 3001 && counts[0] > 1000 && counts[1] > 1000);
    CHECK(weft_fiber_equal(info_of(first).blocker, weft_self()));
    weft_mutex_unlock(&world.mutex);
}

static void *park(void *unused)
{
    announce();
    take_forever(&world.release);
    return unused;
}

static weft_hog_t last_hog;

static void catch_hog(void *reports, const weft_hog_t *hog)
{
    CHECK_EQ(weft_hog_thread_stop(), -EDEADLK);
    if (hog != NULL && hog->fiber.id_ != 0) {
        last_hog = *hog;
        __atomic_fetch_add((unsigned *)reports, 1, __ATOMIC_RELEASE);
    }
}

TEST(hog_thread_finds_a_fiber_that_blocks_its_thread)
{
    static unsigned reports;
    start_vcpus(park);
    CHECK_EQ(weft_hog_thread_stop(), -ESRCH);
    CHECK_EQ(weft_hog_thread_start(0, catch_hog, NULL), -EINVAL);
    CHECK_EQ(weft_hog_thread_start(1, NULL, NULL), -EINVAL);
    for (int round = 0; round < 2; round++) {
        reports = 0;
        CHECK_OK(weft_hog_thread_start(20000, catch_hog, &reports));
        CHECK_EQ(weft_hog_thread_start(20000, catch_hog, &reports), -EBUSY);
        while (__atomic_load_n(&reports, __ATOMIC_ACQUIRE) < 2) {
            usleep(1000);
        }
        CHECK_OK(weft_hog_thread_stop());
        CHECK(last_hog.vcpu != 0 || weft_fiber_equal(last_hog.fiber, weft_self()));
        CHECK(last_hog.us > 20000);
    }
    stop_vcpus();
}

TEST_PLAIN(hog_check_does_not_mistake_a_sleeping_vcpu)
{
    start_vcpus(park);
    /* Until both have had the time to fall asleep, a loaded machine may make real hogs of them. */
    for (int quiet = 0; quiet < 10; usleep(1000)) {
        quiet = weft_hog_check(0, NULL, NULL) == 0 ? quiet + 1 : 0;
    }
    stop_vcpus();
}

static void ignore_hog(void *context, const weft_hog_t *hog)
{
    (void)context;
    (void)hog;
}

TEST_PLAIN(table_and_hog_thread_start_afresh_after_a_fork)
{
    start_vcpus(park);
    CHECK_OK(weft_hog_thread_start(1, ignore_hog, NULL));
    pid_t child = fork();
    if (child == 0) {
        size_t bytes = 0;
        _exit(weft_waits_print(discard, &bytes) != 0 || bytes != 0 ||
              weft_hog_check(0, NULL, NULL) != 0 || weft_hog_thread_stop() != -ESRCH);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK_OK(weft_hog_thread_stop());
    stop_vcpus();
}

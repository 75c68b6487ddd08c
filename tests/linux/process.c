/* Weft in its process: fork, errno, and resources that really run out. */
#include "crew.h"
#include "sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define STACK_BYTES ((size_t)64 * 1024)
#define UNTOUCHED 4242
#define NOBODY 65534

/* Uses a second thread, a timer, a kick and a new stack. */
static void *exercise(void *unused)
{
    struct outpost outpost;
    outpost_open(&outpost);
    CHECK_OK(weft_sleep(300));
    CHECK_EQ(test_join(crew_spawn(outpost.vcpu, crew_return, AS_POINTER(7))), 7);
    outpost_close(&outpost);
    return unused;
}

static void *churn(void *unused)
{
    while (!weft_shutdown_requested()) {
        test_join(crew_spawn(crew_here(), crew_return, NULL));
        (void)weft_sleep(20);
    }
    return unused;
}

static void *open_and_close_vcpus(void *over)
{
    while (!LOAD(*(bool *)over)) {
        CHECK_OK(weft_run(crew_return, NULL, NULL));
    }
    return NULL;
}

static void start_afresh(void)
{
    CHECK_EQ(weft_fiber_state(weft_self()), -ESRCH);
    _exit(weft_run(exercise, NULL, NULL));
}

static void run_a_program(void)
{
    execl("/bin/sh", "sh", "-c", "exit 0", NULL);
}

static void check_child(void (*body)(void))
{
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        body();
        _exit(1);
    }
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

static void *fork_repeatedly(void *unused)
{
    RACE
    {
        check_child(run_a_program);
        /* Neither a sanitizer's locks nor qemu-user's list of threads survives such a fork. */
        if (!CREW_SHADOW_MEMORY && !sandbox_is_emulated()) {
            check_child(start_afresh);
        }
    }
    return unused;
}

TEST(process_fork_leaves_the_parent_alone_and_the_child_free)
{
    static bool over;
    struct outpost outpost;
    outpost_open(&outpost);
    weft_fiber_t busy = crew_spawn(outpost.vcpu, churn, NULL);
    pthread_t opener = crew_thread(open_and_close_vcpus, &over);
    fork_repeatedly(NULL);
    crew_join(crew_thread(fork_repeatedly, NULL));
    STORE(over, true);
    crew_join(opener);
    exercise(NULL);
    CHECK_OK(weft_shutdown(busy, true));
    test_join(busy);
    outpost_close(&outpost);
}

/* Both a failure and a success. errno is set each time, since the test's own calls may change it.
 */
#define CHECK_KEEPS_ERRNO(call, expected)                                                          \
    (errno = UNTOUCHED, CHECK_EQ(call, expected), CHECK_EQ(errno, UNTOUCHED))

static void ignore(int signal)
{
    (void)signal;
}

static void *call_everything(void *arg)
{
    const struct outpost *outpost = arg;
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_fiber_t fiber = crew_spawn(outpost->vcpu, crew_take, &sem);
    CHECK_KEEPS_ERRNO(weft_sleep(2000), 0);
    CHECK_KEEPS_ERRNO(weft_sem_take(&sem, weft_after(100)), -ETIMEDOUT);
    CHECK_KEEPS_ERRNO(weft_sem_give(&sem), 0);
    CHECK_KEEPS_ERRNO(weft_join(fiber, NULL), 0);
    CHECK_KEEPS_ERRNO(weft_interrupt(fiber, EINTR), -ESRCH);
    weft_options_t options = {.stack_size = SIZE_MAX / 2};
    CHECK_KEEPS_ERRNO(weft_spawn(NULL, crew_return, NULL, &options), -ENOMEM);

    /* Locked memory makes the first way of guarding it fail. */
    WEFT_STACK(locked, 4096);
    (void)mlock(locked, sizeof locked);
    options = (weft_options_t){.stack = locked, .stack_size = sizeof locked, .joinable = true};
    CHECK_KEEPS_ERRNO(weft_spawn(&fiber, crew_return, NULL, &options), 0);
    CHECK_KEEPS_ERRNO(weft_join(fiber, NULL), 0);
    return NULL;
}

static struct {
    pthread_t thread;
    bool over;
} hail;

static void *interrupt_system_calls(void *unused)
{
    while (!LOAD(hail.over)) {
        CHECK_OK(pthread_kill(hail.thread, SIGUSR1));
        usleep(100);
    }
    return unused;
}

TEST_PLAIN(process_no_call_sets_errno)
{
    struct outpost outpost;
    outpost_open(&outpost);
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL));
    hail.thread = pthread_self();
    pthread_t thread = crew_thread(interrupt_system_calls, NULL);
    CHECK_KEEPS_ERRNO(weft_run(call_everything, &outpost, NULL), 0);
    STORE(hail.over, true);
    crew_join(thread);
    outpost_close(&outpost);
}

/* Returns the limit that it replaces. The libcs disagree about the type of a resource. */
static rlim_t set_limit(int resource, rlim_t soft)
{
    struct rlimit limit;
    CHECK_OK(syscall(SYS_prlimit64, 0, resource, NULL, &limit));
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = soft;
    CHECK_OK(syscall(SYS_prlimit64, 0, resource, &limit, NULL));
    return before;
}

static int lowest_free_descriptor(void)
{
    int fd = open("/dev/null", O_RDONLY);
    CHECK(fd >= 0);
    CHECK_OK(close(fd));
    return fd;
}

TEST_PLAIN(process_descriptors_run_out)
{
    int lowest = lowest_free_descriptor();
    int result = -EMFILE;
    for (rlim_t spare = 0; result != 0; spare++) {
        CHECK_EQ(result, -EMFILE);
        CHECK_EQ(lowest_free_descriptor(), lowest);
        rlim_t before = set_limit(RLIMIT_NOFILE, (rlim_t)lowest + spare);
        errno = UNTOUCHED;
        result = weft_run(crew_return, NULL, NULL);
        CHECK(errno == UNTOUCHED && (result != 0 || spare != 0));
        set_limit(RLIMIT_NOFILE, before);
    }
    CHECK_OK(weft_run(exercise, NULL, NULL));
}

static void require_plain_memory(void)
{
    if (CREW_SHADOW_MEMORY || sandbox_is_emulated()) {
        test_skip("a sanitizer or an emulator does not survive this");
    }
}

TEST_PLAIN(process_threads_run_out)
{
    require_plain_memory();
    /* The limit does not bind root. The saved id allows the way back. */
    bool root = geteuid() == 0;
    if (root && setresuid(NOBODY, NOBODY, 0) != 0) {
        test_skip("root cannot give up its privileges here");
    }
    rlim_t before = set_limit(RLIMIT_NPROC, 0);
    CHECK_KEEPS_ERRNO(weft_run(crew_return, NULL, NULL), -EAGAIN);
    set_limit(RLIMIT_NPROC, before);
    CHECK(!root || setresuid(0, 0, 0) == 0);
    CHECK_OK(weft_run(exercise, NULL, NULL));
}

static int probe[2];

/* A system call reports a guard as EFAULT. */
static void *find_own_guard(void *release)
{
    char *page = __builtin_frame_address(0);
    const char *floor = page - STACK_BYTES - 4 * PAGE;
    char byte;
    for (; write(probe[1], page, 1) == 1; page -= PAGE) {
        CHECK(page > floor);
        CHECK_EQ(read(probe[0], &byte, 1), 1);
    }
    CHECK_EQ(errno, EFAULT);
    return crew_take(release);
}

/* Every stack that is given has a guard, and after the refusal a free stack serves again. */
static void spawn_until_refused(void)
{
    weft_sem_t release = WEFT_SEM_INIT(0);
    weft_group_t group = WEFT_GROUP_INIT;
    const weft_options_t options = {.stack_size = STACK_BYTES};
    int result;
    errno = UNTOUCHED;
    while ((result = weft_group_spawn(&group, NULL, find_own_guard, &release, &options)) == 0) {
        CHECK(weft_group_count(&group) < 10000);
    }
    CHECK(result == -ENOMEM && errno == UNTOUCHED && weft_group_count(&group) != 0);
    weft_group_shutdown(&group);
    CHECK_OK(weft_group_join(&group));
    CHECK_OK(weft_spawn(NULL, crew_return, NULL, &options));
}

/* Leaves the pool one free stack and part of a mapping. */
static void prepare_to_run_out(void)
{
    require_plain_memory();
    CHECK_OK(pipe(probe));
    CHECK_OK(weft_spawn(NULL, crew_return, NULL, &(weft_options_t){.stack_size = STACK_BYTES}));
    weft_yield();
}

TEST(process_memory_runs_out)
{
    prepare_to_run_out();
    rlim_t before = set_limit(RLIMIT_AS, 0);
    spawn_until_refused();
    set_limit(RLIMIT_AS, before);
    exercise(NULL);
}

TEST_PLAIN(process_memory_runs_out_before_the_first_vcpu)
{
    require_plain_memory();
    rlim_t before = set_limit(RLIMIT_AS, 0);
    CHECK_KEEPS_ERRNO(weft_run(crew_return, NULL, NULL), -ENOMEM);
    set_limit(RLIMIT_AS, before);
    CHECK_OK(weft_run(exercise, NULL, NULL));
}

TEST(process_mappings_run_out)
{
    prepare_to_run_out();
    WEFT_STACK(locked, 4096); /* its guard needs a mapping on any kernel */
    const weft_options_t options = {.stack = locked, .stack_size = sizeof locked};
    bool is_locked = mlock(locked, sizeof locked) == 0;

    const size_t size = 300000 * PAGE;
    char *area = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(area != MAP_FAILED);
    for (size_t at = PAGE; mprotect(area + at, PAGE, PROT_READ) == 0; at += 2 * PAGE) {
        if (at + 2 * PAGE >= size) {
            test_skip("vm.max_map_count is too high to reach quickly");
        }
    }
    /* mmap allows a mapping or two more than mprotect does. Shared ones never merge. */
    while (mmap(NULL, PAGE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
    }
    spawn_until_refused();
    CHECK(!is_locked || weft_spawn(NULL, crew_return, NULL, &options) == -ENOMEM);
    CHECK_OK(munmap(area, size));
    CHECK_OK(weft_spawn(NULL, crew_return, NULL, &options));
    exercise(NULL);
}

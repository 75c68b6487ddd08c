/* Weft as a guest in a process that cancels threads, starts programs and locks its memory. */
#include "crew.h"
#include "sandbox.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/hog_thread.h>
#include <weft/inspect.h>
#include <weft/linux.h>

#define PAGE ((size_t)4096)

static void (*calls)(void);
static bool calls_returned;

static void *make_calls_while_cancelled(void *unused)
{
    CHECK_OK(pthread_cancel(pthread_self()));
    calls();
    calls_returned = true;
    pthread_testcancel();
    return unused;
}

/* Any cancellation point in them would end the thread there. It must still end afterwards. */
static void check_cancellation_waits_for(void (*body)(void))
{
    if (CREW_SHADOW_MEMORY) {
        test_skip("a sanitizer loses track of a cancelled thread's frames");
    }
    calls = body;
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, make_calls_while_cancelled, NULL));
    CHECK(crew_join(thread) == AS_NUMBER(PTHREAD_CANCELED));
    CHECK(calls_returned);
}

static weft_sem_t sem;

static void give(void)
{
    CHECK_OK(weft_sem_give(&sem));
}

TEST(guest_cancellation_waits_for_a_wake)
{
    struct outpost outpost;
    outpost_open(&outpost);
    weft_fiber_t fiber = crew_spawn(outpost.vcpu, crew_take, &sem);
    crew_await_state(fiber, WEFT_WAITING);
    CHECK_OK(weft_sleep(20000));
    check_cancellation_waits_for(give);
    CHECK_OK(test_join(fiber));
    outpost_close(&outpost);
}

static void *doze(void *unused)
{
    CHECK_OK(weft_sleep(2000));
    return unused;
}

static void run_vcpus(void)
{
    CHECK_OK(weft_run(doze, NULL, NULL));
    for (int use_caller = 0; use_caller < 2; use_caller++) {
        weft_scheduler_t *scheduler;
        weft_scheduler_options_t options = {.vcpus = 2, .backlog = 1, .use_caller = use_caller};
        CHECK_OK(weft_scheduler_create(&scheduler, &options));
        CHECK_OK(weft_scheduler_start(scheduler));
        CHECK_OK(weft_scheduler_call(scheduler, doze, NULL, 1, NULL));
        for (int i = 0; i < 10; i++) {
            CHECK_OK(weft_scheduler_submit(scheduler, doze, NULL, 1));
        }
        CHECK_OK(weft_scheduler_drain(scheduler, weft_after(30000000)));
        weft_scheduler_destroy(scheduler);
    }
}

TEST_PLAIN(guest_cancellation_waits_for_a_run_and_a_scheduler)
{
    check_cancellation_waits_for(run_vcpus);
}

static void use_descriptors_and_signals(void)
{
    int pair[2];
    int pipe_ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(pipe_ends) == 0);
    const int *numbers[] = {pair, pipe_ends};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        weft_fd_t in;
        weft_fd_t out;
        char byte;
        CHECK(weft_fd_open(&in, numbers[i][0]) == 0 && weft_fd_open(&out, numbers[i][1]) == 0);
        CHECK_EQ(weft_write(out, "x", 1, WEFT_NO_WAIT), 1);
        CHECK_EQ(weft_fd_wait(in, WEFT_READABLE, WEFT_NO_WAIT), WEFT_READABLE);
        CHECK_EQ(weft_read(in, &byte, 1, WEFT_NO_WAIT), 1);
        CHECK_OK(weft_close(in));
        CHECK_EQ(weft_write(out, "x", 1, WEFT_NO_WAIT), -EPIPE);
        CHECK_OK(weft_close(out));
    }
    CHECK_OK(weft_signal_catch(SIGUSR1));
    CHECK_OK(raise(SIGUSR1));
    CHECK_OK(weft_signal_wait(SIGUSR1, WEFT_NO_WAIT));
    CHECK_OK(weft_signal_release(SIGUSR1));
}

TEST_PLAIN(guest_cancellation_waits_for_descriptors_and_signals)
{
    check_cancellation_waits_for(use_descriptors_and_signals);
}

static int write_as_libc_would(void *unused, const char *text, size_t size)
{
    (void)unused;
    CHECK(text != NULL && size != 0);
    pthread_testcancel();
    return 0;
}

static void ignore_hog(void *context, const weft_hog_t *hog)
{
    (void)context;
    (void)hog;
}

static void inspect(void)
{
    CHECK_OK(weft_fibers_print(write_as_libc_would, NULL));
    CHECK_OK(weft_waits_print(write_as_libc_would, NULL));
    CHECK_OK(weft_hog_thread_start(UINT32_MAX, ignore_hog, NULL));
    CHECK_OK(weft_hog_thread_stop());
}

TEST(guest_cancellation_waits_for_a_walk_of_the_fibers)
{
    weft_fiber_t fiber = test_spawn(crew_take, &sem, 0);
    test_settle();
    check_cancellation_waits_for(inspect);
    give();
    test_join(fiber);
}

/* Returns how a shell ends that sends itself SIGTERM. */
static void *run_a_shell(void *unused)
{
    (void)unused;
    pid_t child;
    int status = -1;
    char *arguments[] = {"sh", "-c", "kill -TERM $$", NULL};
    CHECK_OK(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ));
    CHECK_EQ(waitpid(child, &status, 0), child);
    return AS_POINTER(status);
}

static void *blocks_sigterm(void *unused)
{
    (void)unused;
    sigset_t blocked;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &blocked));
    return AS_POINTER(sigismember(&blocked, SIGTERM));
}

static intptr_t offloaded(weft_entry_t call)
{
    void *result = NULL;
    CHECK_OK(weft_offload(call, NULL, &result, WEFT_FOREVER));
    return AS_NUMBER(result);
}

TEST(guest_offloaded_call_and_its_children_have_the_callers_signal_mask)
{
    CHECK(!offloaded(blocks_sigterm));
    CHECK_EQ(offloaded(run_a_shell), SIGTERM);
    sigset_t term;
    CHECK(sigemptyset(&term) == 0 && sigaddset(&term, SIGTERM) == 0);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &term, NULL));
    CHECK(offloaded(blocks_sigterm));
    /* An idle thread of the pool would die of this. */
    CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &term, NULL));
    CHECK(!offloaded(blocks_sigterm));
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &term, NULL));
    CHECK_OK(kill(getpid(), SIGTERM));
    CHECK_OK(weft_sleep(5000));
    CHECK_EQ(sigtimedwait(&term, NULL, &(struct timespec){0, 0}), SIGTERM);
}

static void note_mask(void *answer, const weft_hog_t *hog)
{
    (void)hog;
    STORE(*(intptr_t *)answer, AS_NUMBER(blocks_sigterm(NULL)));
}

TEST_PLAIN(guest_hog_hook_has_its_starters_signal_mask)
{
    intptr_t blocks = -1;
    CHECK_OK(weft_hog_thread_start(UINT32_MAX, note_mask, &blocks));
    CHECK_OK(weft_hog_thread_stop()); /* there is always a first check */
    CHECK_EQ(blocks, 0);
}

TEST(guest_mlockall_locks_the_data_behind_a_stack)
{
    static struct {
        char stack[WEFT_STACK_SIZE(1024)];
        char data[64 * PAGE];
    } __attribute__((aligned(PAGE))) memory;
    if (CREW_SHADOW_MEMORY || sandbox_is_emulated()) {
        test_skip("a sanitizer or an emulator has too much memory to lock");
    }
    weft_options_t options = {.stack = memory.stack, .stack_size = sizeof memory.stack};
    CHECK_OK(weft_spawn(NULL, crew_return, NULL, &options));
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
        test_skip("no right to lock that much");
    }
    unsigned char resident[sizeof memory.data / PAGE];
    CHECK_OK(mincore(memory.data, sizeof memory.data, resident));
    for (size_t i = 0; i < sizeof resident; i++) {
        CHECK((resident[i] & 1U) != 0);
    }
    CHECK_OK(weft_spawn(NULL, crew_return, NULL, &(weft_options_t){.stack_size = 1024}));
}

static struct sigaction covered;
static int visits;
static char *trap;

static void open_the_trap(int signal)
{
    (void)signal;
    CHECK_OK(mprotect(trap, PAGE, PROT_READ | PROT_WRITE));
}

static void pass_to_the_covered(int signal, siginfo_t *info, void *context)
{
    visits++;
    covered.sa_sigaction(signal, info, context);
}

static void *cover_the_handler(void *unused)
{
    struct sigaction action = {.sa_sigaction = pass_to_the_covered, .sa_flags = SA_SIGINFO};
    CHECK_OK(sigaction(SIGSEGV, &action, &covered));
    return unused;
}

static void *step_in_the_trap(void *unused)
{
    *(volatile char *)trap = 1;
    return unused;
}

/* As a second copy of Weft or a crash reporter does, which outlasts the first run. */
TEST_PLAIN(guest_fault_passes_once_through_a_handler_that_covers_wefts)
{
    trap = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK_OK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = open_the_trap}, NULL));
    CHECK_OK(weft_run(cover_the_handler, NULL, NULL));
    CHECK_OK(weft_run(step_in_the_trap, NULL, NULL));
    CHECK_EQ(visits, 1);
}

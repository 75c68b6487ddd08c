/* An overflow names its fiber. Any other SIGSEGV is the program's own business. */
#include "support.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096U

__attribute__((noinline)) static void descend(void (*at_each_level)(void))
{
    char local[200];
    char *pointer = local;
    HIDE(pointer);
    at_each_level();
    if (pointer != NULL) {
        descend(at_each_level);
    }
    HIDE(pointer);
}

static void do_nothing(void)
{
}

static void *recurse(void *unused)
{
    descend(do_nothing);
    return unused;
}

static void *return_at_once(void *unused)
{
    return unused;
}

/* On a stack that has been used before. */
static void expect_overflow(weft_entry_t entry, enum stack_kind kind)
{
    host_call(return_at_once, NULL, host_stack(kind));
    test_expect_panic("subject", "stack overflow");
    host_call(entry, NULL, host_stack(kind));
}

TEST(host_overflow_of_a_built_in_stack)
{
    expect_overflow(recurse, BUILT_IN);
}

TEST(host_overflow_of_a_large_built_in_stack)
{
    expect_overflow(recurse, BUILT_IN_LARGE);
}

TEST(host_overflow_of_a_stack_from_a_static_pool)
{
    expect_overflow(recurse, STATIC_POOL);
}

TEST(host_overflow_of_a_static_stack)
{
    expect_overflow(recurse, STATIC_STACK);
}

TEST(host_overflow_of_an_odd_stack_on_the_heap)
{
    expect_overflow(recurse, ODD_HEAP_STACK);
}

TEST_PLAIN(host_overflow_of_a_stack_whose_pages_have_gone_back)
{
    weft_options_t options = {.name = "subject"};
    CHECK_OK(weft_run(return_at_once, NULL, &options));
    test_expect_panic("subject", "stack overflow");
    weft_run(recurse, NULL, &options);
}

/* Locked memory takes no guard markers, so this is the guard that older kernels have. */
TEST(host_overflow_of_a_locked_stack)
{
    weft_options_t options = host_stack(STATIC_STACK);
    if (mlock(options.stack, 2 * PAGE) != 0) {
        test_skip("cannot lock memory");
    }
    expect_overflow(recurse, STATIC_STACK);
}

/* Its one write lands in the neighbouring stack of the pool, far past the guard. */
static void *leap(void *unused)
{
    char frame[WEFT_STACK_SIZE(1024) + 8 * PAGE];
    char *bottom = frame;
    HIDE(bottom);
    *(volatile char *)bottom = 1;
    return unused;
}

static void *leap_by_a_variable_length(void *unused)
{
    size_t size = WEFT_STACK_SIZE(1024) + 8 * PAGE;
    HIDE(size);
    char *bottom = __builtin_alloca(size);
    HIDE(bottom);
    *(volatile char *)bottom = 1;
    return unused;
}

static void expect_overflow_above_a_neighbour(weft_entry_t entry)
{
    weft_options_t options = host_stack(STATIC_POOL);
    CHECK_OK(weft_spawn(NULL, return_at_once, NULL, &options));
    expect_overflow(entry, STATIC_POOL);
}

TEST(host_overflow_by_a_frame_larger_than_the_guard)
{
    expect_overflow_above_a_neighbour(leap);
}

TEST(host_overflow_by_an_alloca_larger_than_the_guard)
{
    expect_overflow_above_a_neighbour(leap_by_a_variable_length);
}

static void yield(void)
{
    weft_yield();
}

static void *recurse_and_yield(void *unused)
{
    descend(yield);
    return unused;
}

/* The deepest point of each level is inside the switch. */
TEST(host_overflow_in_a_switch_names_the_fiber_that_leaves)
{
    weft_options_t options = host_stack(STATIC_STACK);
    CHECK_OK(weft_spawn(NULL, recurse_and_yield, NULL, &options));
    test_expect_panic("subject", "stack overflow");
    for (int turn = 0; turn < 100000; turn++) {
        weft_yield();
    }
}

static void give_and_take(void)
{
    static weft_sem_t sem;
    CHECK_OK(weft_sem_give(&sem));
    CHECK_OK(weft_sem_try_take(&sem));
}

static void *recurse_and_lock(void *unused)
{
    descend(give_and_take);
    return unused;
}

/* Under ThreadSanitizer, the deepest point is inside its runtime. */
TEST(host_overflow_under_a_lock)
{
    expect_overflow(recurse_and_lock, STATIC_STACK);
}

static void ignore_signal(int signal)
{
    (void)signal;
}

static void send_signal(void)
{
    kill(getpid(), SIGUSR1);
}

static void *recurse_among_signals(void *unused)
{
    descend(send_signal);
    return unused;
}

static void need_faults_in_handlers(void)
{
    if (TEST_SANITIZED) {
        test_skip("a sanitizer may block SIGSEGV in handlers");
    }
}

TEST(host_overflow_by_the_frame_of_a_signal)
{
    need_faults_in_handlers();
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL));
    expect_overflow(recurse_among_signals, STATIC_STACK);
}

static char *trap;
static volatile sig_atomic_t faults;

static void set_trap(void)
{
    trap = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(trap != MAP_FAILED);
}

static void open_trap(int signal, siginfo_t *info, void *context)
{
    (void)context;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    CHECK(signal == SIGSEGV && (info->si_code <= 0 || info->si_addr == trap));
    CHECK(sigismember(&blocked, SIGUSR2) == 1);
    CHECK_OK(mprotect(trap, PAGE, PROT_READ | PROT_WRITE));
    faults++;
}

static void handle_faults(void)
{
    struct sigaction action = {.sa_sigaction = open_trap, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR2);
    CHECK_OK(sigaction(SIGSEGV, &action, NULL));
}

static void *step_in_trap(void *unused)
{
    *(volatile char *)trap = 1;
    return unused;
}

static void *send_segv(void *unused)
{
    CHECK_OK(raise(SIGSEGV));
    return unused;
}

TEST_PLAIN(host_other_faults_reach_the_handler_of_the_program)
{
    set_trap();
    handle_faults();
    CHECK_OK(weft_run(step_in_trap, NULL, NULL));
    CHECK_EQ(faults, 1);
    CHECK_OK(weft_run(send_segv, NULL, NULL));
    CHECK_EQ(faults, 2);
    struct sigaction after;
    CHECK_OK(sigaction(SIGSEGV, NULL, &after));
    CHECK(after.sa_sigaction == open_trap);
}

TEST_PLAIN(host_overflow_does_not_reach_the_handler_of_the_program)
{
    handle_faults();
    test_expect_panic("unnamed", "stack overflow");
    weft_run(recurse, NULL, NULL);
}

static void step_in_trap_from_a_signal(int signal)
{
    (void)signal;
    step_in_trap(NULL);
}

static void *raise_signal(void *unused)
{
    CHECK_OK(raise(SIGUSR1));
    return unused;
}

/* The fault lies between the stack pointer and the fiber's stack, as that of a huge frame would. */
TEST_PLAIN(host_a_fault_on_the_signal_stack_is_no_overflow)
{
    need_faults_in_handlers();
    size_t size = WEFT_STACK_SIZE(1024);
    char *memory = mmap(NULL, 4 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    trap = memory + 2 * size;
    CHECK_OK(mprotect(trap, PAGE, PROT_NONE));
    CHECK_OK(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = size}, NULL));
    struct sigaction action = {.sa_handler = step_in_trap_from_a_signal, .sa_flags = SA_ONSTACK};
    CHECK_OK(sigaction(SIGUSR1, &action, NULL));
    handle_faults();
    weft_options_t options = {.stack = memory + 3 * size, .stack_size = size};
    CHECK_OK(weft_run(raise_signal, NULL, &options));
    CHECK_EQ(faults, 1);
}

static void expect_death_by_segv(weft_entry_t entry)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        weft_run(entry, NULL, NULL);
        _exit(0);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

TEST_PLAIN(host_other_faults_end_a_program_that_has_no_handler)
{
    set_trap();
    expect_death_by_segv(step_in_trap);
    expect_death_by_segv(send_segv);
}

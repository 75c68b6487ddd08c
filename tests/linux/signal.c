/* Waiting for POSIX signals. */
#include "server_support.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void *wait_for_usr1(void *unused)
{
    (void)unused;
    return AS_POINTER(weft_signal_wait(SIGUSR1, PATIENCE));
}

TEST(signal_ends_one_wait)
{
    weft_scheduler_t *bystanders = started_scheduler(2); /* threads that do not block it */
    weft_fiber_t first = start_fiber(wait_for_usr1, NULL);
    weft_fiber_t second = start_fiber(wait_for_usr1, NULL);
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_OK(test_join(first));
    CHECK_OK(weft_interrupt(second, EINTR));
    CHECK_EQ(test_join(second), -EINTR);
    CHECK_EQ(weft_signal_wait(SIGUSR1, weft_after(200)), -ETIMEDOUT);
    finish_scheduler(bystanders);
}

static volatile sig_atomic_t handled;

static void handle(int number)
{
    handled = number;
}

TEST_PLAIN(signal_is_kept_until_taken_or_released)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL));
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &set, NULL));
    CHECK_OK(weft_signal_catch(SIGUSR1));
    CHECK_OK(weft_signal_catch(SIGUSR1));
    for (int i = 0; i < 3; i++) {
        CHECK_OK(raise(SIGUSR1));
    }
    CHECK_EQ(weft_signal_wait(SIGUSR1, WEFT_FOREVER), -EPERM);
    CHECK_OK(weft_signal_wait(SIGUSR1, WEFT_NO_WAIT));
    CHECK_OK(weft_signal_wait(SIGUSR1, WEFT_NO_WAIT));
    CHECK_OK(weft_signal_release(SIGUSR1));
    CHECK_EQ(handled, 0);
    CHECK_OK(raise(SIGUSR1));
    CHECK_EQ(handled, SIGUSR1);
    CHECK_EQ(weft_signal_wait(SIGUSR1, WEFT_NO_WAIT), -ETIMEDOUT);
}

TEST_PLAIN(signal_that_cannot_be_waited_for)
{
    const int numbers[] = {-1, 0, SIGKILL, SIGSTOP, SIGSEGV, SIGRTMIN - 1, SIGRTMAX + 1};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        weft_case_t bad = weft_case_signal(numbers[i]);
        CHECK_EQ(weft_signal_catch(numbers[i]), -EINVAL);
        CHECK_EQ(weft_select(&bad, 1, WEFT_NO_WAIT), -EINVAL);
    }
}

static void *raise_usr2(void *unused)
{
    CHECK_OK(raise(SIGUSR2));
    return unused;
}

TEST(signal_is_a_case_of_select)
{
    weft_case_t cases[] = {weft_case_signal(SIGUSR1), weft_case_signal(SIGUSR2)};
    CHECK_OK(weft_spawn(NULL, raise_usr2, NULL, NULL));
    CHECK_EQ(weft_select(cases, 2, PATIENCE), 1);
    CHECK_EQ(weft_select(cases, 2, weft_after(200)), -ETIMEDOUT);
}

TEST_PLAIN(signal_to_a_child_is_not_the_parents)
{
    CHECK_OK(weft_signal_catch(SIGUSR1));
    pid_t child = fork();
    if (child == 0) {
        (void)raise(SIGUSR1);
        _exit(0);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    CHECK_EQ(weft_signal_wait(SIGUSR1, WEFT_NO_WAIT), -ETIMEDOUT);
}

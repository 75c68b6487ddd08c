/* Runs each test in a process of its own, with a time limit. */
#include "runner.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECONDS_PER_TEST 60
#define SKIPPED_STATUS 77
#define FAILED_STATUS 99

/* The first report ends the test, at once. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "halt_on_error=1:atexit_sleep_ms=0";
}

void runner_write(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0) {
        _exit(FAILED_STATUS);
    }
}

void runner_end_test(enum verdict verdict)
{
    int status = verdict == PASSED ? 0 : verdict == SKIPPED ? SKIPPED_STATUS : FAILED_STATUS;
    if (TEST_SANITIZED) {
        /* ThreadSanitizer's _exit objects to what a panic leaves. */
        syscall(SYS_exit_group, status);
    }
    _exit(status);
}

static volatile sig_atomic_t child;
static volatile sig_atomic_t out_of_time;

/* From outside, since a test that hangs may be taking no signals. */
static void end_child(int signal)
{
    (void)signal;
    out_of_time = true;
    kill(child, SIGKILL);
}

static void renew_time_limit(int signal)
{
    (void)signal;
    alarm(SECONDS_PER_TEST);
}

void test_renew_time_limit(void)
{
    kill(getppid(), SIGUSR1);
}

static enum verdict run_in_child(const struct test *test)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = renew_time_limit}, NULL);
    child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        runner_run(test);
    }
    if (child < 0) {
        perror("fork");
        return FAILED;
    }
    out_of_time = false;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_child}, NULL);
    alarm(SECONDS_PER_TEST);
    int status = 0;
    pid_t ended;
    while ((ended = waitpid(child, &status, 0)) < 0 && errno == EINTR) {
    }
    alarm(0);
    if (ended != child) {
        perror("waitpid");
        return FAILED;
    }
    if (WIFSIGNALED(status)) {
        dprintf(STDOUT_FILENO, "FAIL %s: %s\n", test->name,
                out_of_time ? "out of time" : strsignal(WTERMSIG(status)));
        return FAILED;
    }
    int code = WEXITSTATUS(status);
    if (code != 0 && code != SKIPPED_STATUS && code != FAILED_STATUS) {
        dprintf(STDOUT_FILENO, "FAIL %s: exit status %d\n", test->name, code);
    }
    return code == 0 ? PASSED : code == SKIPPED_STATUS ? SKIPPED : FAILED;
}

int main(int argc, char **argv)
{
    const char *pattern = argc > 1 ? argv[1] : "";
    unsigned counts[VERDICTS] = {0};
    const struct test *test;
    for (size_t index = 0; (test = runner_find(&index, pattern)) != NULL; index++) {
        counts[run_in_child(test)]++;
    }
    return runner_summarise(counts);
}

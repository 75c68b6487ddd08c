/* Runs each test in a process of its own, with a time limit. */
#include "runner.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECONDS_PER_TEST 60
#define SKIPPED_STATUS 77
#define FAILED_STATUS 99

/* Otherwise ThreadSanitizer sleeps for a second whenever a test ends with a thread alive. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0";
}

void runner_write(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0) {
        _exit(FAILED_STATUS);
    }
}

void runner_end_test(enum verdict verdict)
{
    _exit(verdict == PASSED ? 0 : verdict == SKIPPED ? SKIPPED_STATUS : FAILED_STATUS);
}

static enum verdict run_in_child(const struct test *test)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_PER_TEST);
        runner_run(test);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        perror("fork");
        return FAILED;
    }
    if (WIFSIGNALED(status)) {
        dprintf(STDOUT_FILENO, "FAIL %s: %s\n", test->name,
                WTERMSIG(status) == SIGALRM ? "out of time" : sigdescr_np(WTERMSIG(status)));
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

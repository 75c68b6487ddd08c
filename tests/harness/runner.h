/* Between the harness and the code that isolates tests on a host or a board. */
#ifndef RUNNER_H
#define RUNNER_H

#include "harness.h"

enum verdict { PASSED, FAILED, SKIPPED, VERDICTS };

/* The platform supplies these. Neither needs much stack. */
void runner_write(const char *text);
_Noreturn void runner_end_test(enum verdict verdict);

/* The first test from `*index` on that `pattern` selects, or NULL. A pattern is empty, a name, or a
 * prefix and a star. With a plus in front, each test begins on a vCPU that preempts. */
const struct test *runner_find(size_t *index, const char *pattern);

_Noreturn void runner_run(const struct test *test);

/* Prints the last line, and returns the exit status. */
int runner_summarise(const unsigned counts[VERDICTS]);

#endif

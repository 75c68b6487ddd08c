#include "runner.h"

#include <string.h>

extern const struct test *const __start_test_list[];
extern const struct test *const __stop_test_list[];

WEFT_STACK(main_stack, 1536);
WEFT_STACK_POOL(stacks, TEST_FIBERS, TEST_STACK_BYTES);
weft_stack_pool_t *const test_pool = &stacks;

static const struct test *running;
static bool body_returned;
static bool preempting;
static char marks[64];
static size_t mark_count;
static const char *expected_fiber;
static const char *expected_cause;

static void write_number(int64_t number)
{
    char digits[21];
    char *first = &digits[sizeof digits - 1];
    *first = '\0';
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest != 0);
    runner_write(number < 0 ? "-" : "");
    runner_write(first);
}

static void begin_failure(const char *file, int line)
{
    runner_write("FAIL ");
    runner_write(running->name);
    runner_write(": ");
    if (file != NULL) {
        runner_write(file);
        runner_write(":");
        write_number(line);
        runner_write(": ");
    }
}

static _Noreturn void end_failure(const char *text)
{
    runner_write(text);
    runner_write("\n");
    runner_end_test(FAILED);
}

void test_fail(const char *file, int line, const char *what)
{
    begin_failure(file, line);
    end_failure(what);
}

void test_check_equal(const char *file, int line, int64_t actual, int64_t expected)
{
    if (actual != expected) {
        begin_failure(file, line);
        runner_write("got ");
        write_number(actual);
        runner_write(", expected ");
        write_number(expected);
        end_failure("");
    }
}

void test_mark(char mark)
{
    CHECK(mark_count < sizeof marks - 1);
    marks[mark_count++] = mark;
}

void test_check_order(const char *file, int line, const char *expected)
{
    marks[mark_count] = '\0';
    mark_count = 0;
    if (strcmp(marks, expected) != 0) {
        begin_failure(file, line);
        runner_write("order was ");
        runner_write(marks);
        runner_write(", expected ");
        end_failure(expected);
    }
}

void test_skip(const char *reason)
{
    runner_write("skip ");
    runner_write(running->name);
    runner_write(": ");
    runner_write(reason);
    runner_write("\n");
    runner_end_test(SKIPPED);
}

bool test_is_preempting(void)
{
    return preempting;
}

void test_expect_panic(const char *fiber, const char *cause)
{
    expected_fiber = fiber;
    expected_cause = cause;
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* the next access may be the one that faults */
}

static void on_panic(const char *fiber, const char *cause)
{
    bool same_fiber = fiber != NULL && expected_fiber != NULL ? strcmp(fiber, expected_fiber) == 0
                                                              : fiber == expected_fiber;
    if (expected_cause != NULL && same_fiber && strstr(cause, expected_cause) != NULL) {
        runner_end_test(PASSED);
    }
    begin_failure(NULL, 0);
    runner_write("panic in ");
    runner_write(fiber != NULL ? fiber : "no fiber");
    runner_write(": ");
    end_failure(cause);
}

weft_fiber_t test_spawn(weft_entry_t entry, void *arg, int priority)
{
    weft_options_t options = {
        .name = "helper", .pool = &stacks, .priority = (int8_t)priority, .joinable = true};
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, entry, arg, &options));
    return fiber;
}

intptr_t test_join(weft_fiber_t fiber)
{
    void *result = NULL;
    CHECK_OK(weft_join(fiber, &result));
    return AS_NUMBER(result);
}

void *return_argument(void *arg)
{
    return arg;
}

void test_settle(void)
{
    int priority = 0;
    CHECK_OK(weft_get_priority(weft_self(), &priority));
    CHECK_OK(weft_set_priority(weft_self(), WEFT_PRIORITY_MIN));
    for (int round = 0; round < 2 * TEST_FIBERS; round++) {
        weft_yield();
    }
    CHECK_OK(weft_set_priority(weft_self(), priority));
}

void test_spin(uint64_t us)
{
    uint64_t start = weft_now();
    while (weft_now() - start < us) {
    }
}

uint32_t test_random(uint32_t *state, uint32_t bound)
{
    *state += 0x9e3779b9U;
    uint32_t mixed = (*state ^ *state >> 16U) * 0x85ebca6bU;
    mixed = (mixed ^ mixed >> 13U) * 0xc2b2ae35U;
    return (mixed ^ mixed >> 16U) % bound;
}

static void *run_body(void *unused)
{
    (void)unused;
    running->body();
    body_returned = true;
    return NULL;
}

void runner_run(const struct test *test)
{
    running = test;
    weft_set_panic_hook(on_panic);
    if (preempting) {
        CHECK_OK(weft_use_band_(WEFT_PRIORITY_URGENT(0)));
    }
    if (test->in_fiber) {
        weft_options_t options = {
            .name = "main", .stack = main_stack, .stack_size = sizeof main_stack};
        CHECK_OK(weft_run(run_body, NULL, &options));
    } else {
        run_body(NULL);
    }
    if (expected_cause != NULL || !body_returned) {
        test_fail(NULL, 0, body_returned ? "no panic" : "the body did not return");
    }
    runner_end_test(PASSED);
}

const struct test *runner_find(size_t *index, const char *pattern)
{
    preempting = pattern[0] == '+';
    pattern += preempting;
    size_t length = strlen(pattern);
    size_t compared = length == 0 ? 0 : pattern[length - 1] == '*' ? length - 1 : length + 1;
    for (; __start_test_list + *index < __stop_test_list; ++*index) {
        if (strncmp(__start_test_list[*index]->name, pattern, compared) == 0) {
            return __start_test_list[*index];
        }
    }
    return NULL;
}

int runner_summarise(const unsigned counts[VERDICTS])
{
    bool none = counts[PASSED] + counts[FAILED] + counts[SKIPPED] == 0;
    runner_write(none ? "no test has that name\n" : "");
    write_number(counts[PASSED]);
    runner_write(" passed, ");
    write_number(counts[FAILED]);
    runner_write(" failed\n");
    return none || counts[FAILED] != 0;
}

/* The test harness. Each test starts from a fresh process, or on a board from a reset, so it may
 * leave anything behind, and the first failed check ends it. */
#ifndef HARNESS_H
#define HARNESS_H

#include <board.h>
#include <weft.h>

struct test {
    const char *name;
    void (*body)(void);
    bool in_fiber;
};

#define DEFINE_TEST(name, in_fiber)                                                                \
    static void test_##name(void);                                                                 \
    static const struct test entry_##name = {#name, test_##name, in_fiber};                        \
    __attribute__((used, section("test_list"))) static const struct test *const link_##name =      \
        &entry_##name;                                                                             \
    static void test_##name(void)

/* The body is the first fiber, named "main". It passes once weft_run has returned 0. */
#define TEST(name) DEFINE_TEST(name, true)

/* The body runs outside weft_run. */
#define TEST_PLAIN(name) DEFINE_TEST(name, false)

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition))
#define CHECK_EQ(actual, expected)                                                                 \
    test_check_equal(__FILE__, __LINE__, (int64_t)(actual), (int64_t)(expected))
#ifdef __clang_analyzer__ /* which must see that a failure does not return */
#define CHECK_OK(call) ((call) == 0 ? (void)0 : test_fail(__FILE__, __LINE__, "failed"))
#else
#define CHECK_OK(call) CHECK_EQ(call, 0)
#endif

/* Compares the marks made since the last such check. */
#define CHECK_ORDER(expected) test_check_order(__FILE__, __LINE__, expected)
void test_mark(char mark);

/* From here the test passes only by a panic in this fiber (NULL: in none) whose cause has `cause`
 * in it. */
void test_expect_panic(const char *fiber, const char *cause);

/* Ends the test as not applicable to this build. */
_Noreturn void test_skip(const char *reason);

/* Whether the vCPU preempts from the start of the test. */
bool test_is_preempting(void);

/* On a host: starts the test's time limit afresh. */
void test_renew_time_limit(void);

/* Stacks for tests, few and small enough for the smallest board. */
#define TEST_FIBERS 8
#define TEST_STACK_BYTES 384
extern weft_stack_pool_t *const test_pool;

/* Spawns a joinable fiber on one of them. */
weft_fiber_t test_spawn(weft_entry_t entry, void *arg, int priority);

/* Joins it and returns its result. */
intptr_t test_join(weft_fiber_t fiber);

/* An entry that ends at once. */
void *return_argument(void *arg);

/* Lets every ready fiber of any priority run until it blocks. */
void test_settle(void);

/* Keeps the vCPU for `us`. */
void test_spin(uint64_t us);

/* The next of a seeded sequence, below `bound`. */
uint32_t test_random(uint32_t *state, uint32_t bound);

/* A number as a fiber's argument or result. */
#define AS_POINTER(number) ((void *)(intptr_t)(number))
#define AS_NUMBER(pointer) ((intptr_t)(pointer))

_Noreturn void test_fail(const char *file, int line, const char *what);
void test_check_equal(const char *file, int line, int64_t actual, int64_t expected);
void test_check_order(const char *file, int line, const char *expected);

#endif

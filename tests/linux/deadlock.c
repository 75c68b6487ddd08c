/* Cycles of mutexes. */
#include "server_support.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define RING 3

static weft_mutex_t mutexes[RING];
static const char *const names[RING] = {"a", "b", "c\n"};
static int holders;
static int captured;

static void capture_stderr(void)
{
    int numbers[2];
    CHECK_OK(pipe2(numbers, O_NONBLOCK));
    CHECK_EQ(dup2(numbers[1], STDERR_FILENO), STDERR_FILENO);
    captured = numbers[0];
}

static const char *report(void)
{
    static char text[512];
    static size_t length;
    ssize_t count = read(captured, text + length, sizeof text - 1 - length);
    length += count > 0 ? (size_t)count : 0;
    return text;
}

static void hold_own(intptr_t index)
{
    weft_mutex_lock(&mutexes[index]);
    ADD(holders, 1);
    WAIT_UNTIL(LOAD(holders) >= RING);
}

static void *lock_next(void *index)
{
    hold_own(AS_NUMBER(index));
    weft_mutex_lock(&mutexes[(AS_NUMBER(index) + 1) % RING]);
    weft_mutex_unlock(&mutexes[(AS_NUMBER(index) + 1) % RING]);
    weft_mutex_unlock(&mutexes[AS_NUMBER(index)]);
    return NULL;
}

/* The caller is the first of the ring, and the others are each on a vCPU of their own. */
static weft_scheduler_t *form_ring(const char *const *named)
{
    weft_scheduler_t *scheduler = started_scheduler(RING - 1);
    for (int i = 1; i < RING; i++) {
        CHECK_OK(weft_scheduler_submit_with(scheduler, lock_next, AS_POINTER(i), i - 1,
                                            &(weft_options_t){.name = named[i]}, PATIENCE));
    }
    return scheduler;
}

TEST(deadlock_across_vcpus_is_a_panic)
{
    test_expect_panic("main", "cycle of mutexes");
    form_ring((const char *const[]){NULL, "main", "main"});
    lock_next(AS_POINTER(0));
}

TEST(deadlock_on_one_vcpu_is_a_panic)
{
    test_expect_panic("main", "cycle of mutexes");
    for (int i = 1; i < RING; i++) {
        CHECK_OK(weft_spawn(NULL, lock_next, AS_POINTER(i), &(weft_options_t){.name = "main"}));
    }
    lock_next(AS_POINTER(0));
}

static void *try_next(void *deadline)
{
    hold_own(0);
    int result =
        weft_mutex_lock_until(&mutexes[1], deadline != NULL ? weft_after(50000) : WEFT_FOREVER);
    weft_mutex_unlock(&mutexes[0]);
    return AS_POINTER(result);
}

TEST(deadlock_that_an_interrupt_can_end_is_only_reported)
{
    capture_stderr();
    weft_scheduler_t *scheduler = form_ring(names);
    weft_fiber_t first;
    CHECK_OK(weft_spawn(&first, try_next, NULL, &(weft_options_t){.name = "a", .joinable = true}));
    WAIT_UNTIL(strstr(report(), "\"a\" waits for mutex held by \"b\"\n") != NULL &&
               strstr(report(), "\"b\" waits for mutex held by \"c\\x0a\"\n") != NULL &&
               strstr(report(), "\"c\\x0a\" waits for mutex held by \"a\"\n") != NULL);
    CHECK(strstr(report(), "weft: deadlock: ") == report());
    CHECK_OK(weft_interrupt(first, EINTR));
    CHECK_EQ(test_join(first), -EINTR);
    finish_scheduler(scheduler);
}

TEST(deadlock_is_not_reported_for_a_wait_with_a_deadline)
{
    capture_stderr();
    weft_scheduler_t *scheduler = form_ring(names);
    CHECK_EQ(AS_NUMBER(try_next(&holders)), -ETIMEDOUT);
    finish_scheduler(scheduler);
    CHECK_EQ(*report(), '\0');
}

/* Hand over hand, so each fiber often waits for one that has itself just been waiting. */
static void *walk_the_chain(void *unused)
{
    for (uint64_t end = weft_now() + 50000; weft_now() < end;) {
        weft_mutex_lock(&mutexes[0]);
        for (int i = 1; i < RING; i++) {
            weft_mutex_lock(&mutexes[i]);
            weft_mutex_unlock(&mutexes[i - 1]);
            weft_yield();
        }
        weft_yield();
        weft_mutex_unlock(&mutexes[RING - 1]);
    }
    return unused;
}

TEST_PLAIN(deadlock_is_not_reported_for_locks_in_order)
{
    capture_stderr();
    weft_scheduler_t *scheduler = started_scheduler(2);
    for (int i = 0; i < 6; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, walk_the_chain, NULL, i % 2));
    }
    finish_scheduler(scheduler);
    CHECK_EQ(*report(), '\0');
}

/* Stale handles whose memory has been put to another use. */
#include "support.h"

#include <string.h>
#include <weft/inspect.h>

/* Less than any guard. */
#define STEP (SCRATCH_STACK_SIZE > 4096 ? 328U : 8U)

static int use_anywhere(void *handle)
{
    weft_fiber_t stale = *(weft_fiber_t *)handle;
    int priority;
    CHECK_STATE(stale, -ESRCH);
    CHECK(weft_fiber_name(stale) == NULL);
    CHECK(weft_vcpu_of(stale).private_ == NULL);
    CHECK_EQ(weft_get_priority(stale, &priority), -ESRCH);
    CHECK_EQ(weft_interrupt(stale, EINTR), -ESRCH);
    CHECK_EQ(weft_shutdown(stale, true), -ESRCH);
    CHECK_EQ(weft_resume(stale), -ESRCH);
    return 0;
}

static void *use_in_fiber(void *handle)
{
    const weft_fiber_t *stale = handle;
    static weft_fiber_info_t info;
    CHECK_EQ(weft_join(*stale, NULL), -ESRCH);
    CHECK_EQ(weft_join_until(*stale, NULL, WEFT_NO_WAIT), -ESRCH);
    CHECK_EQ(weft_set_joinable(*stale, false), -ESRCH);
    CHECK_EQ(weft_set_priority(*stale, 1), -ESRCH);
    CHECK_EQ(weft_suspend(*stale), -ESRCH);
    CHECK_EQ(weft_yield_to(*stale), -ESRCH);
    CHECK_EQ(weft_migrate(*stale, weft_vcpu_of(weft_self())), -ESRCH);
    CHECK(weft_fiber_info(*stale, &info) < 0);
    use_anywhere(handle);
    if (WEFT_PORT_HAS_ISRS) {
        call_in_interrupt(use_anywhere, handle);
    }
    return NULL;
}

static weft_fiber_t run_on(size_t from, size_t to, weft_entry_t entry, void *arg)
{
    weft_fiber_t fiber = {0};
    weft_options_t options = {.stack = scratch + from, .stack_size = to - from, .joinable = true};
    CHECK_OK(weft_spawn(&fiber, entry, arg, &options));
    test_join(fiber);
    return fiber;
}

/* The old control block comes to lie in each part of the new stack: below it, under its guard,
 * among its frames and in its control block. */
TEST(stale_handle_survives_any_stack_over_its_memory)
{
    size_t least = WEFT_STACK_SIZE(0);
    for (size_t top = least; top <= sizeof scratch; top += STEP) {
        weft_fiber_t stale = run_on(0, top, return_argument, NULL);
        run_on(0, sizeof scratch, use_in_fiber, &stale);
        run_on(WEFT_STACK_SIZE(0) - 2 * sizeof(struct weft_fiber), sizeof scratch, use_in_fiber,
               &stale);
    }
}

TEST(stale_handle_survives_any_bytes_in_its_memory)
{
    weft_fiber_t stale = run_on(0, SCRATCH_STACK_SIZE, return_argument, NULL);
    const uintptr_t words[] = {0, UINTPTR_MAX, 0xa5a5a5a5U, stale.id_, (uintptr_t)stale.private_};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        for (size_t at = 0; at < SCRATCH_STACK_SIZE; at += sizeof *words) {
            memcpy(scratch + at, &words[i], sizeof *words);
        }
        use_in_fiber(&stale);
    }
    for (size_t skew = 0; skew < sizeof stale; skew += sizeof *words) {
        for (size_t at = skew; at < SCRATCH_STACK_SIZE; at += sizeof stale) {
            memcpy(scratch + at, &stale, sizeof stale);
        }
        use_in_fiber(&stale);
    }
}

TEST(stale_handle_survives_a_pool_over_its_memory)
{
    for (size_t top = WEFT_STACK_SIZE(0); top <= sizeof scratch; top += STEP) {
        weft_fiber_t stale = run_on(0, top, return_argument, NULL);
        weft_stack_pool_t pool;
        CHECK_EQ(weft_stack_pool_init(&pool, scratch, sizeof scratch, SCRATCH_BYTES), 2);
        for (int i = 0; i < 2; i++) {
            CHECK_OK(weft_spawn(NULL, return_argument, NULL, &(weft_options_t){.pool = &pool}));
        }
        test_settle();
        use_in_fiber(&stale);
        CHECK_OK(weft_stack_pool_destroy(&pool));
    }
}

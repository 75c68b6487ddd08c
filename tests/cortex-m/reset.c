/* Stacks in memory that a reset leaves as it was. */
#include "core.h"

#include <string.h>

#define TOP_BYTES 256U

extern uintptr_t weft_cortex_m_last_id;

WEFT_STACK(stack, 64);

static int spawn(weft_fiber_t *fiber)
{
    weft_options_t options = {.stack = stack, .stack_size = sizeof stack, .joinable = true};
    return weft_spawn(fiber, return_argument, NULL, &options);
}

/* Leaves the control block of a fiber that the kernel has forgotten. */
static void leave_a_block_behind(bool ended)
{
    static char image[TOP_BYTES];
    char *top = stack + sizeof stack - TOP_BYTES;
    weft_fiber_t fiber;
    CHECK_OK(spawn(&fiber));
    if (ended) {
        weft_yield();
    }
    memcpy(image, top, TOP_BYTES);
    CHECK_OK(weft_join(fiber, NULL));
    memcpy(top, image, TOP_BYTES);
}

static void check_free_and_then_busy(void)
{
    weft_fiber_t fiber;
    CHECK_OK(spawn(&fiber));
    CHECK_EQ(spawn(NULL), -EBUSY);
    weft_yield();
    CHECK_EQ(spawn(NULL), -EBUSY);
    CHECK_OK(weft_join(fiber, NULL));
}

TEST(reset_frees_the_stacks_of_a_start_up_that_repeats_itself)
{
    for (int ended = 0; ended < 2; ended++) {
        uintptr_t last_id = weft_cortex_m_last_id;
        leave_a_block_behind(ended);
        weft_cortex_m_last_id = last_id;
        check_free_and_then_busy();
    }
}

TEST(reset_frees_a_stack_however_late_it_is_wanted)
{
    for (int ended = 0; ended < 2; ended++) {
        leave_a_block_behind(ended);
        check_free_and_then_busy();
    }
}

TEST(reset_frees_a_stack_while_another_fiber_waits_to_be_joined)
{
    leave_a_block_behind(true);
    weft_fiber_t other = test_spawn(return_argument, NULL, 0);
    weft_yield();
    CHECK_EQ(weft_fiber_state(other), WEFT_DONE);
    check_free_and_then_busy();
    test_join(other);
}

TEST(reset_keeps_no_hold_on_the_stack_of_a_fiber_that_is_never_joined)
{
    weft_fiber_t older = test_spawn(return_argument, NULL, 0);
    CHECK_OK(spawn(NULL));
    weft_yield();
    memset(stack, 0x5A, sizeof stack);
    test_join(test_spawn(return_argument, NULL, 0));
    test_join(older);
    for (size_t i = 0; i < sizeof stack; i++) {
        CHECK_EQ(stack[i], 0x5A);
    }
    check_free_and_then_busy();
}

TEST(reset_is_not_confused_with_ids_that_wrap)
{
    weft_cortex_m_last_id = UINTPTR_MAX - 3U;
    weft_fiber_t fiber;
    CHECK_OK(spawn(&fiber));
    weft_fiber_t later = test_spawn(return_argument, NULL, 0);
    CHECK(later.id_ != 0 && -later.id_ < -fiber.id_);
    CHECK_EQ(spawn(NULL), -EBUSY);
    test_join(later);
    CHECK_EQ(spawn(NULL), -EBUSY);
    CHECK_OK(weft_join(fiber, NULL));
}

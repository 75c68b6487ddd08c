/* The guard of the main stack, which timer callbacks and ISRs run on. */
#include "core.h"

#if WEFT_CHECKS

#define HEAP_BYTES 256U
#define PATTERN 0x5A

extern char board_heap_end[];

static weft_panic_hook_t harness_hook;

static volatile char *heap_byte(size_t from_end)
{
    return (volatile char *)((uintptr_t)board_heap_end - from_end);
}

static void check_heap(const char *fiber, const char *cause)
{
    /* A canary tells of the damage afterwards. */
    for (size_t i = 1; i <= HEAP_BYTES && WEFT_GUARD != WEFT_GUARD_CANARY; i++) {
        CHECK_EQ(*heap_byte(i), PATTERN);
    }
    harness_hook(fiber, cause);
}

static void expect_overflow(void)
{
    for (size_t i = 1; i <= HEAP_BYTES; i++) {
        *heap_byte(i) = PATTERN;
    }
    harness_hook = weft_set_panic_hook(check_heap);
    test_expect_panic(NULL, "overflow of the main stack");
}

static uintptr_t floor_address;

/* Writes every word down to there, and returns. */
static void descend(void)
{
    __asm__ volatile("mov r3, sp\n"
                     "1:\n\tpush {r0-r3}\n\tmov r2, sp\n\tcmp r2, %0\n\tbhi 1b\n\t"
                     "mov sp, r3"
                     :
                     : "l"(floor_address)
                     : "r2", "r3", "cc", "memory");
}

static uint64_t descend_in_callback(void *unused)
{
    (void)unused;
    descend();
    return 0;
}

static void call_back(uintptr_t lowest)
{
    static weft_timer_t timer = WEFT_TIMER_INIT(descend_in_callback, NULL);
    floor_address = lowest;
    CHECK_OK(weft_timer_start(&timer, 10, false));
    CHECK_OK(weft_sleep(1000));
}

TEST(main_stack_overflow_by_a_callback_is_a_panic_before_a_fiber_runs)
{
    expect_overflow();
    call_back((uintptr_t)board_heap_end);
    test_fail(__FILE__, __LINE__, "a fiber ran");
}

TEST(main_stack_overflow_by_an_interrupt_is_a_panic)
{
    expect_overflow();
    floor_address = (uintptr_t)board_heap_end;
    board_interrupt(descend);
    CHECK_EQ(WEFT_GUARD, WEFT_GUARD_CANARY);
    weft_sleep(1000);
    test_fail(__FILE__, __LINE__, "the idle context let it pass");
}

TEST(main_stack_may_be_used_down_to_its_guard)
{
    call_back((uintptr_t)board_heap_end + WEFT_GUARD_SIZE + 320U);
    board_interrupt(descend);
    CHECK_OK(weft_sleep(1000));
}

#endif

/* The fault report. */
#include "core.h"

#include <stdlib.h>
#include <string.h>

#define UNDEFINED (WEFT_MAINLINE ? "undefined instruction" : "hard fault")
#define RETURN_ADDRESS 0x1234U

static weft_panic_hook_t harness_hook;

/* Faults at its third instruction, with a known LR. */
__attribute__((naked, noinline)) static void crash(__attribute__((unused)) uint32_t lr)
{
    __asm__("mov lr, r0\n\tnop\n\tudf #0");
}

static uint32_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    CHECK(found != NULL);
    return strtoul(found + strlen(label), NULL, 16);
}

static void check_pc_and_lr(const char *fiber, const char *cause)
{
    CHECK_EQ(number_after(cause, ", pc "), ((uintptr_t)crash & ~1U) + 4);
    CHECK_EQ(number_after(cause, ", lr "), RETURN_ADDRESS);
    harness_hook(fiber, cause);
}

static void crash_now(void)
{
    harness_hook = weft_set_panic_hook(check_pc_and_lr);
    crash(RETURN_ADDRESS);
}

TEST(fault_in_a_fiber_gives_its_name_the_cause_pc_and_lr)
{
    test_expect_panic("main", UNDEFINED);
    crash_now();
}

TEST_PLAIN(fault_on_the_main_stack_gives_pc_and_lr)
{
    test_expect_panic(NULL, UNDEFINED);
    crash_now();
}

TEST(fault_in_an_interrupt_blames_it_and_not_the_fiber)
{
    test_expect_panic(NULL, "in exception 0x0000002f");
    board_interrupt(crash_now);
}

TEST(fault_report_names_an_unexpected_exception)
{
    test_expect_panic("main", "unexpected exception 0x0000000b, pc");
    __asm__ volatile("svc #0");
}

#if WEFT_MAINLINE

#define CCR_DIV_0_TRP (1U << 4U)
#define SHCSR_ALL_FAULTS (7U << 16U)

TEST(fault_report_gives_the_address_of_a_bus_fault)
{
    SHCSR |= SHCSR_ALL_FAULTS;
    test_expect_panic("main", "bus fault at 0x4f000004, pc");
    (void)BOARD_WORD(0x4F000004U);
}

TEST(fault_report_names_a_division_by_zero)
{
    CCR |= CCR_DIV_0_TRP;
    synchronise();
    test_expect_panic("main", "division by zero");
    __asm__ volatile("udiv r0, %0, %0" : : "r"(0) : "r0");
}

TEST(fault_report_names_a_call_through_null)
{
    test_expect_panic("main", "jump to an even address, pc 0x00000000");
    __asm__ volatile("blx %0" : : "r"(0) : "lr");
}

#endif

/* The stack guards, and how much of a stack is the fiber's own. */
#include "core.h"

#if WEFT_CHECKS

#include <alloca.h>

#define USABLE 256U
#define SLACK 1024U

/* What an overflow tramples is this test's own. */
static struct {
    char slack[SLACK];
    _Alignas(WEFT_PORT_STACK_ALIGN) char stack[WEFT_STACK_SIZE(USABLE)];
} memory;

static void run_victim(weft_entry_t entry, void *arg)
{
    core_run_on("victim", memory.stack, sizeof memory.stack, entry, arg);
}

static void expect_overflow(weft_entry_t entry, void *arg)
{
    test_expect_panic("victim", "stack overflow");
    run_victim(entry, arg);
}

static __attribute__((noinline)) void descend(void)
{
    volatile uint32_t frame[4] = {1, 2, 3, 4};
    if (stack_pointer() > (uintptr_t)memory.stack - SLACK / 4) {
        /* Only a canary lets a fiber get below its stack. */
        CHECK(WEFT_GUARD == WEFT_GUARD_CANARY || stack_pointer() >= (uintptr_t)memory.stack);
        descend();
    }
    frame[0] = frame[3];
}

static void *overflow_and_return(void *unused)
{
    descend();
    return unused;
}

TEST(guard_catches_an_overflow_that_would_have_returned)
{
    expect_overflow(overflow_and_return, NULL);
}

static void *overflow_and_crash(void *unused)
{
    descend();
    __asm__ volatile("udf #0");
    return unused;
}

TEST(guard_blames_a_fault_on_the_overflow_that_came_before_it)
{
    expect_overflow(overflow_and_crash, NULL);
}

TEST(guard_follows_a_fiber_through_switches_and_idle)
{
    CHECK_OK(weft_sleep(10));
    weft_options_t options = {
        .name = "victim", .stack = memory.stack, .stack_size = sizeof memory.stack};
    weft_timer_t timer;
    weft_timer_init(&timer, (weft_timer_fn_t)(void (*)(void))descend, NULL, &options);
    CHECK_OK(weft_timer_start(&timer, 10, false));
    test_expect_panic("victim", "stack overflow");
    weft_sleep(1000);
}

static void *jump_the_guard(void *unused)
{
    char *frame = alloca(sizeof memory.stack + SLACK / 4);
    __asm__ volatile("" : : "r"(frame) : "memory");
    weft_yield();
    __asm__ volatile("" : : "r"(frame) : "memory");
    return unused;
}

#if WEFT_GUARD == WEFT_GUARD_PSPLIM

TEST(guard_psplim_gives_the_pc_of_a_frame_that_does_not_fit)
{
    test_expect_panic("victim", "stack overflow, pc");
    run_victim(jump_the_guard, NULL);
}

static void overflow_the_main_stack(void)
{
    WRITE_SPECIAL(msplim, stack_pointer() - 2048);
    __asm__ volatile("" : : "r"(alloca(4096)) : "memory");
}

TEST(guard_psplim_is_told_apart_from_msplim)
{
    test_expect_panic(NULL, "overflow of the main stack");
    board_interrupt(overflow_the_main_stack);
}

#endif

static void *jump_with_company(void *unused)
{
    test_spawn(return_argument, NULL, 0);
    jump_the_guard(unused);
    test_fail(__FILE__, __LINE__, "the switch let it pass");
}

TEST(guard_catches_a_frame_that_jumps_it_by_the_next_switch)
{
    expect_overflow(jump_with_company, NULL);
}

/* The MPU of ARMv6-M does not tell which address it has refused. */
#if WEFT_GUARD == WEFT_GUARD_CANARY || (WEFT_GUARD == WEFT_GUARD_MPU && WEFT_MAINLINE)

static void *write_below(void *unused)
{
    test_spawn(return_argument, NULL, 0);
    *(volatile char *)memory.stack = 1;
    weft_yield();
    return unused;
}

TEST(guard_notices_its_lowest_byte)
{
    expect_overflow(write_below, NULL);
}

#endif

static void do_nothing(void)
{
}

/* Only interrupts and switches write this deep, with or without floats to save. */
static void *sink_slowly(void *uses_floats)
{
    test_spawn(return_argument, NULL, 0);
    for (;;) {
        __asm__ volatile("" : : "r"(alloca(8)) : "memory");
#ifdef __ARM_FP
        if (uses_floats != NULL) {
            __asm__ volatile("vmov s0, %0" : : "r"(0) : "s0");
        }
#endif
        board_interrupt(do_nothing);
        weft_sleep(1);
        CHECK(stack_pointer() >= (uintptr_t)memory.stack);
        (void)uses_floats;
    }
    return NULL;
}

TEST(guard_catches_an_overflow_by_the_kernels_own_frames)
{
    expect_overflow(sink_slowly, NULL);
}

#ifdef __ARM_FP
TEST(guard_catches_an_overflow_by_saved_floats)
{
    expect_overflow(sink_slowly, &memory);
}
#endif

static weft_sem_t sem;
static weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
static weft_mutex_t mutex = WEFT_MUTEX_INIT;
static weft_cond_t cond;
static weft_case_t cases[2];
static char item;

static uint64_t give(void *unused)
{
    (void)unused;
    weft_sem_give(&sem);
    return 0;
}

static weft_timer_t timer = WEFT_TIMER_INIT(give, NULL);

/* With its own frame full, under a stream of interrupts that also want room. */
static void *call_the_kernel(void *unused)
{
    static const weft_options_t options = {.joinable = true};
    static weft_fiber_t child;
    static int round;
    char frame[USABLE - 48]; /* the rest is this function's saved registers and spills */
    for (round = 0; round < 50; round++) {
        __asm__ volatile("" : : "r"(frame) : "memory");
#ifdef __ARM_FP
        __asm__ volatile("vmov s0, %0" : : "r"(0) : "s0");
#endif
        weft_spawn(&child, return_argument, NULL, &options);
        weft_join(child, NULL);
        weft_sleep(3);
        weft_timer_start(&timer, 3, false);
        weft_select(cases, 2, weft_after(1000));
        weft_chan_send(&chan, &item, weft_after(3));
        weft_mutex_lock(&mutex);
        weft_cond_wait(&cond, &mutex, weft_after(3));
        weft_mutex_unlock(&mutex);
    }
    return unused;
}

TEST(guard_leaves_a_fiber_all_the_bytes_it_asked_for)
{
    weft_stack_pool_set_default(test_pool);
    cases[0] = weft_case_take(&sem);
    cases[1] = weft_case_recv(&chan, &item);
    board_timer_start(2, do_nothing);
    run_victim(call_the_kernel, NULL);
    board_timer_stop();
    for (size_t i = 0; i < SLACK; i++) {
        CHECK_EQ(memory.slack[i], 0);
    }
}

#endif

#if WEFT_GUARD == WEFT_GUARD_MPU

static int run_first(weft_entry_t entry)
{
    weft_options_t options = {
        .name = "victim", .stack = memory.stack, .stack_size = sizeof memory.stack};
    return weft_run(entry, NULL, &options);
}

TEST_PLAIN(guard_works_over_the_firmwares_region)
{
    core_set_region(0, 0, 30, MPU_READ_WRITE);
    core_set_region(1, 0x40000000U, 29, MPU_READ_WRITE);
    MPU_CTRL = 1; /* no background region */
    synchronise();
    CHECK_OK(run_first(return_argument));
    CHECK_EQ(MPU_CTRL, 1);
    test_expect_panic("victim", "stack overflow");
    run_first(overflow_and_return);
}

static _Alignas(256) volatile char constants[256];

static void *write_constant(void *unused)
{
    weft_sleep(10);
    constants[4] = 1;
    return unused;
}

static void expect_constants_to_be_protected(void)
{
    MPU_CTRL = MPU_ON_WITH_BACKGROUND;
    test_expect_panic("victim", WEFT_MAINLINE ? "memory protection fault at" : "hard fault");
    run_first(write_constant);
}

TEST_PLAIN(guard_leaves_the_firmwares_region_in_force)
{
    core_set_region(2, (uintptr_t)constants, 8, MPU_READ_ONLY);
    expect_constants_to_be_protected();
}

TEST_PLAIN(guard_moves_the_regions_in_its_way_and_keeps_their_order)
{
    for (uint32_t region = 1; region < WEFT_MPU_REGION; region++) {
        core_set_region(region, (uintptr_t)constants, 8, MPU_READ_WRITE);
    }
    core_set_region(WEFT_MPU_REGION, (uintptr_t)constants, 8, MPU_READ_ONLY);
    expect_constants_to_be_protected();
}

TEST_PLAIN(guard_works_where_its_region_was_in_use)
{
    core_set_region(WEFT_MPU_REGION, 0, 30, MPU_READ_WRITE);
    MPU_CTRL = MPU_ON_WITH_BACKGROUND;
    test_expect_panic("victim", "stack overflow");
    run_first(overflow_and_return);
}

TEST_PLAIN(guard_takes_no_region_from_a_firmware_that_uses_all)
{
    for (uint32_t region = 0; region < MPU_REGIONS; region++) {
        core_set_region(region, (uintptr_t)constants, 8, MPU_READ_ONLY);
    }
    MPU_CTRL = MPU_ON_WITH_BACKGROUND;
    test_expect_panic(NULL, "WEFT_MPU_REGION");
    run_first(return_argument);
}

TEST_PLAIN(guard_reports_an_overflow_though_the_mpu_applies_to_hard_faults)
{
    MPU_CTRL = MPU_ON_WITH_BACKGROUND | MPU_HFNMIENA;
    test_expect_panic("victim", "stack overflow");
    run_first(overflow_and_return);
}

TEST_PLAIN(guard_is_gone_when_its_fiber_is)
{
    CHECK_OK(run_first(return_argument));
    for (volatile char *byte = memory.stack; byte < memory.stack + sizeof memory.stack; byte++) {
        *byte = 1;
    }
    MPU_RNR = WEFT_MPU_REGION;
    CHECK_EQ(MPU_RASR & 1U, 0);
}

#endif

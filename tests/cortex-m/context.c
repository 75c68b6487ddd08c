/* Which stack and mode code runs in, what a switch keeps, and calls from the wrong place. */
#include "core.h"

WEFT_STACK(stack, 384);
static weft_sem_t sem;

static void check_on_main_stack(void)
{
    CHECK_EQ(READ_SPECIAL(control) & CONTROL_SPSEL, 0);
    CHECK_EQ(stack_pointer(), READ_SPECIAL(msp));
    CHECK_EQ(stack_pointer() % 4, 0);
    test_mark('m');
}

static void *check_on_process_stack(void *unused)
{
    CHECK_EQ(stack_pointer(), READ_SPECIAL(psp));
    CHECK(stack_pointer() - (uintptr_t)stack < sizeof stack);
    board_interrupt(check_on_main_stack);
    test_mark('p');
    return unused;
}

static uint64_t check_in_timer(void *unused)
{
    (void)unused;
    check_on_main_stack();
    CHECK_EQ(READ_SPECIAL(primask), 0);
    return 0;
}

TEST(cpu_fibers_use_psp_and_interrupts_and_timers_msp)
{
    core_run_on("psp", stack, sizeof stack, check_on_process_stack, NULL);
    weft_timer_t timer = WEFT_TIMER_INIT(check_in_timer, NULL);
    CHECK_OK(weft_timer_start(&timer, 100, false));
    CHECK_OK(weft_sleep(1000));
    CHECK_ORDER("mpm");
}

static void *hold_registers(void *seed)
{
    for (uint32_t round = 0; round < 4; round++) {
        CHECK(core_keeps_registers(weft_yield, (uint32_t)AS_NUMBER(seed) + round * 16));
    }
    return NULL;
}

TEST(cpu_each_fiber_keeps_its_registers)
{
    weft_fiber_t a = test_spawn(hold_registers, AS_POINTER(0x1100), 0);
    weft_fiber_t b = test_spawn(hold_registers, AS_POINTER(0x2200), 0);
    hold_registers(AS_POINTER(0x3300));
    test_join(a);
    test_join(b);
}

static int run_result;

static void run_a_fiber(void)
{
    weft_options_t options = {.stack = stack, .stack_size = sizeof stack};
    run_result = weft_run(hold_registers, AS_POINTER(0x4400), &options);
}

TEST_PLAIN(cpu_run_keeps_its_callers_registers_and_stack)
{
    CHECK(core_keeps_registers(run_a_fiber, 0x5500));
    CHECK_OK(run_result);
    check_on_main_stack();
}

/* A function's own frame is a multiple of 8 bytes once it has an object that needs that. */
static void *check_alignment(void *copy)
{
    _Alignas(8) char local[8];
    volatile uintptr_t address = (uintptr_t)local;
    CHECK_EQ(address % 8, 0);
    CHECK_EQ((uintptr_t)copy % 8, 0);
    weft_yield();
    return NULL;
}

TEST(cpu_odd_stacks_are_aligned_for_the_abi)
{
    for (size_t cut = 0; cut < 64; cut++) {
        weft_options_t options = {.stack = stack + cut % 8,
                                  .stack_size = sizeof stack - cut % 8 - cut / 8,
                                  .arg_size = 1 + cut % 3,
                                  .joinable = true};
        weft_fiber_t fiber;
        CHECK_OK(weft_spawn(&fiber, check_alignment, "abc", &options));
        test_join(fiber);
    }
}

static void *take_and_mark(void *unused)
{
    CHECK_OK(weft_sem_take(&sem, WEFT_FOREVER));
    test_mark('w');
    return unused;
}

static void give(void)
{
    CHECK_OK(weft_sem_give(&sem));
    test_mark('i');
}

TEST(cpu_an_interrupt_wakes_but_never_preempts)
{
    weft_fiber_t waiter = test_spawn(take_and_mark, NULL, WEFT_PRIORITY_MAX);
    weft_yield();
    board_interrupt(give);
    test_spin(20);
    test_mark('r');
    weft_yield();
    CHECK_ORDER("irw");
    test_join(waiter);
}

static weft_fiber_t waiter;

static void try_to_block(void)
{
    CHECK_EQ(weft_sem_take(&sem, WEFT_FOREVER), -EPERM);
    CHECK_EQ(weft_sem_take(&sem, weft_after(10)), -EPERM);
    CHECK_EQ(weft_sem_take(&sem, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(weft_sleep(10), -EPERM);
    CHECK_EQ(weft_join(waiter, NULL), -EPERM);
    CHECK_EQ(weft_yield_to(waiter), -EPERM);
    weft_chan_t chan = WEFT_CHAN_INIT(NULL, 1, 0);
    char item = 0;
    CHECK_EQ(weft_chan_send(&chan, &item, WEFT_FOREVER), -EPERM);
    CHECK_EQ(weft_chan_recv(&chan, &item, WEFT_FOREVER), -EPERM);
    test_mark('t');
}

/* The first waiter must still be served, and the caller must still be able to wait. */
static void check_refusal(void (*attempt)(void))
{
    if (!WEFT_CHECKS) {
        test_skip("CHECKS=0");
    }
    waiter = test_spawn(take_and_mark, NULL, 0);
    weft_yield();
    attempt();
    give();
    test_join(waiter);
    CHECK_ORDER("tiw");
    CHECK_EQ(weft_sem_take(&sem, weft_after(10)), -ETIMEDOUT);
}

static void attempt_in_interrupt(void)
{
    board_interrupt(try_to_block);
}

TEST(cpu_blocking_in_an_interrupt_is_refused)
{
    check_refusal(attempt_in_interrupt);
}

#define ATTEMPT_UNDER(mask, value)                                                                 \
    static void attempt_under_##mask(void)                                                         \
    {                                                                                              \
        WRITE_SPECIAL(mask, value);                                                                \
        try_to_block();                                                                            \
        CHECK_EQ(READ_SPECIAL(mask), value);                                                       \
        WRITE_SPECIAL(mask, 0);                                                                    \
    }                                                                                              \
    TEST(cpu_blocking_under_##mask##_is_refused)                                                   \
    {                                                                                              \
        check_refusal(attempt_under_##mask);                                                       \
    }

ATTEMPT_UNDER(primask, 1)
#if WEFT_MAINLINE
ATTEMPT_UNDER(basepri, 0xC0)
ATTEMPT_UNDER(faultmask, 1)
#endif

TEST(cpu_a_masked_give_lets_no_interrupt_in)
{
    weft_fiber_t first = test_spawn(take_and_mark, NULL, 0);
    weft_fiber_t second = test_spawn(take_and_mark, NULL, 0);
    weft_yield();
    WRITE_SPECIAL(primask, 1);
    board_interrupt(check_on_main_stack);
    CHECK_OK(weft_sem_give_many(&sem, 2));
    test_mark('g');
    WRITE_SPECIAL(primask, 0);
    test_join(first);
    test_join(second);
    CHECK_ORDER("gmww");
}

#if WEFT_CHECKS

#define SWITCHES_UNDER(mask, value)                                                                \
    TEST(cpu_a_yield_under_##mask##_panics)                                                        \
    {                                                                                              \
        test_spawn(take_and_mark, NULL, 0);                                                        \
        test_expect_panic("main", "yield");                                                        \
        WRITE_SPECIAL(mask, value);                                                                \
        weft_yield();                                                                              \
        CHECK(false);                                                                              \
    }                                                                                              \
    TEST(cpu_an_exit_under_##mask##_panics)                                                        \
    {                                                                                              \
        test_expect_panic("main", "exit");                                                         \
        WRITE_SPECIAL(mask, value);                                                                \
        weft_exit(NULL);                                                                           \
    }

SWITCHES_UNDER(primask, 1)
#if WEFT_MAINLINE
SWITCHES_UNDER(basepri, 0xC0)
SWITCHES_UNDER(faultmask, 1)
#endif

TEST(cpu_a_yield_in_an_interrupt_panics)
{
    test_expect_panic("main", "yield");
    board_interrupt(weft_yield);
}

#endif

TEST_PLAIN(cpu_run_needs_unmasked_thread_mode_on_msp)
{
    board_interrupt(run_a_fiber);
    CHECK_EQ(run_result, -EPERM);

    WRITE_SPECIAL(primask, 1);
    run_a_fiber();
    WRITE_SPECIAL(primask, 0);
    CHECK_EQ(run_result, -EPERM);

    /* Both pointers name one stack, so no interrupt may come meanwhile; none is due. */
    WRITE_SPECIAL(psp, stack_pointer());
    WRITE_SPECIAL(control, READ_SPECIAL(control) | CONTROL_SPSEL);
    run_a_fiber();
    WRITE_SPECIAL(control, READ_SPECIAL(control) & ~CONTROL_SPSEL);
    CHECK_EQ(run_result, -EPERM);

    run_a_fiber();
    CHECK_OK(run_result);
}

static void vendors_pendsv(void)
{
    test_fail(__FILE__, __LINE__, "PendSV was used");
}

TEST_PLAIN(cpu_a_foreign_pendsv_is_reported_or_left_alone)
{
    core_move_vectors(vendors_pendsv);
    if (weft_pendsv_handler != NULL) {
        test_expect_panic(NULL, "PendSV vector");
    }
    run_a_fiber();
    CHECK_OK(run_result);
}

TEST_PLAIN(cpu_a_vector_table_in_ram_works)
{
    core_move_vectors(weft_pendsv_handler);
    run_a_fiber();
    CHECK_OK(run_result);
}

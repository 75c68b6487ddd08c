/* The floating-point context. */
#include "core.h"

#ifdef __ARM_FP

#include <string.h>

#define ROUNDING_SHIFT 22U
#define POISON 0x5A

WEFT_STACK(stack, 384);

static uint32_t rounding(void)
{
    uint32_t fpscr;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(fpscr) : : "memory");
    return fpscr >> ROUNDING_SHIFT & 3U;
}

static void set_rounding(uint32_t mode)
{
    __asm__ volatile("vmsr fpscr, %0" : : "r"(mode << ROUNDING_SHIFT) : "memory");
}

static void sleep_briefly(void)
{
    CHECK_OK(weft_sleep(10));
}

static void *hold_floats(void *mode)
{
    uint32_t seed = (uint32_t)AS_NUMBER(mode) << 12U;
    CHECK_EQ(rounding(), 0);
    set_rounding((uint32_t)AS_NUMBER(mode));
    for (uint32_t round = 0; round < 4; round++) {
        CHECK(core_keeps_floats(round % 2 == 0 ? weft_yield : sleep_briefly, seed + round * 32));
        CHECK_EQ(rounding(), AS_NUMBER(mode));
    }
    return NULL;
}

/* Returns CONTROL.FPCA. Nothing here passes a 64-bit constant, which GCC might load as a float. */
static void *use_no_floats(void *sem)
{
    static volatile uint32_t us = 5;
    for (int round = 0; round < 8; round++) {
        weft_yield();
        weft_sleep(us);
        weft_sem_take(sem, weft_after(us));
    }
    return AS_POINTER(READ_SPECIAL(control) & CONTROL_FPCA);
}

TEST(fpu_each_fiber_keeps_its_registers_and_rounding)
{
    weft_sem_t never = WEFT_SEM_INIT(0);
    weft_fiber_t a = test_spawn(hold_floats, AS_POINTER(1), 0);
    weft_fiber_t plain = test_spawn(use_no_floats, &never, 0);
    weft_fiber_t b = test_spawn(hold_floats, AS_POINTER(2), 0);
    hold_floats(AS_POINTER(3));
    test_join(a);
    test_join(b);
    CHECK_EQ(test_join(plain), 0);
}

static void run_a_fiber(void)
{
    weft_options_t options = {.stack = stack, .stack_size = sizeof stack};
    CHECK_OK(weft_run(hold_floats, AS_POINTER(1), &options));
}

TEST_PLAIN(fpu_run_keeps_its_callers_registers_and_rounding)
{
    set_rounding(2);
    CHECK(core_keeps_floats(run_a_fiber, 0x9900));
    CHECK_EQ(rounding(), 2);
}

static void do_nothing(void)
{
}

static void use_floats(void)
{
    CHECK(core_keeps_floats(do_nothing, 0x8800));
    set_rounding(3);
}

static void *use_floats_and_exit(void *unused)
{
    use_floats();
    return unused;
}

TEST(fpu_nothing_is_saved_late_to_a_dead_stack)
{
    core_run_on("floats", stack, sizeof stack, use_floats_and_exit, NULL);
    memset(stack, POISON, sizeof stack);
    board_interrupt(use_floats);
    test_join(test_spawn(hold_floats, AS_POINTER(1), 0));
    use_floats();
    for (size_t i = 0; i < sizeof stack; i++) {
        CHECK_EQ(stack[i], POISON);
    }
}

static void *sum_halves(void *unused)
{
    float sum = 0;
    for (int i = 0; i < 2000; i++) {
        sum += 0.5F;
        __asm__ volatile("" : "+t"(sum));
        if (i % 4 == 0) {
            weft_yield();
        }
    }
    CHECK(sum == 1000.0F);
    CHECK_EQ(rounding(), 0);
    return unused;
}

static void sum_under_interrupts(void)
{
    board_timer_start(5, use_floats);
    weft_fiber_t other = test_spawn(sum_halves, NULL, 0);
    sum_halves(NULL);
    test_join(other);
    board_timer_stop();
}

TEST(fpu_interrupts_may_use_it_too)
{
    sum_under_interrupts();
}

TEST(fpu_works_without_lazy_stacking)
{
    FPCCR &= ~FPCCR_LSPEN;
    synchronise();
    sum_under_interrupts();
    test_join(test_spawn(hold_floats, AS_POINTER(1), 0));
}

#else

TEST(fpu_is_not_used)
{
    test_skip("soft float");
}

#endif

/* An interrupt on each instruction of a switch and of the way into WFI. Under -icount an
 * instruction is a nanosecond, so a delay that grows by one moves the interrupt by one. */
#include "core.h"

/* Longer than any path under test. */
#ifdef __OPTIMIZE__
#define WINDOW_US 1U
#else
#define WINDOW_US 5U
#endif
#define WINDOW (WINDOW_US * 1000U)

static const uint8_t priorities[] = {0x00, 0x40, 0x80, 0xFF};

static weft_sem_t sem;
static volatile bool fired;
static unsigned pendsv_active;

static void give(void)
{
    CHECK_OK(weft_sem_give(&sem));
}

static void on_timer(void)
{
    board_one_shot_stop(BOARD_TIMER);
    pendsv_active += WEFT_MAINLINE && (SHCSR & SHCSR_PENDSVACT) != 0;
    give();
    fired = true;
    /* Nothing says that a handler leaves these as it found them. */
    __asm__ volatile("mov r0, %0\n\tmov r1, r0\n\tmov r2, r0\n\tmov r3, r0\n\tmov r12, r0"
                     :
                     : "r"(0xDEAD0000U)
                     : "r0", "r1", "r2", "r3", "r12", "cc");
#ifdef __ARM_FP
    __asm__ volatile("vmov s0, %0" : : "r"(0) : "s0");
#endif
}

static void interrupt_in(uint32_t instructions)
{
    fired = false;
    board_one_shot_start(BOARD_TIMER, WINDOW_US * BOARD_TICKS_PER_US);
    core_delay(WINDOW - instructions);
}

static void take(void)
{
    CHECK_OK(weft_sem_take(&sem, WEFT_FOREVER));
}

/* A lost wake-up would sleep until some later interrupt, and the first is half a second away. */
TEST(race_an_interrupt_on_the_way_into_wfi_wakes_the_core)
{
    board_irq_attach(BOARD_TIMER_IRQ, on_timer);
    uint64_t start = weft_now();
    for (uint32_t moment = 0; moment < WINDOW; moment++) {
        interrupt_in(moment);
        CHECK(core_keeps_registers(take, moment << 8U));
        CHECK(weft_now() - start < BOARD_WATCHDOG_US / 2);
    }
    CHECK_EQ(weft_sem_count(&sem), 0);
}

static void yield_with_floats(void)
{
#ifdef __ARM_FP
    CHECK(core_keeps_floats(weft_yield, stack_pointer()));
#else
    weft_yield();
#endif
}

static uint64_t count_call(void *calls)
{
    ++*(uint32_t *)calls;
    return 0;
}

/* A timer without a fiber runs in the idle context, which changes stacks on each side of it. */
static void *visit_idle(void *unused)
{
    uint32_t calls = 0;
    weft_timer_t timer = WEFT_TIMER_INIT(count_call, &calls);
    for (uint32_t moment = 0; moment < WINDOW; moment++) {
        CHECK_OK(weft_timer_start(&timer, 0, false));
        core_delay(2000); /* until it is due */
        interrupt_in(moment);
        do {
            CHECK(core_keeps_registers(yield_with_floats, moment << 8U));
        } while (!fired);
        CHECK_EQ(calls, moment + 1);
    }
    return unused;
}

static void run_and_visit_idle(void)
{
    CHECK_OK(weft_run(visit_idle, NULL, &(weft_options_t){.pool = test_pool}));
}

TEST_PLAIN(race_an_interrupt_lands_anywhere_into_and_out_of_idle)
{
    board_irq_attach(BOARD_TIMER_IRQ, on_timer);
#ifdef __ARM_FP
    CHECK(core_keeps_floats(run_and_visit_idle, 0x6600));
#else
    CHECK(core_keeps_registers(run_and_visit_idle, 0x6600));
#endif
    CHECK_EQ(weft_sem_count(&sem), WINDOW);
}

static unsigned taken;

static void *count_permits(void *unused)
{
    while (weft_sem_take(&sem, WEFT_FOREVER) == 0) {
        taken++;
    }
    return unused;
}

static void *keep_yielding(void *unused)
{
    while (!weft_shutdown_requested()) {
        CHECK(core_keeps_registers(yield_with_floats, 0x7700));
    }
    return unused;
}

TEST(race_an_interrupt_of_each_priority_lands_anywhere_in_a_switch)
{
    weft_fiber_t counter = test_spawn(count_permits, NULL, 1);
    weft_fiber_t partner = test_spawn(keep_yielding, NULL, 0);
    board_irq_attach(BOARD_TIMER_IRQ, on_timer);
    unsigned given = 0;
    for (size_t i = 0; i < sizeof priorities; i++) {
        board_irq_prioritise(BOARD_TIMER_IRQ, priorities[i]);
        pendsv_active = 0;
        for (uint32_t moment = 0; moment < WINDOW / 2; moment++) {
            interrupt_in(moment);
            while (!fired) {
                CHECK(core_keeps_registers(weft_yield, moment << 8U));
            }
            weft_yield();
            CHECK_EQ(taken, ++given);
        }
        /* The sweep did reach into the handler, wherever the priority allows that. */
        bool outranks_pendsv = weft_pendsv_handler != NULL && priorities[i] != 0xFF;
        CHECK_EQ(pendsv_active != 0, WEFT_MAINLINE && outranks_pendsv);
    }
    CHECK_OK(weft_shutdown(counter, true));
    CHECK_OK(weft_shutdown(partner, true));
    test_join(counter);
    test_join(partner);
}

/* QEMU enters an exception in no time, so nothing can arrive late. This does what such an interrupt
 * would: it runs first, and hands over to PendSV with other values in the stacked registers. */
__attribute__((naked)) static void arrive_late(void)
{
    __asm__(".syntax unified\n\t"
            "ldr r0, =0xE000E200\n\t" /* NVIC_ISPR */
            "ldr r1, =1 << 31\n\t"    /* BOARD_SOFTWARE_IRQ */
            "str r1, [r0]\n\t"
            "dsb\n\t"
            "isb\n\t"
            "mov r2, r1\n\t"
            "mov r12, r1\n\t"
            ".weak weft_pendsv_handler\n\t"
            "ldr r3, =weft_pendsv_handler\n\t"
            "bx r3\n\t"
            ".ltorg");
}

TEST(race_an_interrupt_arrives_late_into_pendsv)
{
    if (weft_pendsv_handler == NULL) {
        test_skip("SWITCH=call");
    }
    weft_fiber_t partner = test_spawn(keep_yielding, NULL, 0);
    board_irq_attach(BOARD_SOFTWARE_IRQ, give);
    core_move_vectors(arrive_late);
    for (uint32_t i = 0; i < sizeof priorities; i++) {
        board_irq_prioritise(BOARD_SOFTWARE_IRQ, priorities[i]);
        CHECK(core_keeps_registers(weft_yield, i << 8U));
        CHECK_EQ(weft_sem_count(&sem), 2 * (i + 1));
    }
    CHECK_OK(weft_shutdown(partner, true));
    test_join(partner);
}

static uint32_t nested_moment;

static void give_under_the_timer(void)
{
    interrupt_in(nested_moment);
    give();
    while (!fired) {
    }
}

TEST(race_a_give_nests_anywhere_in_another)
{
    weft_fiber_t first = test_spawn(count_permits, NULL, 1);
    weft_fiber_t second = test_spawn(count_permits, NULL, 1);
    board_irq_attach(BOARD_TIMER_IRQ, on_timer);
    board_irq_prioritise(BOARD_SOFTWARE_IRQ, 0x80);
    weft_yield();
    for (nested_moment = 0; nested_moment < WINDOW; nested_moment++) {
        board_interrupt(give_under_the_timer);
        weft_yield();
        CHECK_EQ(taken, 2 * (nested_moment + 1));
    }
    CHECK_OK(weft_shutdown(first, true));
    CHECK_OK(weft_shutdown(second, true));
    test_join(first);
    test_join(second);
}

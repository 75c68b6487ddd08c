/* A build with WEFT_BASEPRI. The board puts every interrupt at that priority. */
#include "../core.h"

#ifdef WEFT_BASEPRI

#define ABOVE (WEFT_BASEPRI - 0x20U)
#define SYSTICK_PRIORITY (*(volatile uint8_t *)0xE000ED23U)

static weft_sem_t ping;
static weft_sem_t pong;
static weft_mutex_t mutex = WEFT_MUTEX_INIT;
static volatile uint32_t inside_the_kernel;

static void give(void)
{
    CHECK_OK(weft_sem_give(&ping));
}

static void mark(void)
{
    test_mark('i');
}

TEST(ceiling_holds_off_an_interrupt_at_its_priority_and_none_above)
{
    weft_key_t key = weft_port_lock(NULL);
    board_interrupt(mark);
    test_mark('a');
    board_irq_prioritise(BOARD_SOFTWARE_IRQ, ABOVE);
    test_mark('b');
    weft_port_unlock(key);
    CHECK_ORDER("aib");
}

TEST(ceiling_is_the_mask_of_a_critical_section)
{
    weft_critical_t earlier = weft_critical_enter();
    CHECK_EQ(READ_SPECIAL(basepri), WEFT_BASEPRI);
    CHECK_EQ(READ_SPECIAL(primask), 0);
    weft_critical_leave(earlier);
    CHECK_EQ(READ_SPECIAL(basepri), 0);
}

TEST(ceiling_leaves_a_higher_mask_of_the_firmware_in_force)
{
    WRITE_SPECIAL(basepri, ABOVE);
    weft_key_t key = weft_port_lock(NULL);
    CHECK_EQ(READ_SPECIAL(basepri), ABOVE);
    weft_port_unlock(key);
    give();
    CHECK_EQ(READ_SPECIAL(basepri), ABOVE);
    WRITE_SPECIAL(basepri, 0);
}

/* The counter has only just reloaded, unless the interrupt was held up. */
void SysTick_Handler(void);
void SysTick_Handler(void)
{
    inside_the_kernel += READ_SPECIAL(basepri) != 0;
    CHECK(SYST_CVR == 0 || SYST_RVR - SYST_CVR <= 1);
}

static void *answer(void *unused)
{
    while (weft_sem_take(&ping, weft_after(1000)) == 0) {
        weft_mutex_lock(&mutex);
        weft_sem_give(&pong);
        weft_yield();
        weft_mutex_unlock(&mutex);
    }
    return unused;
}

TEST(ceiling_lets_an_interrupt_above_it_into_the_kernels_locks_at_once)
{
    SYSTICK_PRIORITY = ABOVE;
    SYST_RVR = 6;
    SYST_CVR = 0;
    SYST_CSR = SYST_CSR_RUN_AND_INTERRUPT;
    weft_fiber_t partner = test_spawn(answer, NULL, 1);
    for (int round = 0; round < 200; round++) {
        board_interrupt(give);
        CHECK_OK(weft_sem_take(&pong, weft_after(1000)));
        weft_mutex_lock(&mutex);
        weft_mutex_unlock(&mutex);
        CHECK_OK(weft_sleep(3));
    }
    test_join(partner);
    SYST_CSR = 0;
    CHECK(inside_the_kernel > 50);
}

#if WEFT_CHECKS
TEST(ceiling_refuses_a_call_from_an_interrupt_above_it)
{
    board_irq_prioritise(BOARD_SOFTWARE_IRQ, ABOVE);
    test_expect_panic(NULL, "above WEFT_BASEPRI");
    board_interrupt(give);
}
#endif

#endif

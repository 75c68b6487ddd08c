/* The simulated interrupt controller. These tests hold with any seed. */
#include "harness.h"

#include <pthread.h>
#include <weft/sim.h>

static void on_urgent(void);
static void on_middling(void);
static void on_peer(void);
static void on_lazy(void);

static weft_sim_irq_t urgent = WEFT_SIM_IRQ_INIT(on_urgent, 0);
static weft_sim_irq_t middling = WEFT_SIM_IRQ_INIT(on_middling, 100);
static weft_sim_irq_t peer = WEFT_SIM_IRQ_INIT(on_peer, 100);
static weft_sim_irq_t lazy = WEFT_SIM_IRQ_INIT(on_lazy, 255);

static weft_sem_t sem;
static unsigned calls;

static void on_urgent(void)
{
    test_mark('u');
}

static void on_peer(void)
{
    test_mark('p');
}

static void on_lazy(void)
{
    test_mark('l');
}

static void on_middling(void)
{
    test_mark('(');
    CHECK_OK(weft_sim_irq_pend(&lazy));
    CHECK_OK(weft_sim_irq_pend(&peer));
    CHECK_OK(weft_sim_irq_pend(&urgent));
    test_mark(')');
}

static void count(void)
{
    calls++;
}

TEST(sim_irq_preempts_only_less_urgent_ones)
{
    CHECK_OK(weft_sim_irq_pend(&middling));
    CHECK_ORDER("(u)pl");
}

TEST(sim_irq_waits_for_the_outermost_unmask)
{
    weft_sim_mask_t outer = weft_sim_mask(WEFT_SIM_MASK_ALL);
    weft_sim_mask_t inner = weft_sim_mask(200);
    CHECK_OK(weft_sim_irq_pend(&lazy));
    CHECK_OK(weft_sim_irq_pend(&urgent));
    CHECK_OK(weft_sim_irq_pend(&urgent));
    weft_sim_unmask(inner);
    CHECK_OK(weft_sem_give(&sem));
    CHECK_ORDER("");
    weft_sim_unmask(outer);
    CHECK_ORDER("ul");
}

TEST(sim_irq_above_a_partial_mask_gets_in)
{
    weft_sim_mask_t mask = weft_sim_mask(100);
    CHECK_OK(weft_sim_irq_pend(&peer));
    CHECK_OK(weft_sim_irq_pend(&urgent));
    CHECK_ORDER("u");
    weft_sim_unmask(mask);
    CHECK_ORDER("p");
}

TEST(sim_irq_mask_forbids_blocking)
{
    for (unsigned priority = 0; WEFT_CHECKS && priority <= 255; priority += 255) {
        weft_sim_mask_t mask = weft_sim_mask((uint8_t)priority);
        CHECK_EQ(weft_sem_take(&sem, WEFT_FOREVER), -EPERM);
        CHECK_EQ(weft_sleep(1), -EPERM);
        weft_sim_unmask(mask);
    }
    CHECK_OK(weft_sem_give(&sem));
    CHECK_EQ(weft_sem_count(&sem), 1);
}

static uint64_t forget_to_unmask(void *unused)
{
    (void)unused;
    weft_sim_mask(WEFT_SIM_MASK_ALL);
    return 0;
}

TEST(sim_irq_mask_left_on_at_idle_is_a_panic)
{
    weft_timer_t timer = WEFT_TIMER_INIT(forget_to_unmask, NULL);
    CHECK_OK(weft_timer_start(&timer, 100, false));
    test_expect_panic(NULL, "left masked");
    weft_sleep(1000);
}

TEST(sim_irq_unmask_refuses_what_is_no_mask)
{
    test_expect_panic("main", "no mask");
    weft_sim_unmask(1000);
}

TEST(sim_irq_stays_pending_while_disabled)
{
    weft_sim_irq_enable(&peer, false);
    CHECK_OK(weft_sim_irq_start(&peer, weft_after(100), 100));
    CHECK_OK(weft_sleep(1050));
    CHECK_ORDER("");
    weft_sim_irq_enable(&peer, true);
    CHECK_ORDER("p");
    weft_sim_irq_stop(&peer);
}

TEST(sim_irq_stop_clears_the_pending_state)
{
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    CHECK_OK(weft_sim_irq_start(&peer, WEFT_NO_WAIT, 10));
    weft_sim_busy(100);
    weft_sim_irq_stop(&peer);
    weft_sim_unmask(mask);
    CHECK_OK(weft_sleep(100));
    CHECK_ORDER("");
}

TEST(sim_irq_one_shot_comes_once_and_a_start_replaces_it)
{
    CHECK_OK(weft_sim_irq_start(&peer, weft_after(100), 100));
    CHECK_OK(weft_sim_irq_start(&peer, weft_after(1000), 0));
    CHECK_OK(weft_sleep(900));
    CHECK_ORDER("");
    CHECK_OK(weft_sleep(10000));
    CHECK_ORDER("p");
}

TEST(sim_irq_period_does_not_drift_or_pile_up)
{
    weft_sim_irq_t irq;
    weft_sim_irq_init(&irq, count, 0);
    CHECK_OK(weft_sim_irq_start(&irq, weft_at(1000), 1000));
    CHECK_OK(weft_sleep_until(weft_at(100000500)));
    CHECK_EQ(calls, 100000);
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    weft_sim_busy(5000);
    weft_sim_unmask(mask);
    CHECK_EQ(calls, 100001);
    weft_sim_irq_init(&irq, count, 0);
    CHECK_OK(weft_sleep(5000));
    CHECK_EQ(calls, 100001);
}

TEST(sim_irq_without_a_handler_is_refused)
{
    weft_sim_irq_t irq = WEFT_SIM_IRQ_INIT(NULL, 0);
    CHECK_EQ(weft_sim_irq_start(&irq, WEFT_NO_WAIT, 0), -EINVAL);
    CHECK_EQ(weft_sim_irq_pend(&irq), -EINVAL);
    CHECK_EQ(weft_sim_irq_pend(NULL), -EINVAL);
}

TEST_PLAIN(sim_irq_comes_outside_a_run)
{
    CHECK_OK(weft_sim_irq_start(&peer, weft_after(10), 0));
    weft_sim_busy(100);
    CHECK_ORDER("p");
}

static void *give_from_a_thread(void *unused)
{
    weft_sem_give(&sem);
    return unused;
}

TEST(sim_refuses_a_second_thread)
{
    pthread_t thread;
    test_expect_panic(NULL, "second thread");
    CHECK_OK(pthread_create(&thread, NULL, give_from_a_thread, NULL));
    pthread_join(thread, NULL);
}

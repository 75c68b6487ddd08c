/* What a seed varies, and within which bounds. commands.sh shows that a seed repeats. */
#include "harness.h"

#include <weft/sim.h>

#define SEEDS 300U
#define LATEST_US 9U

static volatile unsigned place;
static unsigned landings;
static unsigned first_to_run;
static uint64_t ran_at;

static void note_place(void)
{
    landings |= 1U << place;
    ran_at = weft_now();
}

/* Nothing here takes a step but the kernel's calls. */
TEST(sim_seeds_land_interrupts_inside_each_kernel_call)
{
    weft_sim_irq_t irq = WEFT_SIM_IRQ_INIT(note_place, 0);
    weft_sem_t sem = WEFT_SEM_INIT(0);
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        weft_sim_set_seed(seed);
        ran_at = 0;
        place = 0;
        CHECK_OK(weft_sim_irq_start(&irq, weft_after(3), 0));
        while (*(volatile uint64_t *)&ran_at == 0) {
            place = 1;
            CHECK_OK(weft_sem_give(&sem));
            place = 2;
            CHECK_OK(weft_sem_take(&sem, WEFT_FOREVER));
            place = 3;
            weft_mutex_lock(&mutex);
            place = 4;
            weft_mutex_unlock(&mutex);
            place = 5;
            weft_yield();
        }
    }
    CHECK_EQ(landings | 1U, 0x3f);
}

static void note_first(unsigned who)
{
    first_to_run = first_to_run != 0 ? first_to_run : who;
}

static void note_1(void)
{
    note_first(1);
}

static void note_2(void)
{
    note_first(2);
}

/* Returns a bit for each that was first with some seed, when both had been raised. */
static unsigned winners(uint8_t first_priority, uint8_t second_priority, unsigned first_seed,
                        unsigned last_seed)
{
    weft_sim_irq_t first = WEFT_SIM_IRQ_INIT(note_1, first_priority);
    weft_sim_irq_t second = WEFT_SIM_IRQ_INIT(note_2, second_priority);
    unsigned seen = 0;
    for (unsigned seed = first_seed; seed <= last_seed; seed++) {
        weft_sim_set_seed(seed);
        first_to_run = 0;
        weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
        CHECK_OK(weft_sim_irq_pend(&first));
        CHECK_OK(weft_sim_irq_pend(&second));
        weft_sim_unmask(mask);
        seen |= first_to_run;
    }
    return seen;
}

TEST(sim_seeds_settle_ties_but_respect_priority)
{
    CHECK_EQ(winners(7, 7, 0, 0), 1);
    CHECK_EQ(winners(7, 7, 1, SEEDS), 3);
    CHECK_EQ(winners(7, 6, 0, SEEDS), 2);
}

TEST(sim_seeds_order_an_interrupt_and_a_deadline_either_way)
{
    weft_sim_irq_t irq = WEFT_SIM_IRQ_INIT(note_1, 0);
    unsigned seen = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        weft_sim_set_seed(seed);
        first_to_run = 0;
        weft_deadline_t deadline = weft_after(100);
        CHECK_OK(weft_sim_irq_start(&irq, deadline, 0));
        CHECK_OK(weft_sleep_until(deadline));
        note_2();
        weft_sim_busy(100);
        seen |= first_to_run;
    }
    CHECK_EQ(seen, 3);
}

static weft_deadline_t shared_deadline;

static void *sleep_and_note(void *who)
{
    CHECK_OK(weft_sleep_until(shared_deadline));
    note_first((unsigned)AS_NUMBER(who));
    return NULL;
}

TEST(sim_seeds_order_equal_deadlines_either_way)
{
    unsigned seen = 0;
    for (unsigned seed = 0; seed <= 20; seed++) {
        weft_sim_set_seed(seed);
        first_to_run = 0;
        shared_deadline = weft_after(1000);
        weft_fiber_t first = test_spawn(sleep_and_note, AS_POINTER(1), 0);
        test_join(test_spawn(sleep_and_note, AS_POINTER(2), 0));
        test_join(first);
        CHECK(seed != 0 || first_to_run == 1);
        seen |= first_to_run;
    }
    CHECK_EQ(seen, 3);
}

static uint64_t worst_lateness(uint32_t jitter_us)
{
    weft_sim_irq_t irq = WEFT_SIM_IRQ_INIT(note_place, 0);
    weft_sim_irq_set_jitter(&irq, jitter_us);
    uint64_t worst = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        weft_sim_set_seed(seed);
        uint64_t due = weft_now() + 100;
        CHECK_OK(weft_sim_irq_start(&irq, weft_at(due), 0));
        weft_sim_busy(200 + jitter_us);
        CHECK(ran_at >= due);
        worst = ran_at - due > worst ? ran_at - due : worst;
    }
    return worst;
}

TEST(sim_seeds_make_interrupts_late_within_bounds)
{
    uint64_t plain = worst_lateness(0);
    CHECK(plain > 0 && plain <= LATEST_US);
    uint64_t jittery = worst_lateness(1000);
    CHECK(jittery > 900 && jittery <= 1000 + LATEST_US);
}

TEST(sim_random_depends_on_the_seed_alone)
{
    weft_sim_set_seed(42);
    CHECK_EQ(weft_sim_seed(), 42);
    uint32_t first = weft_sim_random(UINT32_MAX);
    CHECK(weft_sim_random(UINT32_MAX) != first);
    weft_sim_set_seed(42);
    CHECK_OK(weft_sleep(10));
    CHECK_EQ(weft_sim_random(UINT32_MAX), first);
    weft_sim_set_seed(43);
    CHECK(weft_sim_random(UINT32_MAX) != first);
    CHECK_EQ(weft_sim_random(0), 0);
}

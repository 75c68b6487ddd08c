/* Fibers of different bands, which overlap as cooperative ones never do. */
#include "bugs.h"

static weft_mutex_t bus;
static weft_mutex_t settings;

static void lock_both(weft_mutex_t *first, weft_mutex_t *second)
{
    weft_mutex_lock(first);
    weft_mutex_lock(second);
    weft_mutex_unlock(second);
    weft_mutex_unlock(first);
}

static void *control(void *unused)
{
    for (int i = 0; i < 10; i++) {
        weft_sleep(1000);
        lock_both(&bus, &settings);
    }
    return unused;
}

static void on_tick(void)
{
}

/* The settings are saved once in the run, and the tick keeps the run alive. */
BUG(lock_order)
{
    every(1000, on_tick, 64);
    weft_fiber_t controller = start("control", control, WEFT_PRIORITY_URGENT(0));
    weft_sleep(4400);
    lock_both(fixed ? &bus : &settings, fixed ? &settings : &bus);
    weft_join(controller, NULL);
}

/* Nothing here is volatile, as befits data that only fibers share. */
static unsigned energy;

static void *meter(void *unused)
{
    for (int i = 0; i < 10; i++) {
        weft_sleep(1300);
        weft_mutex_lock(&settings);
        energy += 3;
        weft_mutex_unlock(&settings);
    }
    return unused;
}

BUG(one_side_forgets_the_mutex)
{
    weft_fiber_t other = start("meter", meter, WEFT_PRIORITY_URGENT(1));
    for (int i = 0; i < 10; i++) {
        weft_sleep(1000);
        if (fixed) {
            weft_mutex_lock(&settings);
        }
        energy += 2;
        if (fixed) {
            weft_mutex_unlock(&settings);
        }
    }
    weft_join(other, NULL);
    require(energy == 50, "some energy was not counted");
}

static volatile unsigned table[6];

static void *check_table(void *unused)
{
    for (int turn = 0; turn < 4; turn++) {
        weft_sleep(2900);
        if (fixed) {
            weft_preempt_disable();
        }
        unsigned sum = 0;
        for (size_t i = 0; i < 5; i++) {
            sum += table[i];
        }
        require(sum == table[5], "a good table failed its checksum");
        if (fixed) {
            weft_preempt_enable();
        }
    }
    return unused;
}

BUG(background_reads_while_cooperative_writes)
{
    weft_fiber_t checker = start("checker", check_table, WEFT_PRIORITY_BACKGROUND(0));
    for (size_t i = 0; i < 5; i++) {
        weft_sleep(2000);
        table[i] += 7;
        table[5] += 7;
    }
    weft_join(checker, NULL);
}

static volatile bool is_initialised;
static volatile unsigned initialisations;

static void use_radio(void)
{
    if (fixed) {
        weft_mutex_lock(&bus);
    }
    if (!is_initialised) {
        require(++initialisations == 1, "the radio was initialised twice");
        is_initialised = true;
    }
    if (fixed) {
        weft_mutex_unlock(&bus);
    }
}

static void *send_alert(void *unused)
{
    weft_sleep(8000);
    use_radio();
    return unused;
}

/* The first use comes once in the run. */
BUG(lazy_initialisation)
{
    weft_fiber_t alerter = start("alert", send_alert, WEFT_PRIORITY_URGENT(0));
    for (int i = 0; i < 10; i++) {
        weft_sleep(1500);
        use_radio();
    }
    weft_join(alerter, NULL);
}

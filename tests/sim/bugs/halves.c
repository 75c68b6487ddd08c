/* 64-bit accesses, which a Cortex-M makes in halves. Each twin also shares what must not tear. */
#include "bugs.h"

/* Other hooks than GCC's own for each access cannot tear one. */
#if !defined __clang__ && !TEST_SANITIZED

#define BEFORE_THE_CARRY (UINT32_MAX - 5U)

static volatile uint64_t count = BEFORE_THE_CARRY;

/* One word each on a chip, though both halves change here. */
static volatile long offset;
static void *volatile buffer;
static void *some_buffer;

static void change_words(void)
{
    offset = offset == 1 ? -2 : 1;
    buffer = buffer == NULL ? some_buffer : NULL;
}

static void check_words(void)
{
    long seen_offset = offset;
    void *seen_buffer = buffer;
    require(seen_offset >= -2 && seen_offset <= 1, "a long was torn");
    require(seen_buffer == NULL || seen_buffer == some_buffer, "a pointer was torn");
}

static void check_count(uint64_t seen)
{
    require(seen - BEFORE_THE_CARRY < 1000, "the halves are of two counts");
}

static void on_pulse(void)
{
    change_words();
    count++;
}

/* The carry comes once in the run. */
BUG(torn_read_of_64_bits)
{
    some_buffer = __builtin_frame_address(0);
    every(1000, on_pulse, 64);
    for (int i = 0; i < 10; i++) {
        weft_sleep(870);
        check_words();
        check_count(fixed ? __atomic_load_n(&count, __ATOMIC_RELAXED) : count);
    }
    require(count >> 32U == 1, "the carry was lost");
}

static volatile double setpoint = 0.1;

static void on_control_period(void)
{
    check_words();
    double seen = setpoint;
    require(seen == 0.1 || seen == -273.15, "the halves are of two setpoints");
}

/* It changes once in the run. */
BUG(torn_write_of_a_double)
{
    every(1000, on_control_period, 64);
    some_buffer = __builtin_frame_address(0);
    weft_sleep(2500);
    change_words();
    change_words();
    weft_critical_t earlier = enter_if_fixed();
    setpoint = -273.15;
    leave_if_fixed(earlier);
    weft_sleep(2500);
    require(setpoint == -273.15, "the setpoint was lost");
}

static void on_slow_pulse(void)
{
    if (fixed) {
        __atomic_fetch_add(&count, 3, __ATOMIC_RELAXED);
    } else {
        count += 3;
    }
}

static void on_capture(void)
{
    check_count(count);
}

BUG(torn_write_at_the_end_of_an_isr)
{
    every(1300, on_slow_pulse, 96);
    every(1000, on_capture, 32);
    weft_sleep(5000);
}

#endif

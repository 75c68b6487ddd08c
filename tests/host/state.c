/* What a thread has for itself, a fiber has too. tests/cxx has the C++ part. */
#include "state.h"

#include <fenv.h>

#if WEFT_LIBC_STATE

static void *keep_across_switches(void *which)
{
    check_state(0);
    set_state((int)AS_NUMBER(which));
    for (int round = 0; round < 3; round++) {
        weft_yield();
        check_state((int)AS_NUMBER(which));
        CHECK_OK(weft_sleep(10));
        check_state((int)AS_NUMBER(which));
    }
    return NULL;
}

/* Each part alone too, since the switch has a shorter way for a fiber that lacks it. */
TEST_PLAIN(host_each_part_of_its_state_stays_with_a_fiber)
{
    for (int parts = 0; parts <= ALL_PARTS; parts++) {
        set_state(0);
        CHECK_OK(weft_run(keep_across_switches, AS_POINTER(parts), NULL));
        check_state(0);
    }
}

TEST(host_fibers_do_not_see_the_state_of_others)
{
    weft_fiber_t fibers[TEST_FIBERS];
    set_state(ALL_PARTS);
    for (int i = 0; i < TEST_FIBERS; i++) {
        fibers[i] = test_spawn(keep_across_switches, AS_POINTER(1 << i & ALL_PARTS), 0);
    }
    for (int i = 0; i < TEST_FIBERS; i++) {
        test_join(fibers[i]);
        check_state(ALL_PARTS);
    }
}

static void *expect_the_modes_alone(void *unused)
{
    check_state(SSE_MODES | X87_MODES);
    set_state(0);
    return unused;
}

TEST_PLAIN(host_fibers_start_with_the_modes_of_the_caller_of_run)
{
    set_state(ALL_PARTS);
    CHECK_OK(weft_run(expect_the_modes_alone, NULL, NULL));
    check_state(ALL_PARTS);
}

static volatile long double extended = 1;

static void *raise_an_x87_flag(void *unused)
{
    extended /= extended - 1;
    return unused;
}

TEST(host_the_flag_of_another_fiber_neither_traps_nor_is_lost)
{
    set_x87_control(DEFAULT_X87 & ~FE_DIVBYZERO);
    test_join(test_spawn(raise_an_x87_flag, NULL, 0));
    extended = 2;
    extended *= extended;
    CHECK(extended == 4 && fetestexcept(FE_DIVBYZERO) != 0);
}

#else

static void *change_the_state_of_the_thread(void *unused)
{
    check_state(ALL_PARTS);
    set_state(0);
    return unused;
}

TEST(host_state_belongs_to_the_thread_without_the_option)
{
    set_state(ALL_PARTS);
    test_join(test_spawn(change_the_state_of_the_thread, NULL, 0));
    check_state(0);
}

#endif

/* Where the simulator follows Cortex-M and not its host. */
#include "../host/state.h"

#include <fenv.h>
#include <weft/sim.h>

static void change_modes_and_flags(void)
{
    check_state(ERRNO);
    CHECK_EQ(fetestexcept(FE_ALL_EXCEPT), 0);
    CHECK_OK(fesetround(FE_TOWARDZERO));
    CHECK_OK(feraiseexcept(FE_OVERFLOW));
    errno = 0;
    test_mark('i');
}

TEST(sim_an_isr_has_its_own_floating_point_state_and_shares_errno)
{
    static weft_sim_irq_t line = WEFT_SIM_IRQ_INIT(change_modes_and_flags, 1);
    set_state(SSE_MODES | X87_MODES);
    CHECK_OK(feclearexcept(FE_ALL_EXCEPT));
    CHECK_OK(feraiseexcept(FE_INVALID));
    errno = ERRNO;
    CHECK_OK(weft_sim_irq_pend(&line));
    CHECK_ORDER("i");
    check_state(SSE_MODES | X87_MODES);
    CHECK_EQ(fetestexcept(FE_ALL_EXCEPT), FE_INVALID);
}

TEST(sim_the_default_pool_runs_out)
{
    WEFT_STACK_POOL(pool, 2, 256);
    CHECK_OK(weft_spawn(NULL, return_argument, NULL, NULL));
    weft_stack_pool_set_default(&pool);
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, &(weft_options_t){.stack_size = 8192}),
             -EINVAL);
    for (int round = 0; round < 2; round++) {
        CHECK_OK(weft_spawn(NULL, return_argument, NULL, NULL));
        CHECK_OK(weft_spawn(NULL, return_argument, NULL, NULL));
        CHECK_EQ(weft_spawn(NULL, return_argument, NULL, NULL), -ENOMEM);
        weft_yield();
    }
    weft_stack_pool_set_default(NULL);
    CHECK_EQ(weft_spawn(NULL, return_argument, NULL, NULL), -ENOMEM);
}

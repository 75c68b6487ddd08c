/* CLOCK=systick: the library's own clock on a board, in place of common/tickless.c. */
#include "system_registers.h"

#include <weft/cortex_m.h>

#define TICK_US 1000U

void SysTick_Handler(void);
void SysTick_Handler(void)
{
    weft_clock_tick(TICK_US);
}

/* At the lowest priority, as CMSIS's SysTick_Config leaves it. */
void board_clock_start(void)
{
    SHPR3 |= SHPR3_SYSTICK_LOWEST;
    SYST_RVR = TICK_US * BOARD_CYCLES_PER_US - 1U;
    SYST_CVR = 0;
    SYST_CSR = SYST_CSR_RUN_AND_INTERRUPT;
}

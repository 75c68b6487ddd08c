/* CLOCK=systick: the library's own clock on a board, in place of common/tickless.c. */
#include "bare_metal.h"

#include <weft/cortex_m.h>

#ifndef BOARD_TICK_US
#define BOARD_TICK_US 1000U
#endif

#define SYST_CSR BOARD_WORD(0xE000E010U)
#define SYST_RVR BOARD_WORD(0xE000E014U)
#define SYST_CVR BOARD_WORD(0xE000E018U)
#define RUN_AND_INTERRUPT 7U
#define SHPR3 BOARD_WORD(0xE000ED20U)
#define SHPR3_SYSTICK_LOWEST 0xFF000000U

void SysTick_Handler(void);
void SysTick_Handler(void)
{
    weft_clock_tick(BOARD_TICK_US);
}

/* At the lowest priority, as CMSIS's SysTick_Config leaves it. */
void board_clock_start(void)
{
    SHPR3 |= SHPR3_SYSTICK_LOWEST;
    SYST_RVR = BOARD_TICK_US * BOARD_CYCLES_PER_US - 1U;
    SYST_CVR = 0;
    SYST_CSR = RUN_AND_INTERRUPT;
}

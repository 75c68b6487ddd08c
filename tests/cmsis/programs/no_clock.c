/* In place of the board's clock, so that osKernelStart starts SysTick as it does in a Cube project.
 */
#include <bare_metal.h>

uint32_t SystemCoreClock = BOARD_TICKS_PER_US * 1000000U;

void board_clock_start(void)
{
}

#include "firmware.h"

uint32_t period_us;
volatile uint32_t ticks;
void (*before_tick)(void);
void (*after_tick)(void);
bool forgets_to_tick;

void SysTick_Handler(void);
void SysTick_Handler(void)
{
    if (before_tick != NULL) {
        before_tick();
    }
    if (!forgets_to_tick) {
        weft_clock_tick(period_us);
    }
    if (after_tick != NULL) {
        after_tick();
    }
    ticks++;
}

void board_clock_start(void)
{
}

void start_systick(uint32_t us)
{
    period_us = us;
    SYST_RVR = us * BOARD_CYCLES_PER_US - 1;
    SYST_CVR = 0;
    SYST_CSR = SYST_CSR_RUN_AND_INTERRUPT;
}

void await_tick(void)
{
    for (uint32_t seen = ticks; ticks == seen;) {
    }
}

uint32_t counted_us(uint32_t since)
{
    return (board_counter() - since) / BOARD_TICKS_PER_US;
}

uint32_t origin_count;
uint64_t origin_us;

void start_and_mark_origin(void)
{
    SHPR3 |= SHPR3_SYSTICK_LOWEST;
    start_systick(PERIOD_US);
    await_tick();
    origin_count = board_counter();
    origin_us = weft_now();
}

void check_time(void)
{
    uint32_t earliest = counted_us(origin_count);
    uint64_t us = weft_now() - origin_us;
    CHECK(us + 2 >= earliest && us <= counted_us(origin_count) + 2);
}

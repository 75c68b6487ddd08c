/* CLOCK=systick: clock.h on the library's SysTick clock. The sweep needs the real SysTick for its
 * landings, so this copy of the clock sees one that runs but always shows the start of a period. */
#include "clock.h"

/* Left out, since a window that idles ends at its WFI. */
#define weft_cortex_m_idle_awake sweep_unused_idle

#include "../../ports/cortex-m/firmware.h"

#undef WEFT_SYST_CSR
#undef WEFT_SYST_RVR
#undef WEFT_SYST_CVR
#undef WEFT_ICSR_PENDSTSET
#undef WEFT_SHCSR_SYSTICKACT
#define WEFT_SYST_CSR WEFT_SYST_CSR_RUNS_AND_INTERRUPTS
#define WEFT_SYST_RVR 1000U
#define WEFT_SYST_CVR counter
#define WEFT_ICSR_PENDSTSET 0U
#define WEFT_SHCSR_SYSTICKACT 0U
#define weft_cortex_m_ipsr() 0U

static volatile uint32_t counter;

#include "../../ports/cortex-m/tick_clock.c" // NOLINT(bugprone-suspicious-include)

void board_clock_start(void);
void board_clock_start(void)
{
}

void clock_set(uint32_t us)
{
    uint32_t now = (uint32_t)weft_clock_now();
    if (us > now && tick.period != 0) {
        weft_clock_tick(us - now);
    } else if (us != now) {
        tick.last_wrap = tick.latest = us; /* a new play */
        tick.period = 1;
    }
}

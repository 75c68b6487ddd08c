/* A tickless clock from a counter that runs free and a one-shot timer. */
#include "bare_metal.h"

#include <weft/cortex_m.h>

/* The alarm comes at least this often to move the epoch on; a 25 MHz counter wraps in 171 s. */
#define LONGEST_ALARM_US 60000000U

/* The counter read `ticks` at time `us`. */
static struct {
    uint64_t us;
    uint32_t ticks;
} epoch;

uint64_t weft_clock_now(void)
{
    weft_key_t key = weft_port_lock(NULL);
    uint64_t us = epoch.us + (BOARD_COUNTER - epoch.ticks) / BOARD_TICKS_PER_US;
    weft_port_unlock(key);
    return us;
}

static void move_epoch(void)
{
    weft_key_t key = weft_port_lock(NULL);
    uint32_t us = (BOARD_COUNTER - epoch.ticks) / BOARD_TICKS_PER_US;
    epoch.ticks += us * BOARD_TICKS_PER_US;
    epoch.us += us;
    weft_port_unlock(key);
}

/* The timer counts from when it is started, so a deadline that passes meanwhile still fires. */
void weft_clock_alarm(uint64_t deadline)
{
    move_epoch();
    uint64_t now = weft_clock_now();
    if (deadline <= now) {
        weft_clock_interrupt();
        return;
    }
    uint32_t us = deadline - now < LONGEST_ALARM_US ? (uint32_t)(deadline - now) : LONGEST_ALARM_US;
    weft_key_t key = weft_port_lock(NULL);
    board_one_shot_start(BOARD_ALARM, us * BOARD_TICKS_PER_US);
    weft_port_unlock(key);
}

static void on_alarm(void)
{
    weft_clock_alarm(UINT64_MAX);
    weft_clock_interrupt();
}

void board_clock_start(void)
{
    epoch.us = 0;
    epoch.ticks = BOARD_COUNTER;
    board_irq_attach(BOARD_ALARM_IRQ, on_alarm);
    weft_clock_alarm(UINT64_MAX);
}

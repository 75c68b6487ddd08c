/* Arm's MPS2 boards: the console, a tickless clock, and the application's timer. */
#include "bare_metal.h"

#include <weft/cortex_m.h>

#define TICKS_PER_US 25U
#define COUNTER BOARD_WORD(0x40028018U)

struct uart {
    uint32_t data, state, control, interrupt, divider;
};
#define UART ((volatile struct uart *)0x40004000U)
#define UART_TX_FULL 1U
#define UART_TX_ENABLE 1U

struct timer {
    uint32_t control, value, reload, interrupt;
};
#define ALARM ((volatile struct timer *)0x40000000U)
#define ALARM_IRQ 8U
#define APP_TIMER ((volatile struct timer *)0x40001000U)
#define APP_TIMER_IRQ 9U
#define TIMER_RUN_AND_INTERRUPT 9U

/* The counter wraps in 171 s, so the alarm comes at least this often to move the epoch on. */
#define LONGEST_ALARM_US 60000000U

const uint32_t board_counter_hz = TICKS_PER_US * 1000000U;

/* The counter read `ticks` at time `us`. */
static struct {
    uint64_t us;
    uint32_t ticks;
} epoch;

static struct {
    board_handler_t handler;
    uint32_t period;
    uint32_t due;
} app_timer;

uint32_t board_counter(void)
{
    return COUNTER;
}

void board_console_put(char character)
{
    while ((UART->state & UART_TX_FULL) != 0) {
    }
    UART->data = (uint8_t)character;
}

/* Each interrupt sets its timer afresh: under -icount, QEMU drops periodic ones across WFI. */
static void set_timer(volatile struct timer *timer, uint32_t ticks)
{
    timer->control = 0;
    timer->interrupt = 1;
    timer->reload = 0;
    timer->value = ticks != 0 ? ticks : 1;
    timer->control = TIMER_RUN_AND_INTERRUPT;
}

uint64_t weft_clock_now(void)
{
    weft_key_t key = weft_port_lock(NULL);
    uint32_t elapsed = COUNTER - epoch.ticks;
    uint64_t us = epoch.us;
    weft_port_unlock(key);
    return us + elapsed / TICKS_PER_US;
}

static void move_epoch(void)
{
    weft_key_t key = weft_port_lock(NULL);
    uint32_t us = (COUNTER - epoch.ticks) / TICKS_PER_US;
    epoch.ticks += us * TICKS_PER_US;
    epoch.us += us;
    weft_port_unlock(key);
}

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
    set_timer(ALARM, us * TICKS_PER_US);
    weft_port_unlock(key);
}

static void on_alarm(void)
{
    weft_clock_alarm(UINT64_MAX);
    weft_clock_interrupt();
}

static void schedule_app_timer(void)
{
    app_timer.due += app_timer.period;
    uint32_t left = app_timer.due - COUNTER;
    if (left > app_timer.period) { /* late by more than a period */
        left = app_timer.period;
        app_timer.due = COUNTER + left;
    }
    set_timer(APP_TIMER, left);
}

static void on_app_timer(void)
{
    schedule_app_timer();
    app_timer.handler();
}

void board_timer_start(uint32_t period_us, board_handler_t handler)
{
    board_timer_stop();
    app_timer.handler = handler;
    app_timer.period = period_us * TICKS_PER_US;
    app_timer.due = COUNTER;
    board_irq_attach(APP_TIMER_IRQ, on_app_timer);
    schedule_app_timer();
}

void board_timer_stop(void)
{
    weft_key_t key = weft_port_lock(NULL);
    APP_TIMER->control = 0;
    APP_TIMER->interrupt = 1;
    board_irq_cancel(APP_TIMER_IRQ);
    weft_port_unlock(key);
}

void board_init(void)
{
    UART->divider = TICKS_PER_US * 1000000U / 115200U;
    UART->control = UART_TX_ENABLE;
    epoch.ticks = COUNTER;
    board_irq_attach(ALARM_IRQ, on_alarm);
    weft_clock_alarm(UINT64_MAX);
}

/* Words that a fiber shares with an ISR, or one ISR with another. */
#include "bugs.h"

static volatile unsigned backlog;
static volatile unsigned arrived;

static void on_arrival(void)
{
    arrived++;
    backlog++;
}

BUG(decrement_against_increment)
{
    weft_sim_irq_t *irq = every(730, on_arrival, 64);
    unsigned served = 0;
    while (served < 20) {
        weft_sleep(1000);
        while (backlog != 0) {
            weft_critical_t earlier = enter_if_fixed();
            backlog--;
            leave_if_fixed(earlier);
            served++;
        }
    }
    weft_sim_irq_stop(irq);
    require(served + backlog == arrived, "a request was lost");
}

#define BUTTON_PRESSED 1U

static volatile unsigned flags;

static void on_button(void)
{
    flags |= BUTTON_PRESSED;
}

/* The button is pressed once in the run. */
BUG(read_then_clear)
{
    once(7450, on_button);
    unsigned seen = 0;
    for (int i = 0; i < 20; i++) {
        weft_sleep(1000);
        if (fixed) {
            seen |= __atomic_exchange_n(&flags, 0, __ATOMIC_RELAXED);
        } else {
            seen |= flags;
            flags = 0;
        }
    }
    require((seen & BUTTON_PRESSED) != 0, "the press was lost");
}

static volatile uint32_t uptime_low = UINT32_MAX - 11;
static volatile uint32_t uptime_high;

static void on_uptime_tick(void)
{
    if (++uptime_low == 0) {
        uptime_high++;
    }
}

/* The low word wraps once in the run. */
BUG(torn_uptime)
{
    every(1000, on_uptime_tick, 64);
    uint64_t last = 0;
    for (int i = 0; i < 20; i++) {
        weft_sleep(870);
        uint32_t high;
        uint32_t low;
        do {
            high = uptime_high;
            low = uptime_low;
        } while (fixed && high != uptime_high);
        uint64_t now = (uint64_t)high << 32U | low;
        require(now >= last, "time ran backwards");
        last = now;
    }
}

static volatile struct {
    int current;
    int voltage;
} sample;

static void on_conversion(void)
{
    sample.current += 1;
    sample.voltage += 5;
}

BUG(torn_sample)
{
    every(310, on_conversion, 64);
    for (int i = 0; i < 10; i++) {
        weft_sleep(2000);
        weft_critical_t earlier = enter_if_fixed();
        int current = sample.current;
        int voltage = sample.voltage;
        leave_if_fixed(earlier);
        require(voltage == 5 * current, "the halves are of two samples");
    }
}

#define LED_PIN 0x01U
#define MOTOR_PIN 0x80U

static volatile unsigned output_port = MOTOR_PIN;

static void on_end_stop(void)
{
    output_port &= ~MOTOR_PIN;
}

/* The end stop is reached once in the run. */
BUG(port_read_modify_write)
{
    once(12345, on_end_stop);
    for (int i = 0; i < 10; i++) {
        weft_sleep(2500);
        weft_critical_t earlier = enter_if_fixed();
        output_port ^= LED_PIN;
        leave_if_fixed(earlier);
    }
    require((output_port & MOTOR_PIN) == 0, "the motor is on again");
}

static volatile unsigned errors;
static volatile unsigned uart_errors;
static volatile unsigned bus_errors;

static void on_uart_error(void)
{
    uart_errors++;
    weft_critical_t earlier = enter_if_fixed();
    errors++;
    leave_if_fixed(earlier);
}

static void on_bus_error(void)
{
    bus_errors++;
    errors++;
}

BUG(nested_interrupts)
{
    weft_sim_irq_t *uart = every(1130, on_uart_error, 96);
    weft_sim_irq_t *bus = every(4700, on_bus_error, 32);
    weft_sleep(20000);
    weft_sim_irq_stop(uart);
    weft_sim_irq_stop(bus);
    require(errors == uart_errors + bus_errors, "an error was not counted");
}

static volatile bool calibrated;
static volatile unsigned gain;

static void on_measurement(void)
{
    require(!calibrated || gain != 0, "the gain was used before it was set");
}

/* It is calibrated once in the run. */
BUG(flag_before_data)
{
    every(5000, on_measurement, 64);
    weft_sleep(11000);
    if (fixed) {
        gain = 12;
        calibrated = true;
    } else {
        calibrated = true;
        gain = 12;
    }
    weft_sleep(11000);
}

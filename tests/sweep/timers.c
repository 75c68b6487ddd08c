/* What actors do to a timer that fibers and interrupts share, and the audit of it. */
#include "clock.h"
#include "sweep.h"

static weft_timer_t timer;
WEFT_STACK(stack, STACK_BYTES);

static struct ledger {
    uint32_t changes, starts, calls;
    uint32_t not_before; /* of the last start */
    uint32_t calls_before_start;
    bool armed;     /* by the last change */
    bool contested; /* an interrupt made one during it, and either may have won */
} ledger;

static uint64_t on_timer(void *unused)
{
    (void)unused;
    audit_turn(NULL);
    EXPECT(weft_now() >= START_US + DELAY_US, "the timer was early");
    EXPECT(++ledger.calls <= ledger.starts, "the timer fired without a start");
    return 0;
}

static int change(int (*call)(weft_timer_t *), bool arms)
{
    weft_key_t key = weft_port_lock(NULL);
    uint32_t number = ++ledger.changes;
    uint32_t calls = ledger.calls;
    ledger.starts += arms;
    weft_port_unlock(key);
    uint32_t now = (uint32_t)weft_now();

    int result = call(&timer);

    key = weft_port_lock(NULL);
    ledger.contested = ledger.changes != number && ledger.armed != arms;
    ledger.armed = arms;
    ledger.not_before = now + DELAY_US;
    ledger.calls_before_start = calls;
    weft_port_unlock(key);
    return result;
}

/* An interrupt that lands on a stop may find it waiting. The stop has then won. */
static int start_unless_stopping(weft_timer_t *which)
{
    int result = weft_timer_start(which, DELAY_US, false);
    return result == -WEFT_ECANCELED ? 0 : result;
}

static int run_start(struct actor *actor)
{
    (void)actor;
    return change(start_unless_stopping, true);
}

static int run_cancel(struct actor *actor)
{
    (void)actor;
    return change(weft_timer_cancel, false);
}

static int run_stop(struct actor *actor)
{
    (void)actor;
    return change(weft_timer_stop, false);
}

static int run_use_fiber(struct actor *actor)
{
    (void)actor;
    static const weft_options_t fiber = {.stack = stack, .stack_size = sizeof stack};
    weft_timer_init(&timer, on_timer, NULL, &fiber);
    return 0;
}

const struct action start_timer = {.run = run_start};
const struct action cancel_timer = {.run = run_cancel};
const struct action stop_timer_for_good = {.run = run_stop, .switches = true};
const struct action use_timer_fiber = {.run = run_use_fiber};

void reset_timer(void)
{
    ledger = (struct ledger){0};
    weft_timer_init(&timer, on_timer, NULL, NULL);
}

/* A timer that was left in a list or in the sleep queue would keep weft_run from returning. */
void audit_timer(void)
{
    if (ledger.changes == 0) {
        return;
    }
    bool armed = weft_timer_is_armed(&timer);
    bool has_fired = ledger.calls != ledger.calls_before_start && weft_now() >= ledger.not_before;
    EXPECT(ledger.contested || (ledger.armed ? armed || has_fired : !armed), "a change was lost");
    uint32_t calls = ledger.calls;
    clock_set((uint32_t)weft_now() + 2U * DELAY_US);
    weft_yield();
    EXPECT(ledger.calls == calls + armed, "the timer did not do what its state said");
    EXPECT(!weft_timer_is_armed(&timer), "the timer is still armed");
}

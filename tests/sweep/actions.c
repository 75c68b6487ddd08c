/* What actors do to one semaphore, channel, set of events and timer, and the ledger of it. */
#include "../../kernel/core/records.h"
#include "clock.h"
#include "sweep.h"

#define CONSUMED_FLAG 1U
#define OBSERVED_FLAG 2U
#define MAX_ITEMS 16U

struct item {
    uint32_t number, inverse;
};

static weft_sem_t sem, timer_fired;
static weft_chan_t chan;
static struct item buffer[2];
static size_t capacity;
static weft_events_t events;
static weft_timer_t timer;
WEFT_STACK(timer_stack, STACK_BYTES);

static struct ledger {
    uint32_t given, taken;
    uint32_t items, sent[MAX_ITEMS], received[MAX_ITEMS], dropped;
    uint32_t sets, consumed;
    uint32_t senders; /* whose calls are under way */
    uint32_t timer_calls;
    bool closed;
} ledger;

/* Fibers and both interrupts write the ledger. Returns the entry as it was. */
static uint32_t enter(uint32_t *entry, int change)
{
    weft_key_t key = weft_port_lock(NULL);
    uint32_t before = *entry;
    *entry = before + (uint32_t)change;
    weft_port_unlock(key);
    return before;
}

static int enter_if_done(int result, uint32_t *entry, int change)
{
    enter(entry, result == 0 ? change : 0);
    return result;
}

/* Fibers. */

static int run_yield(struct actor *actor)
{
    (void)actor;
    weft_yield();
    return 0;
}

static int run_leave(struct actor *actor)
{
    (void)actor;
    return 0;
}

static int run_join(struct actor *actor)
{
    struct actor *subject = first_actor_in(SUBJECT);
    void *value = NULL;
    int result = weft_join_until(subject->fiber, &value, actor->deadline);
    subject->joined = result == 0 && value == subject;
    return result;
}

static int run_raise(struct actor *actor)
{
    (void)actor;
    struct actor *waiter = last_actor_in(PARKED);
    waiter->requeued = true;
    waiter->role.priority = WEFT_PRIORITY_MAX;
    return weft_set_priority(waiter->fiber, WEFT_PRIORITY_MAX);
}

static int interrupt(struct actor *target)
{
    *(target->done ? &target->maybe_interrupted : &target->interrupted) = true;
    int result = weft_interrupt(target->fiber, EINTR);
    return result == -ESRCH && target->done ? 0 : result;
}

static int run_interrupt_subject(struct actor *actor)
{
    (void)actor;
    return interrupt(first_actor_in(SUBJECT));
}

static int run_interrupt_waiter(struct actor *actor)
{
    (void)actor;
    return interrupt(first_actor_in(PARKED));
}

const struct action yield = {.run = run_yield, .switches = true};
const struct action leave = {.run = run_leave};
const struct action join_subject = {.run = run_join, .switches = true};
const struct action raise_last_waiter = {.run = run_raise};
const struct action interrupt_subject = {.run = run_interrupt_subject};
const struct action interrupt_waiter = {.run = run_interrupt_waiter};

/* The semaphore. */

static int run_take(struct actor *actor)
{
    return enter_if_done(weft_sem_take(&sem, actor->deadline), &ledger.taken, 1);
}

static bool can_take(const struct actor *actor)
{
    (void)actor;
    return weft_sem_count(&sem) != 0;
}

static int run_give(struct actor *actor)
{
    (void)actor;
    return enter_if_done(weft_sem_give(&sem), &ledger.given, 1);
}

static int run_give_three(struct actor *actor)
{
    (void)actor;
    return enter_if_done(weft_sem_give_many(&sem, 3), &ledger.given, 3);
}

const struct action take = {run_take, can_take, &give, true};
const struct action give = {.run = run_give};
const struct action give_three = {.run = run_give_three};

/* The channel. */

static struct item new_item(void)
{
    uint32_t number = enter(&ledger.items, 1);
    EXPECT(number < MAX_ITEMS, "too many items for the ledger");
    return (struct item){number, ~number};
}

static int note_receipt(int result, const struct item *item)
{
    if (result == 0) {
        EXPECT(item->number < MAX_ITEMS && item->inverse == ~item->number, "an item was torn");
        enter(&ledger.received[item->number], 1);
    }
    return result;
}

static int send_to(bool front, const struct actor *actor)
{
    struct item item = new_item();
    enter(&ledger.senders, 1);
    int result = front ? weft_chan_send_front(&chan, &item, actor->deadline)
                       : weft_chan_send(&chan, &item, actor->deadline);
    enter(&ledger.senders, -1);
    return enter_if_done(result, &ledger.sent[item.number], 1);
}

static int run_send(struct actor *actor)
{
    return send_to(false, actor);
}

static int run_send_front(struct actor *actor)
{
    return send_to(true, actor);
}

static int run_overwrite(struct actor *actor)
{
    (void)actor;
    struct item item = new_item();
    int result = weft_chan_overwrite(&chan, &item);
    enter(&ledger.dropped, result == 1);
    return enter_if_done(result == 1 ? 0 : result, &ledger.sent[item.number], 1);
}

static int run_reset(struct actor *actor)
{
    (void)actor;
    enter(&ledger.dropped, (int)weft_chan_reset(&chan));
    return 0;
}

static int run_peek(struct actor *actor)
{
    struct item item = {0, 0};
    int result = weft_chan_peek(&chan, &item, actor->deadline);
    EXPECT(result != 0 || item.inverse == ~item.number, "a torn item was seen");
    return result;
}

static bool can_send(const struct actor *actor)
{
    (void)actor;
    return ledger.closed || weft_chan_count(&chan) < capacity;
}

static int run_receive(struct actor *actor)
{
    struct item item = {0, 0};
    return note_receipt(weft_chan_recv(&chan, &item, actor->deadline), &item);
}

static bool can_receive(const struct actor *actor)
{
    (void)actor;
    return ledger.closed || weft_chan_count(&chan) != 0 || ledger.senders != 0;
}

static int run_close(struct actor *actor)
{
    (void)actor;
    ledger.closed = true;
    weft_chan_close(&chan);
    return 0;
}

bool channel_is_closed(void)
{
    return ledger.closed;
}

const struct action send = {run_send, can_send, &receive, true};
const struct action receive = {run_receive, can_receive, &send, true};
const struct action send_front = {run_send_front, can_send, &receive, true};
const struct action peek = {run_peek, can_receive, &send, true};
const struct action overwrite = {.run = run_overwrite};
const struct action reset_channel = {.run = run_reset};
const struct action close_channel = {.run = run_close};

/* The events. */

static int await_flag(const struct actor *actor, uint32_t flag, unsigned mode)
{
    uint32_t matched = 0;
    int result = weft_events_wait(&events, flag, mode, &matched, actor->deadline);
    EXPECT(matched == (result == 0 ? flag : 0), "the wrong flags were reported");
    return result;
}

static int run_observe(struct actor *actor)
{
    return await_flag(actor, OBSERVED_FLAG, WEFT_EVENTS_ANY);
}

static bool can_observe(const struct actor *actor)
{
    (void)actor;
    return (events.flags_ & OBSERVED_FLAG) != 0;
}

static int run_consume(struct actor *actor)
{
    int result = await_flag(actor, CONSUMED_FLAG, WEFT_EVENTS_CONSUME);
    return enter_if_done(result, &ledger.consumed, 1);
}

/* Two sets merge only while nobody waits to consume the first, which no scenario allows. */
static bool can_consume(const struct actor *actor)
{
    (void)actor;
    return ledger.consumed < ledger.sets;
}

static int set_flags(uint32_t flags)
{
    enter(&ledger.sets, 1);
    weft_events_set(&events, flags);
    return 0;
}

static int run_set_consumed(struct actor *actor)
{
    (void)actor;
    return set_flags(CONSUMED_FLAG);
}

static int run_set_both(struct actor *actor)
{
    (void)actor;
    return set_flags(CONSUMED_FLAG | OBSERVED_FLAG);
}

const struct action observe = {run_observe, can_observe, &set_both, true};
const struct action consume = {run_consume, can_consume, &set_consumed, true};
const struct action set_consumed = {.run = run_set_consumed};
const struct action set_both = {.run = run_set_both};

/* Select. */

static int run_select_input(struct actor *actor)
{
    struct item item = {0, 0};
    weft_case_t cases[] = {weft_case_take(&sem), weft_case_recv(&chan, &item),
                           weft_case_events(&events, CONSUMED_FLAG, WEFT_EVENTS_CONSUME, NULL)};
    int chosen = weft_select(cases, 3, actor->deadline);
    if (chosen < 0) {
        return chosen;
    }
    int result = cases[chosen].result;
    return chosen == 1 ? note_receipt(result, &item)
                       : enter_if_done(result, chosen == 0 ? &ledger.taken : &ledger.consumed, 1);
}

static bool can_select_input(const struct actor *actor)
{
    return can_take(actor) || can_receive(actor) || can_consume(actor);
}

static int run_select_output(struct actor *actor)
{
    struct item item = new_item();
    weft_case_t cases[] = {weft_case_take(&sem), weft_case_send(&chan, &item)};
    int chosen = weft_select(cases, 2, actor->deadline);
    return chosen < 0 ? chosen
                      : enter_if_done(cases[chosen].result,
                                      chosen == 0 ? &ledger.taken : &ledger.sent[item.number], 1);
}

static bool can_select_output(const struct actor *actor)
{
    return can_take(actor) || can_send(actor);
}

const struct action select_input = {run_select_input, can_select_input, &give, true};
const struct action select_output = {run_select_output, can_select_output, &receive, true};

/* Time. */

static int run_tick(struct actor *actor)
{
    (void)actor;
    clock_set((uint32_t)weft_now() + 2U * DELAY_US);
    return 0;
}

static int run_tick_and_yield(struct actor *actor)
{
    run_tick(actor);
    return run_yield(actor);
}

static int run_sleep(struct actor *actor)
{
    int result = weft_sleep_until(actor->deadline);
    return result == 0 ? -ETIMEDOUT : result; /* audited as a wait that ran out */
}

static bool never(const struct actor *actor)
{
    (void)actor;
    return false;
}

static bool timer_is_due(const struct actor *actor)
{
    (void)actor;
    return timer.timeout_.deadline <= weft_now();
}

static uint64_t on_timer(void *unused)
{
    (void)unused;
    audit_turn(NULL);
    EXPECT(weft_now() >= START_US + DELAY_US, "the timer was early");
    EXPECT(ledger.timer_calls++ == 0, "the timer fired twice");
    weft_sem_give(&timer_fired);
    return 0;
}

static int await_timer_with(const weft_options_t *fiber)
{
    weft_timer_init(&timer, on_timer, NULL, fiber);
    EXPECT(weft_timer_start(&timer, DELAY_US, false) == 0, "the timer did not start");
    int result = weft_sem_take(&timer_fired, WEFT_FOREVER);
    EXPECT(weft_timer_stop(&timer) == 0, "the timer did not stop");
    return result;
}

static int run_await_timer(struct actor *actor)
{
    (void)actor;
    return await_timer_with(NULL);
}

static int run_await_timer_fiber(struct actor *actor)
{
    (void)actor;
    static const weft_options_t fiber = {.stack = timer_stack, .stack_size = sizeof timer_stack};
    return await_timer_with(&fiber);
}

const struct action tick = {.run = run_tick};
const struct action tick_and_yield = {.run = run_tick_and_yield, .switches = true};
const struct action sleep = {run_sleep, never, &tick, true};
const struct action await_timer = {run_await_timer, timer_is_due, &tick, true};
const struct action await_timer_fiber = {run_await_timer_fiber, timer_is_due, &tick, true};

void reset_objects(size_t channel_capacity)
{
    /* So that select, suspension and the sleep queue take one path in every play. */
    weft_the_vcpu.suspended = NULL;
    weft_the_vcpu.random_state = 0;
    weft_the_vcpu.sleepers.arrivals = 0;
    weft_the_vcpu.sleepers.unsorted_timers = 0;
    clock_set(START_US);
    ledger = (struct ledger){0};
    capacity = channel_capacity;
    weft_sem_init(&sem, 0);
    weft_sem_init(&timer_fired, 0);
    weft_chan_init(&chan, buffer, sizeof buffer[0], capacity);
    weft_events_init(&events, 0);
}

void audit_objects(void)
{
    EXPECT(ledger.given == ledger.taken + weft_sem_count(&sem), "permits were not conserved");
    uint32_t flag_left = weft_events_get(&events) & CONSUMED_FLAG;
    EXPECT(ledger.sets == ledger.consumed + flag_left, "a flag was lost or consumed twice");
    struct item item = {0, 0};
    while (note_receipt(weft_chan_recv(&chan, &item, WEFT_NO_WAIT), &item) == 0) {
    }
    uint32_t missing = 0;
    for (size_t i = 0; i < ledger.items; i++) {
        EXPECT(ledger.sent[i] >= ledger.received[i], "an item was made up");
        missing += ledger.sent[i] - ledger.received[i];
    }
    EXPECT(missing == ledger.dropped, "an item was lost");
}

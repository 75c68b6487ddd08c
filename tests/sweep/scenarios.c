/* What is swept, and by which handlers. A handler that does one thing is there because a second
 * wake-up would hide the loss of the first. */
#include "sweep.h"

// clang-format off
static const struct handler all =
    {"give, send and interrupt", {&give, &send, &interrupt_subject}, false};
static const struct handler all_late =
    {"the same at PendSV's priority", {&give, &send, &interrupt_subject}, true};
static const struct handler gives = {"give", {&give}, false};
static const struct handler gives_many = {"give many", {&give_three}, false};
static const struct handler takes = {"take", {&take}, false};
static const struct handler sends = {"send", {&send}, false};
static const struct handler receives = {"receive", {&receive}, false};
static const struct handler closes = {"close", {&close_channel}, false};
static const struct handler overwrites = {"overwrite", {&overwrite}, false};
static const struct handler resets = {"peek and reset", {&peek, &reset_channel}, false};
static const struct handler writes = {"write", {&write_stream}, false};
static const struct handler reads = {"read", {&read_stream}, false};
static const struct handler advances = {"advance", {&advance_stream}, false};
static const struct handler ends = {"close the stream", {&close_stream}, false};
static const struct handler sets = {"set", {&set_consumed}, false};
static const struct handler consumes = {"consume", {&consume}, false};
static const struct handler ticks = {"deadline", {&tick}, false};
static const struct handler starts = {"start the timer", {&start_timer}, false};
static const struct handler cancels = {"cancel the timer", {&cancel_timer}, false};
static const struct handler races =
    {"deadline, give and interrupt", {&tick, &give, &interrupt_subject}, false};
static const struct handler interrupts = {"interrupt", {&interrupt_subject}, false};
static const struct handler evicts = {"interrupt a waiter", {&interrupt_waiter}, false};
static const struct handler meddles =
    {"give, send and interrupt a waiter", {&give, &send, &interrupt_waiter}, false};

#define ROLE(place, action, priority) {place, &(action), priority, false}
#define TIMED(place, action, priority) {place, &(action), priority, true}

/* An operation that pauses between waiters, from a fiber and then from an interrupt. */
#define PAUSING(name, action, handlers, capacity, ...) \
    {name, {__VA_ARGS__, ROLE(SUBJECT, action, 0)}, {LIST handlers}, capacity, false}, \
    {name " from an interrupt", {__VA_ARGS__, ROLE(NESTED, action, 0)}, \
     {LIST handlers}, capacity, false}
#define LIST(...) __VA_ARGS__

/* The name, the roles, the handlers, the channel's capacity, and whether the core sleeps. */
const struct scenario scenarios[] = {
    {"yield",
     {ROLE(PARKED, take, 1), ROLE(PARKED, receive, -1), ROLE(SUBJECT, yield, 0),
      ROLE(FOLLOWER, yield, 0), ROLE(FOLLOWER, yield, 0)},
     {&all, &all_late, &gives}, 0, false},
    {"take a permit",
     {ROLE(SETUP, give, 0), ROLE(SUBJECT, take, 0)},
     {&all, &takes}, 1, false},
    {"take and block",
     {ROLE(SUBJECT, take, 0)},
     {&all, &all_late, &gives, &interrupts}, 1, false},
    {"take ahead of others",
     {ROLE(PARKED, take, -1), ROLE(PARKED, take, 1), ROLE(PARKED, take, -2),
      ROLE(SUBJECT, take, 1)},
     {&all, &gives, &gives_many, &evicts}, 1, false},
    {"take with a deadline",
     {TIMED(SUBJECT, take, 0)},
     {&all, &gives, &ticks, &races}, 1, false},
    {"take runs out",
     {TIMED(PARKED, take, 1), ROLE(PARKED, take, 0), ROLE(SUBJECT, tick_and_yield, 0)},
     {&meddles, &gives, &evicts}, 1, false},
    {"give to nobody",
     {ROLE(SUBJECT, give, 0)},
     {&all, &takes}, 1, false},
    {"give to a waiter",
     {ROLE(PARKED, take, 1), ROLE(SUBJECT, give, 0)},
     {&all, &evicts}, 1, false},
    {"give to one of two",
     {TIMED(PARKED, take, 1), ROLE(PARKED, take, 0), ROLE(SUBJECT, give, 0)},
     {&meddles, &gives, &ticks}, 1, false},
    {"give from an interrupt",
     {ROLE(PARKED, take, 1), ROLE(PARKED, receive, 0), ROLE(NESTED, give, 0)},
     {&meddles, &gives}, 0, false},
    {"send to the buffer",
     {ROLE(SUBJECT, send, 0)},
     {&all, &receives, &closes}, 2, false},
    {"send to a receiver",
     {ROLE(PARKED, receive, 1), ROLE(SUBJECT, send, 0)},
     {&all, &sends, &closes, &evicts}, 0, false},
    {"send and block",
     {ROLE(SETUP, send, 0), ROLE(PARKED, send, -1), ROLE(SUBJECT, send, 0)},
     {&all, &receives, &closes}, 1, false},
    {"receive from a sender",
     {ROLE(PARKED, send, 1), ROLE(SUBJECT, receive, 0)},
     {&all, &receives, &evicts}, 0, false},
    {"receive and block",
     {ROLE(SUBJECT, receive, 0)},
     {&all, &sends, &closes}, 1, false},
    {"peek and block",
     {ROLE(SUBJECT, peek, 0)},
     {&overwrites, &closes}, 1, false},
    {"send past a peeker",
     {ROLE(PARKED, peek, 1), ROLE(SUBJECT, send, 0)},
     {&overwrites, &closes}, 2, false},
    {"overwrite for a receiver",
     {ROLE(PARKED, peek, 1), ROLE(PARKED, receive, 0), ROLE(SUBJECT, overwrite, 0)},
     {&sends, &closes}, 1, false},
    {"send to the front and block",
     {ROLE(SETUP, send, 0), ROLE(SUBJECT, send_front, 0)},
     {&receives, &closes}, 1, false},
    {"reset under senders",
     {ROLE(SETUP, send, 0), ROLE(PARKED, send_front, 1), ROLE(PARKED, send, 0),
      ROLE(SUBJECT, reset_channel, 0)},
     {&overwrites, &resets, &closes}, 1, false},
    {"read and block",
     {TIMED(SUBJECT, read_stream, 0)},
     {&writes, &ends, &ticks}, 0, false},
    {"read under a device",
     {ROLE(SETUP, advance_stream, 0), ROLE(SUBJECT, read_stream, 0)},
     {&advances}, 0, false},
    {"write to a reader",
     {ROLE(PARKED, read_stream, 1), ROLE(SUBJECT, write_stream, 0)},
     {&writes, &ends, &evicts}, 0, false},
    {"write and block",
     {ROLE(SUBJECT, overfill_stream, 0)},
     {&reads, &ends, &interrupts}, 0, false},
    {"select on a stream",
     {ROLE(SUBJECT, select_stream, 0)},
     {&writes}, 0, false},
    {"wait for events",
     {ROLE(PARKED, consume, -1), ROLE(SUBJECT, consume, 0)},
     {&all, &sets}, 1, false},
    {"select and block",
     {TIMED(SUBJECT, select_input, 0)},
     {&all, &gives, &sends, &sets, &interrupts, &ticks}, 0, false},
    {"select to send",
     {ROLE(PARKED, send, -1), ROLE(SUBJECT, select_output, 0)},
     {&all, &receives, &closes}, 0, false},
    {"select is woken",
     {ROLE(PARKED, select_input, 1), ROLE(PARKED, receive, 0), ROLE(SUBJECT, give, 0)},
     {&meddles, &sends, &sets}, 1, false},
    {"change a waiter's priority",
     {ROLE(PARKED, take, 1), ROLE(PARKED, take, 0), ROLE(PARKED, take, -1),
      ROLE(SUBJECT, raise_last_waiter, 0)},
     {&gives, &gives_many, &evicts}, 0, false},
    {"exit",
     {ROLE(PARKED, join_subject, 1), ROLE(PARKED, take, 0), ROLE(SUBJECT, leave, 0)},
     {&all, &gives, &evicts}, 1, false},
    {"exit through the idle context",
     {ROLE(PARKED, take, 1), ROLE(PARKED, receive, 0), ROLE(NESTED, send, 0)},
     {&all, &all_late, &gives}, 1, false},
    {"sleep",
     {TIMED(SUBJECT, sleep, 0)},
     {&all, &ticks}, 1, false},
    {"arm a timer",
     {ROLE(PARKED, take, 0), ROLE(SUBJECT, await_timer, 0)},
     {&all, &ticks}, 1, false},
    {"arm a timer with a fiber",
     {ROLE(SUBJECT, await_timer_fiber, 0)},
     {&all, &ticks}, 1, false},
    {"a timer fires",
     {ROLE(PARKED, await_timer, 1), ROLE(PARKED, take, 0), ROLE(SUBJECT, tick_and_yield, 0)},
     {&meddles, &gives}, 1, false},
    {"restart a timer",
     {ROLE(SETUP, start_timer, 0), ROLE(SUBJECT, start_timer, 0)},
     {&starts, &cancels}, 0, false},
    {"stop a timer",
     {ROLE(SETUP, start_timer, 0), ROLE(SUBJECT, stop_timer_for_good, 0)},
     {&starts, &cancels}, 0, false},
    {"start a timer from an interrupt",
     {ROLE(NESTED, start_timer, 0)},
     {&starts, &cancels}, 0, false},
    {"change a timer as it fires",
     {ROLE(SETUP, start_timer, 0), ROLE(SUBJECT, tick_and_yield, 0)},
     {&starts, &cancels}, 0, false},
    {"start a timer's fiber",
     {ROLE(SETUP, use_timer_fiber, 0), ROLE(SUBJECT, start_timer, 0)},
     {&cancels}, 0, false},
    {"stop a timer's fiber",
     {ROLE(SETUP, use_timer_fiber, 0), ROLE(SETUP, start_timer, 0),
      ROLE(SUBJECT, stop_timer_for_good, 0)},
     {&starts}, 0, false},
    {"change a timer as its fiber calls and ends",
     {ROLE(SETUP, use_timer_fiber, 0), ROLE(SETUP, start_timer, 0),
      ROLE(SUBJECT, tick_and_yield, 0)},
     {&starts, &cancels}, 0, false},
    {"take into WFI",
     {TIMED(SUBJECT, take, 0)},
     {&all, &all_late, &gives, &interrupts, &ticks}, 1, true},
    PAUSING("give many", give_three, (&gives, &takes, &evicts), 0,
     ROLE(PARKED, take, 0), ROLE(PARKED, take, 1), ROLE(PARKED, take, 0), ROLE(PARKED, take, -1)),
    PAUSING("set events", set_both, (&sets, &consumes, &evicts), 0,
     ROLE(PARKED, consume, 0), ROLE(PARKED, observe, 1), ROLE(PARKED, consume, -1)),
    PAUSING("close on receivers", close_channel, (&sends, &closes, &evicts), 1,
     ROLE(PARKED, receive, 0), ROLE(PARKED, receive, 1)),
    PAUSING("close on senders", close_channel, (&receives, &evicts), 1,
     ROLE(SETUP, send, 0), ROLE(PARKED, send, 0), ROLE(PARKED, send, 1)),
    PAUSING("refill", receive, (&sends, &receives, &closes, &evicts), 1,
     ROLE(SETUP, send, 0), ROLE(PARKED, send, 1), ROLE(PARKED, send, 0), ROLE(PARKED, send, 1)),
};

static const struct handler locks = {"lock", {&use_mutex}, false};

const struct scenario intrusions[] = {
    {"lock and unlock",
     {ROLE(SUBJECT, use_mutex, 0)},
     {&locks}, 0, false},
    {"hand over a mutex",
     {ROLE(SUBJECT, hand_over_mutex, 0), ROLE(FOLLOWER, use_mutex, 0)},
     {&locks}, 0, false},
    {"wait for a condition",
     {ROLE(SUBJECT, await_signal, 0), ROLE(FOLLOWER, use_mutex, -1)},
     {&locks}, 0, false},
    {"spawn and join",
     {ROLE(PARKED, take, 1), ROLE(SUBJECT, spawn_child, 0)},
     {&gives}, 0, false},
    {"suspend a waiter",
     {TIMED(PARKED, take, 1), ROLE(SUBJECT, suspend_waiter, 0)},
     {&gives, &ticks, &evicts}, 0, false},
    {"exit from the stack that a timer wants",
     {ROLE(SUBJECT, leave_stack_to_timer, 0)},
     {&ticks}, 0, false},
};
// clang-format on

const size_t scenario_count = sizeof scenarios / sizeof scenarios[0];
const size_t intrusion_count = sizeof intrusions / sizeof intrusions[0];

/* The interrupt sweep. A scenario is played once for each instruction of its window, with an
 * interrupt landing on that instruction, and audited each time. The window opens just before the
 * subject's action, and closes when every actor has ended or blocked.
 *
 * With a plus before the mode the vCPU preempts, and the interrupt only wakes an urgent fiber, the
 * intruder. That does what the handler would have, and then what only a fiber can.
 *
 * Time stands still until an actor moves it, so every play takes the same path up to its landing.
 * verify.py compares the stacked PCs with a trace of that path, to show that none was skipped. */
#ifndef SWEEP_H
#define SWEEP_H

#include <weft.h>

#define MAX_ROLES 5
#define MAX_HANDLERS 6
#define MAX_HANDLER_ACTIONS 3
#define MAX_ACTORS (MAX_ROLES + MAX_HANDLER_ACTIONS)

/* QEMU is slow in the page of an MPU region, so the frames avoid it where there is room. */
#define STACK_BYTES (__ARM_ARCH > 6 ? 3584 : 448)

#define INTRUDER_PRIORITY WEFT_PRIORITY_URGENT(0)

#define START_US 1000U
#define DELAY_US 500U

enum place {
    SETUP,    /* the director acts first of all, without waiting */
    PARKED,   /* a fiber that has blocked before the window opens */
    SUBJECT,  /* the fiber that opens the window */
    NESTED,   /* the same, but it acts from an interrupt of lower priority */
    FOLLOWER, /* a fiber that first runs inside the window */
    HANDLER,  /* the interrupt that lands */
};

struct actor;

struct action {
    int (*run)(struct actor *actor);
    /* Only for one that may block: whether it should have ended, and what makes it end. */
    bool (*can_proceed)(const struct actor *actor);
    const struct action *release;
    bool switches; /* it may give up the CPU */
};

struct role {
    enum place place;
    const struct action *action;
    int8_t priority;
    bool timed;
};

struct handler {
    const char *name;
    const struct action *actions[MAX_HANDLER_ACTIONS];
    bool least_urgent; /* it has the priority of PendSV, and not the highest */
};

struct scenario {
    const char *name;
    struct role roles[MAX_ROLES];
    const struct handler *handlers[MAX_HANDLERS];
    uint8_t capacity; /* of the channel */
    bool idles;       /* the director blocks too, so the core goes to sleep */
};

/* The registers that a call preserves: r4 to r11, and s16 to s31. */
struct registers {
    uint32_t core[8];
    uint32_t floating[16];
};

struct actor {
    struct role role;
    weft_fiber_t fiber;
    weft_deadline_t deadline;
    struct registers registers; /* after its action */
    int result;
    int pending; /* the interrupt code that was left at its end */
    uint32_t ended_at;
    volatile bool done;
    bool interrupted;       /* in time to notice */
    bool maybe_interrupted; /* when it may have looked for the last time */
    bool joined;
    bool requeued;
};

/* actions.c: the objects, and a ledger of what went in and out of them. */
extern const struct action yield, leave, join_subject, raise_last_waiter;
extern const struct action take, give, give_three, send, receive, close_channel;
extern const struct action send_front, overwrite, peek, reset_channel;
extern const struct action observe, consume, set_consumed, set_both, select_input, select_output;
extern const struct action sleep, await_timer, await_timer_fiber, tick, tick_and_yield;
extern const struct action interrupt_subject, interrupt_waiter;
void reset_objects(size_t capacity);
void audit_objects(void);
bool channel_is_closed(void);

/* timers.c: the same for a timer that several actors change. */
extern const struct action start_timer, cancel_timer, stop_timer_for_good, use_timer_fiber;
void reset_timer(void);
void audit_timer(void);

/* stream_actions.c: the same for a byte stream. */
extern const struct action write_stream, overfill_stream, read_stream, select_stream;
extern const struct action advance_stream, close_stream;
void reset_stream(void);
void audit_stream(void);

/* fiber_actions.c: mutexes, spawns and suspension. */
extern const struct action use_mutex, hand_over_mutex, await_signal, spawn_child, suspend_waiter;
extern const struct action leave_stack_to_timer;
void meddle(void);
void reset_fibers(void);
void audit_fibers(void);

/* scenarios.c */
extern const struct scenario scenarios[];
extern const size_t scenario_count;
extern const struct scenario intrusions[]; /* only for a vCPU that preempts */
extern const size_t intrusion_count;

/* play.c */
struct actor *first_actor_in(enum place place);
struct actor *last_actor_in(enum place place);
void play(const struct scenario *scenario, const struct handler *handler);
void play_handler(void);
/* For cooperative code: a fiber's, or with NULL a callback's. Fails if it should not be running. */
void audit_turn(const struct actor *actor);

/* sweep.c */
extern bool sweep_preempts;
void sweep_open_window(void);
void sweep_close_window(void);
_Noreturn void sweep_fail(const char *what);
#define EXPECT(condition, otherwise) ((condition) ? (void)0 : sweep_fail(otherwise))

/* cpu.S. The calls load the registers from `before`, and store them in `after`. */
void sweep_start_timer(uint32_t delay);
void sweep_call(struct actor *actor, void (*function)(struct actor *),
                const struct registers *before, struct registers *after);
void sweep_call_with_floats(struct actor *actor, void (*function)(struct actor *),
                            const struct registers *before, struct registers *after);
uintptr_t sweep_semihost(uint32_t operation, const uintptr_t *block);
void sweep_landed(uint32_t pc);

#endif

/* Between stress.c, which has the fibers and ISRs; accounts.c, which has what they share; and
 * turns.c, which checks who runs. */
#ifndef STRESS_H
#define STRESS_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/sim.h>

#define MUST(condition) ((condition) ? (void)0 : stress_fail(__FILE__, __LINE__, #condition))
#define pick weft_sim_random

#define WORKERS 5U
#define ACTORS (WORKERS + 5U) /* and three ISRs, and the timers without and with fibers */
#define SEMS 2U
#define CHANS 3U
#define LATEST_ALARM_US 10U

/* Each keeps its own books, so an ISR never catches a count in mid-change. */
struct actor {
    int64_t permits[SEMS]; /* given less taken */
    uint64_t items[CHANS]; /* the sum of those sent, less the sum of those received */
    uint32_t last_sent;
    uint32_t last_received[CHANS][ACTORS];
    uint32_t flags; /* the event flags are tokens, and it holds these */
    void *block;

    int priority; /* its own, unless it is being changed */
    bool changing;

    /* Workers only. */
    bool suspended;   /* for certain */
    unsigned resumes; /* that are under way */
    const weft_mutex_t *wanted_mutex;
    weft_fiber_t fiber;
    bool interrupted; /* an interrupt has been sent that it has not yet had */
    bool shut_down;
    bool waiting;
    weft_deadline_t deadline;
    struct wants {
        unsigned take, send, recv; /* a bit for each object */
        uint32_t flags;
        unsigned mode;
        bool block;
    } wants;
};

extern struct actor stress_actors[ACTORS];
extern weft_cond_t stress_cond;
extern weft_fiber_t stress_bystander;
extern unsigned stress_waits; /* changes whenever a worker begins or ends one */
extern bool stress_ending;

_Noreturn void stress_fail(const char *file, int line, const char *condition);

/* One operation of those that an ISR may make too. */
void stress_operate(struct actor *self, weft_deadline_t deadline);

/* Around an interruptible call. The second checks `result`, and returns whether it is 0. */
void stress_begin_wait(struct actor *self, weft_deadline_t deadline);
bool stress_end_wait(struct actor *self, int result);

/* Whether a worker is shut down or suspended. */
bool stress_any_held_up(void);

/* With interrupts masked. Fails if the worker, which waits, has what it waits for. */
void stress_audit_wait(const struct actor *worker);

void stress_settle_accounts(void);

/* turns.c. A seed uses no band; every band from the start; or only timers with urgent fibers, so
 * that anyone may be the first to use a band, at any moment. */
enum stress_bands { NO_BANDS, ALL_BANDS, LATE_BANDS };
enum stress_bands stress_bands(void);
int stress_any_priority(void);

/* Fails if the caller, a fiber or a callback that allows preemption, should not be running. */
void stress_check_turn(const struct actor *self);

/* Around calls that do not give up the CPU. No other cooperative code may run in between. */
void stress_begin_turn(const struct actor *self);
void stress_end_turn(const struct actor *self);

/* For calls that neither give up the CPU nor check the turn. */
void stress_forbid_preemption(const struct actor *self);
void stress_allow_preemption(const struct actor *self);

void stress_check_inheritance(const weft_mutex_t *mutex);
void stress_check_own_priority(const struct actor *self);
void stress_change_priority(struct actor *worker);
void stress_suspend(const struct actor *self, struct actor *worker);
void stress_resume(struct actor *worker);

#endif

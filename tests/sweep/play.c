/* One play of a scenario, and the audit of its actors. The director has the lowest priority, so
 * when its yield returns, everybody else has ended or blocked. */
#include "sweep.h"

#include <board.h>
#include <string.h>

WEFT_STACK(director_stack, STACK_BYTES);
WEFT_STACK(actor_stacks[MAX_ROLES], STACK_BYTES);

WEFT_STACK(intruder_stack, STACK_BYTES);

static const struct scenario *playing;
static struct actor actors[MAX_ACTORS];
static struct actor *cast_end;
static struct actor *handler_actors;
static struct actor *subject;
static weft_sem_t cue, subject_done, intrusion;
static weft_fiber_t intruder;
static volatile bool intrusion_is_due;
static const struct actor *volatile in_turn; /* its action does not give up the CPU */

/* Each actor's registers start at another word of this, so no two agree in any. */
static uint32_t patterns[MAX_ACTORS + sizeof(struct registers) / sizeof(uint32_t)];

#define FOR_EACH(actor) for (struct actor * (actor) = actors; (actor) < cast_end; (actor)++)

struct actor *first_actor_in(enum place place)
{
    FOR_EACH (actor) {
        if (actor->role.place == place) {
            return actor;
        }
    }
    return place == SUBJECT ? subject : NULL;
}

struct actor *last_actor_in(enum place place)
{
    struct actor *last = NULL;
    FOR_EACH (actor) {
        last = actor->role.place == place ? actor : last;
    }
    return last;
}

static bool is_fiber(const struct actor *actor)
{
    return actor->role.place != SETUP && actor->role.place != HANDLER;
}

static bool is_waiting(const struct actor *actor)
{
    return is_fiber(actor) && !actor->done;
}

static const struct registers *pattern_of(const struct actor *actor)
{
    return (const struct registers *)&patterns[actor - actors];
}

/* Every other fiber uses the FPU, so switches go between both kinds of frame. */
static bool uses_floats(const struct actor *actor)
{
#ifdef __ARM_FP
    return (actor - actors) % 2 == 0;
#else
    return (void)actor, false;
#endif
}

static void act(struct actor *actor)
{
    actor->result = actor->role.action->run(actor);
    actor->ended_at = (uint32_t)weft_now();
}

static void act_as_subject(void)
{
    act(subject);
}

static void act_in_interrupt(struct actor *actor)
{
    (void)actor;
    board_interrupt(act_as_subject);
}

void audit_turn(const struct actor *actor)
{
    EXPECT(in_turn == NULL || in_turn == actor, "cooperative turns overlapped");
    EXPECT(!intrusion_is_due || weft_fiber_state(intruder) != WEFT_READY,
           "an urgent fiber had to wait");
}

static void *run_fiber(void *arg)
{
    struct actor *actor = arg;
    void (*function)(struct actor *) = actor->role.place == NESTED ? act_in_interrupt : act;
    __typeof__(&sweep_call) call = sweep_call;
#ifdef __ARM_FP
    call = uses_floats(actor) ? sweep_call_with_floats : call;
#endif
    if (actor == subject) {
        EXPECT(weft_sem_take(&cue, WEFT_FOREVER) == 0, "no cue");
        sweep_open_window();
    }
    audit_turn(actor);
    in_turn = actor->role.action->switches ? NULL : actor;
    call(actor, function, pattern_of(actor), &actor->registers);
    audit_turn(actor);
    in_turn = NULL;
    actor->done = true;
    actor->pending = weft_interrupt_clear();
    if (playing->idles) {
        weft_sem_give(&subject_done);
    }
    return actor;
}

static void act_as_handler(void)
{
    for (struct actor *actor = handler_actors; actor < cast_end; actor++) {
        act(actor);
    }
}

static void act_as_intruder(struct actor *unused)
{
    (void)unused;
    act_as_handler();
    meddle();
}

/* It has registers of its own, so that none of the preempted fiber's survives by luck. */
static void *intrude(void *unused)
{
    EXPECT(weft_sem_take(&intrusion, WEFT_FOREVER) == 0, "no intrusion");
    if (intrusion_is_due) {
        struct registers after;
        __typeof__(&sweep_call) call = sweep_call;
#ifdef __ARM_FP
        call = sweep_call_with_floats;
#endif
        call(NULL, act_as_intruder, pattern_of(handler_actors), &after);
    }
    return unused;
}

void play_handler(void)
{
    if (sweep_preempts) {
        intrusion_is_due = true;
        weft_sem_give(&intrusion);
    } else {
        act_as_handler();
    }
}

static void spawn(struct actor *actor)
{
    weft_options_t options = {.stack = actor_stacks[actor - actors],
                              .stack_size = sizeof actor_stacks[0],
                              .priority = actor->role.priority,
                              .joinable = true};
    EXPECT(weft_spawn(&actor->fiber, run_fiber, actor, &options) == 0, "a spawn failed");
}

static void set_the_stage(void)
{
    if (sweep_preempts) {
        weft_options_t options = {.stack = intruder_stack,
                                  .stack_size = sizeof intruder_stack,
                                  .priority = INTRUDER_PRIORITY,
                                  .joinable = true};
        EXPECT(weft_spawn(&intruder, intrude, NULL, &options) == 0, "this build has no bands");
    }
    FOR_EACH (actor) {
        if (actor->role.place == SETUP) {
            act(actor);
        }
    }
    spawn(subject);
    weft_yield();
    FOR_EACH (actor) {
        if (actor->role.place == PARKED) {
            spawn(actor);
            weft_yield();
            EXPECT(is_waiting(actor), "a parked actor has not blocked");
        }
    }
    weft_sem_give(&cue);
    FOR_EACH (actor) {
        if (actor->role.place == FOLLOWER) {
            spawn(actor);
        }
    }
}

/* Roles are listed in the order in which they begin to wait. */
static bool is_ahead(const struct actor *actor, const struct actor *other)
{
    return actor->role.priority != other->role.priority
               ? actor->role.priority > other->role.priority
               : actor < other;
}

static void audit_waiter(const struct actor *waiter)
{
    EXPECT(waiter->role.action->can_proceed != NULL, "a ready fiber has not run");
    EXPECT(!waiter->role.action->can_proceed(waiter), "a wake-up was lost");
    EXPECT(waiter->deadline.private_ > weft_now(), "a deadline was missed");
    EXPECT(!waiter->interrupted, "an interrupt has not ended the wait");
    FOR_EACH (actor) {
        bool rivals = actor->role.place == PARKED && waiter->role.place == PARKED &&
                      actor->role.action == waiter->role.action && !waiter->requeued &&
                      !actor->requeued;
        bool served = actor->done && actor->result == 0;
        EXPECT(!rivals || !served || is_ahead(actor, waiter), "a waiter was passed over");
    }
}

static struct actor *foremost_waiter(void)
{
    struct actor *foremost = NULL;
    FOR_EACH (actor) {
        if (is_waiting(actor)) {
            audit_waiter(actor);
            foremost = foremost == NULL || is_ahead(actor, foremost) ? actor : foremost;
        }
    }
    return foremost;
}

/* Serves the remaining waiters singly, which shows that their queues are whole and in order. */
static void release_waiters(void)
{
    struct actor *waiter;
    while ((waiter = foremost_waiter()) != NULL) {
        struct actor director;
        director.deadline = WEFT_NO_WAIT;
        EXPECT(waiter->role.action->release->run(&director) == 0, "a waiter was not found");
        weft_yield();
        EXPECT(waiter->done, "the first waiter was not served");
    }
}

static void audit_result(const struct actor *actor)
{
    int result = actor->result;
    EXPECT(result == 0 || result == -EINTR || (result == -EPIPE && channel_is_closed()) ||
               (result == -ETIMEDOUT && actor->ended_at >= actor->deadline.private_),
           "a call had a wrong result");
    int noticed = (result == -EINTR) + (actor->pending != 0);
    EXPECT(noticed >= actor->interrupted, "an interrupt was lost");
    EXPECT(noticed <= actor->interrupted + actor->maybe_interrupted, "an interrupt was made up");
}

static void audit_fiber(const struct actor *actor)
{
    size_t size = uses_floats(actor) ? sizeof actor->registers : sizeof actor->registers.core;
    EXPECT(memcmp(&actor->registers, pattern_of(actor), size) == 0, "a register was lost");
    void *result = NULL;
    EXPECT(actor->joined ||
               (weft_join_until(actor->fiber, &result, WEFT_NO_WAIT) == 0 && result == actor),
           "a fiber has not exited");
}

static void *direct(void *unused)
{
    (void)unused;
    set_the_stage();
    if (playing->idles) {
        weft_sem_take(&subject_done, WEFT_FOREVER);
    } else {
        weft_yield();
    }
    sweep_close_window();
    audit_turn(NULL);
    weft_yield();
    if (sweep_preempts) {
        weft_sem_give(&intrusion);
        EXPECT(weft_join_until(intruder, NULL, WEFT_NO_WAIT) == 0, "the intruder has not ended");
    }
    release_waiters();
    FOR_EACH (actor) {
        audit_result(actor);
        if (is_fiber(actor)) {
            audit_fiber(actor);
        }
    }
    audit_objects();
    audit_timer();
    audit_stream();
    audit_fibers();
    return NULL;
}

static void cast(struct role role)
{
    struct actor *actor = cast_end++;
    *actor = (struct actor){.role = role, .deadline = WEFT_NO_WAIT};
    if (is_fiber(actor) && role.place != NESTED) {
        actor->deadline = role.timed ? weft_at(START_US + DELAY_US) : WEFT_FOREVER;
    }
    if (role.place == SUBJECT || role.place == NESTED) {
        subject = actor;
    }
}

void play(const struct scenario *scenario, const struct handler *handler)
{
    for (uint32_t i = 0; patterns[sizeof patterns / sizeof patterns[0] - 1] == 0; i++) {
        patterns[i] = 0x9e3779b9U * (i + 1U);
    }
    playing = scenario;
    cast_end = actors;
    for (size_t i = 0; i < MAX_ROLES && scenario->roles[i].action != NULL; i++) {
        cast(scenario->roles[i]);
    }
    handler_actors = cast_end;
    for (size_t i = 0; i < MAX_HANDLER_ACTIONS && handler->actions[i] != NULL; i++) {
        cast((struct role){
            .place = HANDLER, .action = handler->actions[i], .priority = INTRUDER_PRIORITY});
    }
    reset_objects(scenario->capacity);
    reset_timer();
    reset_stream();
    reset_fibers();
    intrusion_is_due = false;
    weft_sem_init(&intrusion, 0);
    weft_sem_init(&subject_done, 0);
    weft_options_t options = {.stack = director_stack,
                              .stack_size = sizeof director_stack,
                              .priority = WEFT_PRIORITY_MIN};
    EXPECT(weft_run(direct, NULL, &options) == 0, "weft_run failed");
}

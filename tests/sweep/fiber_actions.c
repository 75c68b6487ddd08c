/* What only fibers do: lock, spawn, suspend and change priorities. */
#include "clock.h"
#include "sweep.h"

#include <board.h>

#define NEVER_US 1000000U
#define CHILD_BYTES (__ARM_ARCH > 6 ? STACK_BYTES : 64)

WEFT_STACK(child_stacks[2], CHILD_BYTES);
static weft_stack_pool_t children;
static weft_mutex_t mutex;
static weft_cond_t cond;
static weft_timer_t timer;
static const struct actor *owner;
static volatile uint32_t timer_starts, timer_calls;

static void begin_owning(const struct actor *actor)
{
    EXPECT(owner == NULL, "a mutex had two owners");
    owner = actor;
}

static int unlock(const struct actor *actor)
{
    EXPECT(owner == actor, "a mutex was taken from its owner");
    owner = NULL;
    weft_mutex_unlock(&mutex);
    int priority = 0;
    weft_get_priority(weft_self(), &priority);
    EXPECT(priority == actor->role.priority, "an inherited priority was kept");
    return 0;
}

static int run_use_mutex(struct actor *actor)
{
    weft_mutex_lock(&mutex);
    begin_owning(actor);
    weft_cond_signal(&cond);
    return unlock(actor);
}

static int run_hand_over(struct actor *actor)
{
    weft_mutex_lock(&mutex);
    begin_owning(actor);
    weft_yield();
    return unlock(actor);
}

/* A follower signals, if nobody has. */
static int run_await_signal(struct actor *actor)
{
    weft_mutex_lock(&mutex);
    int result = weft_cond_wait(&cond, &mutex, weft_at(NEVER_US));
    begin_owning(actor);
    unlock(actor);
    return result;
}

static void *return_argument(void *arg)
{
    return arg;
}

/* The join has a deadline, so that it goes through the sleep queue. */
static void spawn_and_join(int8_t priority)
{
    weft_options_t options = {.pool = &children, .priority = priority, .joinable = true};
    weft_fiber_t child = {0};
    void *result = NULL;
    EXPECT(weft_spawn(&child, return_argument, &child, &options) == 0, "a child had no stack");
    EXPECT(weft_join_until(child, &result, weft_at(NEVER_US)) == 0 && result == &child,
           "a child was lost");
}

static int run_spawn(struct actor *actor)
{
    spawn_and_join(actor->role.priority);
    return 0;
}

static int suspend_and_resume(weft_fiber_t fiber)
{
    int result = weft_suspend(fiber);
    return result == 0 ? weft_resume(fiber) : result;
}

static int run_suspend(struct actor *actor)
{
    (void)actor;
    return suspend_and_resume(first_actor_in(PARKED)->fiber);
}

static uint64_t count_call(void *unused)
{
    (void)unused;
    timer_calls++;
    return 0;
}

WEFT_STACK(shared_stack, CHILD_BYTES);
static const weft_options_t on_shared_stack = {.stack = shared_stack,
                                               .stack_size = sizeof shared_stack};

/* There the start spawns nothing. */
static void start_timer_from_interrupt(void)
{
    EXPECT(weft_timer_start(&timer, DELAY_US, false) == 0, "the timer did not start");
}

/* The timer wants the stack of a fiber that is about to exit. A handler makes it due. */
static int run_leave_stack(struct actor *actor)
{
    (void)actor;
    weft_timer_init(&timer, count_call, NULL, &on_shared_stack);
    EXPECT(weft_spawn(NULL, return_argument, NULL, &on_shared_stack) == 0, "a spawn failed");
    timer_starts++;
    board_interrupt(start_timer_from_interrupt);
    return 0;
}

const struct action use_mutex = {.run = run_use_mutex, .switches = true};
const struct action hand_over_mutex = {.run = run_hand_over, .switches = true};
const struct action await_signal = {.run = run_await_signal, .switches = true};
const struct action spawn_child = {.run = run_spawn, .switches = true};
const struct action suspend_waiter = {.run = run_suspend};
const struct action leave_stack_to_timer = {.run = run_leave_stack};

/* The subject is the last to wait, so none of this changes the order of a queue. */
void meddle(void)
{
    const struct actor *subject = first_actor_in(SUBJECT);
    int raised = weft_set_priority(subject->fiber, WEFT_PRIORITY_MAX);
    int resumed = suspend_and_resume(subject->fiber);
    int restored = weft_set_priority(subject->fiber, subject->role.priority);
    EXPECT(subject->done || (raised | resumed | restored) == 0, "the subject was not found");
    spawn_and_join(INTRUDER_PRIORITY);
}

void reset_fibers(void)
{
    weft_stack_pool_init(&children, child_stacks, sizeof child_stacks, CHILD_BYTES);
    timer_starts = 0;
    timer_calls = 0;
}

void audit_fibers(void)
{
    EXPECT(weft_stack_pool_destroy(&children) == 0, "a child's stack was not freed");
    if (timer_starts != 0) {
        clock_set((uint32_t)weft_now() + 4U * DELAY_US);
        weft_yield();
        EXPECT(timer_calls == 1, "a timer did not get the stack that had been freed");
    }
}

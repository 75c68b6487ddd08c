/* Fibers make random calls, each of the kernel and of the model, which must agree on every result,
 * on the state of every fiber and object, and on who runs after each switch. The model only learns
 * from the kernel what is left open: the switch at which a deadline is noticed, and the choice
 * among the cases of a select. On a vCPU that preempts, any call may switch, and no deadline
 * passes, since that could come between a call of the model and that of the kernel. */
#include "model_world.h"

#define STEPS 300
#define BANDED_STEPS 1500
#define CLOSE_US 5U

/* A fiber that shutdown refuses more often may be made to give way, which is not modelled. */
#define MAX_REFUSALS 8

static void *act(void *arg);

/* Where no deadline passes, actor 0 never blocks. Mostly it must therefore be the last to run. */
static int any_priority(size_t index)
{
    if (index == 0 && !deadlines_pass() && random_below(8) != 0) {
        return world->banded ? WEFT_PRIORITY_LOWEST : WEFT_PRIORITY_MIN;
    }
    return world->banded ? random_priority_in_any_band() : random_priority();
}

static void spawn(size_t index)
{
    weft_options_t options = {
        .pool = test_pool, .priority = (int8_t)any_priority(index), .joinable = true};
    model_spawn(model, &model->actors[index], options.priority);
    world->refusals[index] = 0;
    CHECK_OK(weft_spawn(&world->fibers[index], act, &model->actors[index], &options));
}

static void check_state(const struct actor *self)
{
    static const uint8_t states[] = {WEFT_READY, WEFT_READY, WEFT_WAITING, WEFT_DONE};
    for (size_t i = 0; i < ACTORS; i++) {
        const struct actor *actor = &model->actors[i];
        int state = actor == self      ? WEFT_RUNNING
                    : actor->suspended ? WEFT_SUSPENDED
                                       : states[actor->state];
        CHECK_SEEDED(weft_fiber_state(world->fibers[i]) == state);
        CHECK_SEEDED(priority_of(world->fibers[i]) == actor->priority);
    }
    CHECK_SEEDED(weft_interrupt_pending() == self->pending);
    CHECK_SEEDED(weft_shutdown_requested() == self->shut_down);
    CHECK_SEEDED(weft_sem_count(&world->sem) == model->permits);
    CHECK_SEEDED(weft_chan_count(&world->chans[0]) == model->chans[0].count);
    CHECK_SEEDED(weft_events_get(&world->events) == model->flags);
}

/* Actor 0 never waits for long, so that somebody can always go on, and it replaces those who exit.
 * No two actors get the same deadline. */
static void wait_at_random(struct actor *self)
{
    size_t index = index_of(self);
    world_choose_wants(self, JOIN);
    struct want *want = &self->wants[0];
    unsigned patience = random_below(index == 0 ? 2 : 5);
    patience = patience == 1 && !deadlines_pass() ? 0 : patience;
    if (want->operation == LOCK && index == 0) {
        *want = (struct want){JOIN, (uint8_t)(1 + random_below(ACTORS - 1)), 0};
    } else if (want->operation == LOCK) {
        patience = model->owner == self ? 0 : 4;
    }
    if (patience == 0 && (want->operation == SLEEP || want->operation == LOCK)) {
        return;
    }
    if (world->refusals[index] == MAX_REFUSALS) {
        model_shutdown(model, self, false);
        CHECK_OK(weft_shutdown(weft_self(), false));
    }
    uint64_t deadline = patience == 0 ? 0 : UINT64_MAX;
    if (patience == 1 || patience == 2) {
        uint64_t us = patience == 1 ? random_below(100) : LONG_US;
        deadline = (weft_now() + us) / 8 * 8 + 8 + index;
    }
    if (world_wait(self, deadline) == 0 && want->operation == JOIN && !is_over()) {
        spawn(want->which);
    }
}

static void interrupt_or_shut_down(void)
{
    struct actor *target = &model->actors[random_below(ACTORS)];
    unsigned choice = random_below(world->banded ? 12 : 6);
    if (choice >= 6) {
        model_resume(model, target);
        CHECK_OK(weft_resume(fiber_of(target)));
    } else if (choice < 3) {
        int code = choice == 0 ? EINTR : EIO;
        model_interrupt(model, target, code);
        CHECK_OK(weft_interrupt(fiber_of(target), code));
    } else {
        model_shutdown(model, target, choice == 3);
        CHECK_OK(weft_shutdown(fiber_of(target), choice == 3));
    }
}

static void signal_cond(bool all)
{
    model_signal(model, all);
    if (all) {
        weft_cond_broadcast(&world->cond);
    } else {
        weft_cond_signal(&world->cond);
    }
}

/* A call that works anywhere. */
static int call_at_random(void *self)
{
    unsigned number = random_below(8);
    int expected;
    switch (random_below(10)) {
    case 0:
        expected = model_give(model, 1);
        CHECK_SEEDED(weft_sem_give(&world->sem) == expected);
        break;
    case 1:
        expected = model_give(model, number);
        CHECK_SEEDED(weft_sem_give_many(&world->sem, number) == expected);
        break;
    case 2:
        model_set(model, number);
        weft_events_set(&world->events, number);
        break;
    case 3:
        CHECK_SEEDED(weft_events_clear(&world->events, number) == model->flags);
        model->flags &= ~number;
        break;
    case 4:
        if (world->block_count != 0) {
            model_free(model);
            CHECK_OK(weft_pool_free(&world->pool, world->blocks[--world->block_count]));
        }
        break;
    case 5:
        signal_cond(number < 3);
        break;
    case 6:
        if (number < MODEL_CHANS && world->steps_left < STEPS / 4) {
            model_close(model, number);
            weft_chan_close(&world->chans[number]);
        }
        break;
    case 7:
        world_choose_wants(self, COND);
        world_wait(self, 0);
        break;
    default:
        interrupt_or_shut_down();
    }
    return 0;
}

/* A fiber whose alarm comes in the middle of a yield may go ahead of the yielder or behind it. */
static void let_a_close_deadline_pass(void)
{
    const struct actor *due = model_first_to_expire(model);
    if (due != NULL && due->deadline < weft_now() + CLOSE_US) {
        while (weft_now() < due->deadline + CLOSE_US) {
        }
    }
}

static void yield_at_random(struct actor *self)
{
    let_a_close_deadline_pass();
    struct actor *target = &model->actors[random_below(ACTORS)];
    world->yielder = self;
    model_give_up_cpu(model);
    if (target != self && (target->state == READY || target->state == POSTED) &&
        !model_is_stopped(model, target)) {
        world->yielded_to = target;
        CHECK_OK(weft_yield_to(fiber_of(target)));
    } else {
        weft_yield();
    }
}

static void change_a_priority(void)
{
    struct actor *target = &model->actors[random_below(ACTORS)];
    if (target->state != DONE) {
        int priority = any_priority(index_of(target));
        model_set_priority(model, target, priority);
        CHECK_OK(weft_set_priority(fiber_of(target), priority));
    }
}

static void unlock_if_held(const struct actor *self)
{
    if (model->owner == self) {
        model_unlock(model);
        weft_mutex_unlock(&world->mutex);
    }
}

static void suspend_or_keep_cpu(struct actor *self)
{
    struct actor *target = &model->actors[1 + random_below(ACTORS - 1)];
    if (random_below(2) == 0) {
        int expected = model_suspend(model, target);
        CHECK_SEEDED(weft_suspend(fiber_of(target)) == expected);
    } else if (self->keeps_cpu) {
        self->keeps_cpu = false;
        weft_preempt_enable();
    } else if (random_below(2) == 0) {
        self->keeps_cpu = true;
        weft_preempt_disable();
    }
}

/* Returns whether the fiber goes on. */
static bool step(struct actor *self)
{
    unsigned choice = random_below(world->banded ? 108 : 100);
    if (choice >= 100) {
        suspend_or_keep_cpu(self);
    } else if (choice < 40) {
        wait_at_random(self);
    } else if (choice < 68) {
        call_at_random(self);
    } else if (choice < 76) {
        model->outside = true;
        call_in_interrupt(call_at_random, self);
        model->outside = false;
    } else if (choice < 84) {
        yield_at_random(self);
    } else if (choice < 92) {
        change_a_priority();
    } else {
        unlock_if_held(self);
    }
    world_check_turn(self);
    return choice != 99 || index_of(self) == 0;
}

static void *act(void *arg)
{
    struct actor *self = arg;
    world_check_turn(self);
    while (!is_over()) {
        check_state(self);
        if (--world->steps_left != 0 && !step(self) && !is_over()) {
            model_exit(model, self);
            return NULL;
        }
    }
    for (size_t i = 0; i < ACTORS; i++) {
        weft_shutdown(world->fibers[i], true);
    }
    unlock_if_held(self);
    return NULL;
}

static void run_world(bool banded)
{
    struct world storage = {.banded = banded,
                            .steps_left = banded ? BANDED_STEPS : STEPS,
                            .sem = WEFT_SEM_INIT_MAX(0, MODEL_SEM_MAX)};
    world = &storage;
    model = &storage.model;
    CHECK_OK(weft_chan_init(&world->chans[0], world->buffer, 1, MODEL_BUFFER));
    CHECK_OK(weft_chan_init(&world->chans[1], NULL, 1, 0));
    CHECK_EQ(weft_pool_init(&world->pool, world->memory, sizeof world->memory, 1), MODEL_BLOCKS);
    weft_preempt_disable();
    for (size_t i = 0; i < ACTORS; i++) {
        spawn(i);
    }
    for (size_t i = 0; i < ACTORS; i++) {
        int result = weft_join(world->fibers[i], NULL);
        CHECK(result == 0 || result == -ESRCH); /* actor 0 may have joined it */
    }
    weft_preempt_enable();
    world = NULL;
    model = NULL;
}

static void run_cooperative_world(void)
{
    run_world(false);
}

static void run_banded_world(void)
{
    run_world(true);
}

TEST(model_predicts_every_result_and_switch)
{
    for_each_seed(run_cooperative_world);
}

TEST(model_predicts_every_preemption)
{
    require_preemption();
    for_each_seed(run_banded_world);
}

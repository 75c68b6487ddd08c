#include "model_world.h"

struct world *world;
struct model *model;

void world_check_turn(const struct actor *self)
{
    if (is_over()) {
        return;
    }
    if (model->running == NULL) {
        model_admit_posted(model);
    }
    struct actor *due;
    while (model->running == NULL && deadlines_pass() &&
           (due = model_first_to_expire(model)) != NULL &&
           weft_fiber_state(fiber_of(due)) != WEFT_WAITING) {
        CHECK_SEEDED(weft_now() >= due->deadline);
        model_expire(model, due);
    }
    if (world->yielder != NULL) {
        model_go_to_the_back(model, world->yielder);
    }
    if (world->yielded_to != NULL) {
        model_offer_turn(model, world->yielded_to);
    }
    CHECK_SEEDED(self == model_next_to_run(model));
    world->yielder = NULL;
    world->yielded_to = NULL;
}

static WEFT_NOINLINE void make_case(weft_case_t *choice, struct want *want, uint8_t *item,
                                    uint32_t *matched)
{
    weft_chan_t *chan = &world->chans[want->which % MODEL_CHANS];
    *choice = want->operation == TAKE   ? weft_case_take(&world->sem)
              : want->operation == SEND ? weft_case_send(chan, &want->value)
              : want->operation == RECV
                  ? weft_case_recv(chan, item)
                  : weft_case_events(&world->events, want->value, want->which, matched);
}

static WEFT_NOINLINE void select_in_kernel(struct actor *self, weft_deadline_t deadline,
                                           struct outcome *outcome, uint32_t *matched)
{
    weft_case_t cases[2];
    make_case(&cases[0], &self->wants[0], &outcome->value, matched);
    make_case(&cases[1], &self->wants[1], &outcome->value, matched);
    int index = weft_select(cases, 2, deadline);
    outcome->result = index < 0 ? index : cases[index].result;
    outcome->index = index == 1;
}

static WEFT_NOINLINE int wait_in_kernel(const struct want *want, weft_deadline_t deadline,
                                        uint8_t *item, uint32_t *matched)
{
    void *block;
    int result;
    switch (want->operation) {
    case TAKE:
        return weft_sem_take(&world->sem, deadline);
    case SEND:
        return weft_chan_send(&world->chans[want->which], &want->value, deadline);
    case RECV:
        return weft_chan_recv(&world->chans[want->which], item, deadline);
    case AWAIT:
        return weft_events_wait(&world->events, want->value, want->which, matched, deadline);
    case ALLOC:
        result = weft_pool_alloc(&world->pool, &block, deadline);
        if (result == 0) {
            CHECK_SEEDED(world->block_count == 0 || world->blocks[0] != block);
            world->blocks[world->block_count++] = block;
        }
        return result;
    case COND:
        weft_mutex_lock(&world->cond_mutex);
        result = weft_cond_wait(&world->cond, &world->cond_mutex, deadline);
        weft_mutex_unlock(&world->cond_mutex);
        return result;
    case SLEEP:
        return weft_sleep_until(deadline);
    case LOCK:
        weft_mutex_lock(&world->mutex);
        return 0;
    default:
        return weft_join_until(world->fibers[want->which], NULL, deadline);
    }
}

int world_wait(struct actor *self, uint64_t deadline)
{
    bool can = model_can(model, self->wants[0]) ||
               (self->want_count == 2 && model_can(model, self->wants[1]));
    struct outcome expected = {.result = -ETIMEDOUT};
    if (!can && deadline != 0) {
        expected.result = model_block(model, self, deadline);
        world->refusals[index_of(self)] += expected.result == -ECANCELED;
    }

    struct outcome actual = {0};
    uint32_t matched = 0;
    /* The model can follow a select only once it has chosen. Any other call may be preempted. */
    bool chooses = can && self->want_count == 2;
    if (chooses) {
        weft_preempt_disable();
    } else if (can) {
        expected = model_apply(model, self, self->wants[0]);
    }
    if (self->want_count == 2) {
        select_in_kernel(self, weft_at(deadline), &actual, &matched);
    } else {
        actual.result = wait_in_kernel(self->wants, weft_at(deadline), &actual.value, &matched);
    }
    if (is_over()) {
        return actual.result;
    }

    if (chooses) {
        CHECK_SEEDED(model_can(model, self->wants[actual.index]));
        expected = model_apply(model, self, self->wants[actual.index]);
        weft_preempt_enable();
    } else if (!can && expected.result == 0) {
        world_check_turn(self);
        expected = self->outcome;
        CHECK_SEEDED((actual.result != 0 && actual.result != -EPIPE) ||
                     actual.index == expected.index || self->want_count == 1);
    }
    CHECK_SEEDED(actual.result == expected.result && actual.value + matched == expected.value);
    return actual.result;
}

static struct want random_want(unsigned below)
{
    struct want want = {(uint8_t)random_below(below), 0, (uint8_t)(1 + random_below(255))};
    if (want.operation == SEND || want.operation == RECV) {
        want.which = (uint8_t)random_below(MODEL_CHANS);
    } else if (want.operation == AWAIT) {
        want.which = (uint8_t)random_below(4);
        want.value = (uint8_t)(1 + random_below(7));
    }
    return want;
}

static bool share_an_object(struct want a, struct want b)
{
    bool both_chans = (a.operation == SEND || a.operation == RECV) &&
                      (b.operation == SEND || b.operation == RECV);
    return both_chans ? a.which == b.which : a.operation == b.operation;
}

void world_choose_wants(struct actor *self, unsigned below)
{
    self->wants[0] = random_want(below);
    self->wants[1] = random_want(ALLOC);
    bool selects = self->wants[0].operation < ALLOC && random_below(2) == 0 &&
                   !share_an_object(self->wants[0], self->wants[1]);
    self->want_count = selects ? 2 : 1;
}

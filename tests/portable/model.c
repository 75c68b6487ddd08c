#include "model.h"

static bool goes_before(const struct actor *a, const struct actor *b)
{
    return b == NULL || a->priority > b->priority ||
           (a->priority == b->priority && a->ticket < b->ticket);
}

static unsigned matching(const struct model *model, struct want want)
{
    unsigned set = model->flags & want.value;
    return (want.which & WEFT_EVENTS_ALL) == 0 || set == want.value ? set : 0;
}

/* The first fiber that waits to do `operation` on that channel or actor, or whose events match. Its
 * outcome's index is set to that want. */
static struct actor *first_waiter(struct model *model, enum operation operation, size_t which)
{
    struct actor *first = NULL;
    for (struct actor *actor = model->actors; actor != model->actors + ACTORS; actor++) {
        for (uint8_t i = 0; actor->state == WAITING && i < actor->want_count; i++) {
            struct want want = actor->wants[i];
            bool fits = operation == AWAIT ? matching(model, want) != 0 : want.which == which;
            if (want.operation == operation && fits && goes_before(actor, first)) {
                first = actor;
                first->outcome.index = i;
            }
        }
    }
    return first;
}

static struct want chosen_want(const struct actor *actor)
{
    return actor->wants[actor->outcome.index];
}

void model_go_to_the_back(struct model *model, struct actor *actor)
{
    actor->ticket = model->tickets++;
}

static void wake(struct model *model, struct actor *actor, int result, unsigned value)
{
    actor->outcome.result = result;
    actor->outcome.value = (uint8_t)value;
    /* Another thread posts a fiber to its vCPU. An ISR makes it ready at once. */
    actor->state = model->outside && WEFT_PORT_HAS_THREADS ? POSTED : READY;
    model_go_to_the_back(model, actor);
}

static bool wake_first(struct model *model, enum operation operation, size_t which, int result)
{
    struct actor *waiter = first_waiter(model, operation, which);
    if (waiter != NULL) {
        wake(model, waiter, result, 0);
    }
    return waiter != NULL;
}

static void update_priority(struct model *model, struct actor *actor)
{
    const struct actor *lender = actor == model->owner ? first_waiter(model, LOCK, 0) : NULL;
    int priority =
        lender != NULL && lender->priority > actor->base ? lender->priority : actor->base;
    if (priority != actor->priority && actor->state != POSTED && actor != model->running) {
        model_go_to_the_back(model, actor);
    }
    actor->priority = priority;
}

bool model_can(struct model *model, struct want want)
{
    const struct model_chan *chan = &model->chans[want.which % MODEL_CHANS];
    switch (want.operation) {
    case TAKE:
        return model->permits != 0;
    case SEND:
        return chan->closed || (want.which == 0 && chan->count < MODEL_BUFFER) ||
               first_waiter(model, RECV, want.which) != NULL;
    case RECV:
        return chan->closed || chan->count != 0 || first_waiter(model, SEND, want.which) != NULL;
    case AWAIT:
        return matching(model, want) != 0;
    case ALLOC:
        return model->blocks_out < MODEL_BLOCKS;
    case LOCK:
        return model->owner == NULL;
    case JOIN:
        return model->actors[want.which].state == DONE;
    default:
        return false;
    }
}

static int send(struct model *model, struct want want)
{
    struct model_chan *chan = &model->chans[want.which];
    if (chan->closed) {
        return -EPIPE;
    }
    struct actor *receiver = first_waiter(model, RECV, want.which);
    if (receiver != NULL) {
        wake(model, receiver, 0, want.value);
    } else {
        chan->items[chan->count++] = want.value;
    }
    return 0;
}

static struct outcome receive(struct model *model, unsigned which)
{
    struct model_chan *chan = &model->chans[which];
    uint8_t line[MODEL_BUFFER + 1] = {chan->items[0], chan->items[1]};
    struct actor *sender = first_waiter(model, SEND, which);
    if (sender != NULL) {
        line[chan->count++] = chosen_want(sender).value;
        wake(model, sender, 0, 0);
    }
    if (chan->count == 0) {
        return (struct outcome){.result = -EPIPE};
    }
    chan->count--;
    chan->items[0] = line[1];
    chan->items[1] = line[2];
    return (struct outcome){.value = line[0]};
}

static uint8_t match_and_consume(struct model *model, struct want want)
{
    unsigned matched = matching(model, want);
    if ((want.which & WEFT_EVENTS_CONSUME) != 0) {
        model->flags &= ~matched;
    }
    return (uint8_t)matched;
}

struct outcome model_apply(struct model *model, struct actor *self, struct want want)
{
    struct outcome outcome = {0};
    switch (want.operation) {
    case TAKE:
        model->permits--;
        break;
    case SEND:
        outcome.result = send(model, want);
        break;
    case RECV:
        return receive(model, want.which);
    case AWAIT:
        outcome.value = match_and_consume(model, want);
        break;
    case ALLOC:
        model->blocks_out++;
        break;
    case LOCK:
        model->owner = self;
        break;
    default:
        break;
    }
    return outcome;
}

static bool is_interruptible(const struct actor *actor)
{
    return actor->wants[0].operation != LOCK;
}

int model_block(struct model *model, struct actor *self, uint64_t deadline)
{
    if (is_interruptible(self) && self->shut_down) {
        return -ECANCELED;
    }
    if (is_interruptible(self) && self->pending != 0) {
        int code = self->pending;
        self->pending = 0;
        return -code;
    }
    self->state = WAITING;
    self->deadline = deadline;
    model_give_up_cpu(model);
    model_go_to_the_back(model, self);
    if (model->owner != NULL) {
        update_priority(model, model->owner);
    }
    return 0;
}

int model_give(struct model *model, unsigned count)
{
    if (model->permits + count > MODEL_SEM_MAX) {
        return -EOVERFLOW;
    }
    while (count != 0 && wake_first(model, TAKE, 0, 0)) {
        count--;
    }
    model->permits += count;
    return 0;
}

void model_close(struct model *model, unsigned which)
{
    model->chans[which].closed = true;
    while (wake_first(model, SEND, which, -EPIPE) || wake_first(model, RECV, which, -EPIPE)) {
    }
}

void model_set(struct model *model, unsigned flags)
{
    model->flags |= flags;
    struct actor *waiter;
    while ((waiter = first_waiter(model, AWAIT, 0)) != NULL) {
        wake(model, waiter, 0, match_and_consume(model, chosen_want(waiter)));
    }
}

void model_free(struct model *model)
{
    if (!wake_first(model, ALLOC, 0, 0)) {
        model->blocks_out--;
    }
}

void model_signal(struct model *model, bool all)
{
    while (wake_first(model, COND, 0, 0) && all) {
    }
}

void model_unlock(struct model *model)
{
    struct actor *self = model->owner;
    model->owner = first_waiter(model, LOCK, 0);
    wake_first(model, LOCK, 0, 0);
    update_priority(model, self);
}

void model_interrupt(struct model *model, struct actor *target, int code)
{
    if (target->state == WAITING && is_interruptible(target)) {
        wake(model, target, -code, 0);
    } else if (target->pending == 0) {
        target->pending = code;
    }
}

int model_suspend(struct model *model, struct actor *target)
{
    if (target->shut_down) {
        return -ECANCELED;
    }
    target->suspended = target->state != DONE;
    if (target == model->running) {
        model_give_up_cpu(model);
    }
    return 0;
}

bool model_is_stopped(const struct model *model, const struct actor *actor)
{
    return actor->suspended && actor != model->turn;
}

void model_resume(struct model *model, struct actor *target)
{
    if (model_is_stopped(model, target) && target->state == READY) {
        model_go_to_the_back(model, target);
    }
    target->suspended = false;
}

void model_shutdown(struct model *model, struct actor *target, bool on)
{
    target->shut_down = on;
    if (on) {
        model_resume(model, target);
    }
    if (on && target->state == WAITING && is_interruptible(target)) {
        wake(model, target, -ECANCELED, 0);
    }
}

void model_set_priority(struct model *model, struct actor *target, int priority)
{
    target->base = priority;
    update_priority(model, target);
    if (model->owner != NULL) {
        update_priority(model, model->owner);
    }
}

void model_spawn(struct model *model, struct actor *actor, int priority)
{
    *actor = (struct actor){.base = priority, .priority = priority, .state = READY};
    model_go_to_the_back(model, actor);
}

void model_exit(struct model *model, struct actor *self)
{
    self->state = DONE;
    self->suspended = false;
    model_give_up_cpu(model);
    wake_first(model, JOIN, (size_t)(self - model->actors), 0);
}

void model_admit_posted(struct model *model)
{
    for (;;) {
        struct actor *oldest = NULL;
        for (struct actor *actor = model->actors; actor != model->actors + ACTORS; actor++) {
            if (actor->state == POSTED && (oldest == NULL || actor->ticket < oldest->ticket)) {
                oldest = actor;
            }
        }
        if (oldest == NULL) {
            return;
        }
        oldest->state = READY;
        model_go_to_the_back(model, oldest);
    }
}

struct actor *model_first_to_expire(struct model *model)
{
    struct actor *first = NULL;
    for (struct actor *actor = model->actors; actor != model->actors + ACTORS; actor++) {
        if (actor->state == WAITING && (first == NULL || actor->deadline < first->deadline)) {
            first = actor;
        }
    }
    return first;
}

void model_expire(struct model *model, struct actor *actor)
{
    wake(model, actor, actor->wants[0].operation == SLEEP ? 0 : -ETIMEDOUT, 0);
}

static bool is_cooperative(const struct actor *actor)
{
    return actor->base >= WEFT_PRIORITY_MIN && actor->base <= WEFT_PRIORITY_MAX;
}

void model_give_up_cpu(struct model *model)
{
    model->turn = model->turn != model->running ? model->turn : NULL;
    model->running = NULL;
}

static void go_to_the_front(struct model *model, struct actor *actor)
{
    actor->ticket = -++model->tickets;
}

void model_offer_turn(struct model *model, struct actor *actor)
{
    go_to_the_front(model, actor);
    model->turn = model->turn == NULL && is_cooperative(actor) ? actor : model->turn;
}

static bool may_run(const struct model *model, const struct actor *actor)
{
    return !model_is_stopped(model, actor) &&
           (!is_cooperative(actor) || model->turn == NULL || model->turn == actor);
}

struct actor *model_next_to_run(struct model *model)
{
    model->turn = model->turn != NULL && is_cooperative(model->turn) ? model->turn : NULL;
    struct actor *next = model->running;
    if (next != NULL) {
        model_offer_turn(model, next);
    }
    if (next == NULL || !next->keeps_cpu || !may_run(model, next)) {
        next = NULL;
        for (struct actor *actor = model->actors; actor != model->actors + ACTORS; actor++) {
            if (actor->state == READY && may_run(model, actor) && goes_before(actor, next)) {
                next = actor;
            }
        }
    }
    model->running = next;
    if (next != NULL) {
        model_offer_turn(model, next);
    }
    return next;
}

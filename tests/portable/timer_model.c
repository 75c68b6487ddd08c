/* Random timer calls from a fiber, an interrupt and both kinds of callback, against a model. It
 * bounds a callback's time from below only, so a loaded machine cannot fail it. */
#include "support.h"

#define STEPS 40
#define SOON_US 60U

enum kind { FIBERLESS, ON_ITS_OWN_STACK, ON_A_POOL, KINDS };
enum context { IN_MAIN_FIBER, IN_TIMER_FIBER, IN_FIBERLESS_CALLBACK, IN_INTERRUPT };

struct model {
    weft_timer_t timer;
    uint64_t period;
    uint64_t not_before;
    unsigned changes;  /* by a call, or by the start of a callback */
    unsigned starts;   /* that succeeded */
    unsigned callback; /* the number of the one that counts as running, or 0 */
    unsigned callbacks;
    bool armed;
    bool repeating;
    bool soon;     /* the next call is not LONG_US away */
    bool stopping; /* a stop has begun that may still be waiting */
    bool deserted; /* a stop has not waited for the fiber */
};

struct caller {
    enum context context;
    struct model *own; /* in a callback, its timer */
    unsigned callback;
};

static struct model *models;
static bool winding_down;
static unsigned unfinished_callbacks;
WEFT_STACK(own_stack, TEST_STACK_BYTES);

static uint64_t on_timer(void *arg);

static void init(struct model *model)
{
    static const weft_options_t on_own_stack = {.stack = own_stack, .stack_size = sizeof own_stack};
    static weft_options_t on_pool;
    on_pool.pool = test_pool;
    const weft_options_t *options[KINDS] = {NULL, &on_own_stack, &on_pool};
    weft_timer_init(&model->timer, on_timer, model, options[model - models]);
    model->period = 0;
    model->repeating = false;
}

static uint64_t random_delay(void)
{
    return random_below(4) == 0 ? LONG_US : SOON_US + random_below(SOON_US);
}

static void disarm(struct model *model)
{
    model->armed = false;
    model->changes++;
}

static void note_arming(struct model *model, int result, uint64_t due, uint64_t period,
                        bool repeating)
{
    if (result != 0) {
        CHECK_SEEDED(result == -WEFT_ECANCELED && model->stopping);
        return;
    }
    CHECK_SEEDED(!model->stopping || model->callback == 0);
    model->stopping = false;
    model->armed = true;
    model->not_before = due;
    model->soon = due < weft_now() + 2 * SOON_US;
    model->period = period;
    model->repeating = repeating;
    model->changes++;
    model->starts++;
}

static void start(struct model *model)
{
    uint64_t us = random_delay();
    uint64_t due = weft_now() + us;
    bool repeating = random_below(2) == 0;
    note_arming(model, weft_timer_start(&model->timer, us, repeating), due, us, repeating);
}

static void start_at(struct model *model)
{
    uint64_t due = random_below(4) == 0 ? weft_now() / 2 : weft_now() + random_delay();
    uint64_t period = random_below(2) == 0 ? random_delay() : 0;
    note_arming(model, weft_timer_start_at(&model->timer, weft_at(due), period), due, period,
                period != 0);
}

static void reset(struct model *model)
{
    uint64_t us = random_below(2) == 0 ? random_delay() : 0;
    uint64_t period = us != 0 ? us : model->period;
    uint64_t due = weft_now() + period;
    int result = weft_timer_reset(&model->timer, us);
    if (period == 0) {
        CHECK_SEEDED(result == -WEFT_EINVAL);
    } else {
        note_arming(model, result, due, period, model->repeating);
    }
}

static void stop_and_wait(struct model *model)
{
    unsigned starts = model->starts;
    disarm(model);
    model->stopping = true;
    CHECK_SEEDED(weft_timer_stop(&model->timer) == 0);
    if (model->starts == starts) {
        CHECK_SEEDED(model->callback == 0);
        model->stopping = false;
    }
}

static void stop_without_waiting(struct model *model, const struct caller *caller, bool is_own)
{
    int result = weft_timer_stop(&model->timer);
    if (result != 0) {
        CHECK_SEEDED(result == -WEFT_EPERM && !is_own);
        CHECK_SEEDED(caller->context == IN_INTERRUPT || model->callback != 0 || model->stopping);
        return;
    }
    CHECK_SEEDED(is_own || model->callback == 0);
    disarm(model);
    model->deserted = true;
    model->callback = model->stopping ? model->callback : 0;
}

static void stop(struct model *model, const struct caller *caller)
{
    bool is_own = caller->own == model && caller->callback == model->callback;
    if (is_own || caller->context >= IN_FIBERLESS_CALLBACK) {
        stop_without_waiting(model, caller, is_own);
    } else if (caller->own == NULL || caller->own < model) { /* or two could wait for each other */
        stop_and_wait(model);
    }
}

static void check_armed(void)
{
    for (size_t i = 0; i < KINDS; i++) {
        CHECK_SEEDED(weft_timer_is_armed(&models[i].timer) == models[i].armed);
    }
}

static int make_a_call(void *arg)
{
    const struct caller *caller = arg;
    bool to_own = caller->own != NULL && random_below(2) == 0;
    struct model *model = to_own ? caller->own : &models[random_below(KINDS)];
    static void (*const armings[])(struct model *) = {start, start_at, reset};
    unsigned choice = random_below(5);
    if (choice < COUNT_OF(armings)) {
        armings[choice](model);
    } else if (choice == COUNT_OF(armings)) {
        CHECK_SEEDED(weft_timer_cancel(&model->timer) == 0);
        disarm(model);
    } else {
        stop(model, caller);
    }
    if (!winding_down) { /* a stop may have waited until the timers are gone */
        check_armed();
    }
    return 0;
}

static void call_here_or_in_interrupt(struct caller *caller)
{
    static struct caller interrupt = {.context = IN_INTERRUPT};
    if (random_below(3) == 0) {
        call_in_interrupt(make_a_call, &interrupt);
    } else {
        make_a_call(caller);
    }
}

static uint64_t on_timer(void *arg)
{
    struct model *model = arg;
    CHECK_SEEDED(model->armed && model->callback == 0 && weft_now() >= model->not_before);
    bool has_fiber = model != &models[FIBERLESS];
    struct caller self = {has_fiber ? IN_TIMER_FIBER : IN_FIBERLESS_CALLBACK, model,
                          ++model->callbacks};
    unsigned changes = ++model->changes;
    model->callback = self.callback;
    model->armed = model->repeating;
    model->deserted = false;
    unfinished_callbacks++;
    for (unsigned left = random_below(4); left != 0 && !winding_down; left--) {
        if (has_fiber && random_below(3) == 0) {
            CHECK_OK(weft_sleep(random_below(2 * SOON_US)));
        } else {
            call_here_or_in_interrupt(&self);
        }
    }
    unfinished_callbacks--;
    model->callback = model->callback == self.callback ? 0 : model->callback;
    uint64_t delay = random_below(3) == 0 ? random_delay() : 0;
    if (model->changes == changes) {
        model->armed = model->repeating || delay != 0;
        model->not_before = delay != 0 ? weft_now() + delay : model->not_before + model->period;
        model->soon = (delay != 0 ? delay : model->period) != LONG_US;
    }
    return delay;
}

/* A timer that is due soon must fire, unless a callback changes it first. */
static void await_change(const struct model *model)
{
    uint64_t began = weft_now();
    unsigned changes = model->changes;
    while (model->changes == changes && model->armed && model->soon) {
        CHECK_SEEDED(weft_now() - began < LONG_US / 10);
        CHECK_OK(weft_sleep(SOON_US));
    }
}

/* What a stop allows: the memory is the caller's again. */
static void recycle(struct model *model)
{
    unsigned starts = model->starts;
    stop_and_wait(model);
    if (model->starts == starts && !model->deserted) {
        poison(&model->timer, sizeof model->timer);
        init(model);
    }
}

static void trial(void)
{
    struct model all[KINDS] = {0};
    struct caller self = {.context = IN_MAIN_FIBER};
    models = all;
    winding_down = false;
    for (size_t i = 0; i < KINDS; i++) {
        init(&all[i]);
    }
    for (unsigned step = 0; step < STEPS; step++) {
        unsigned choice = random_below(10);
        if (choice < 6) {
            call_here_or_in_interrupt(&self);
        } else if (choice < 8) {
            await_change(&all[random_below(KINDS)]);
        } else if (choice < 9) {
            CHECK_OK(weft_sleep(random_below(SOON_US)));
        } else {
            recycle(&all[random_below(KINDS)]);
        }
        check_armed();
    }
    winding_down = true;
    for (size_t i = 0; i < KINDS; i++) {
        stop_and_wait(&all[i]);
        poison(&all[i].timer, sizeof all[i].timer);
    }
    do {
        CHECK_OK(weft_sleep(2 * SOON_US));
    } while (unfinished_callbacks != 0);
    test_settle();
    for (size_t i = 0; i < KINDS; i++) {
        CHECK_SEEDED(is_poisoned(&all[i].timer, sizeof all[i].timer));
    }
    models = NULL;
}

TEST(timer_calls_from_every_context_follow_the_model)
{
    for_each_seed(trial);
}

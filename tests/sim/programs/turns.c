/* The rules of the bands in the stress test: who may run, and at what priority. */
#include "stress.h"

static const struct actor *in_turn;    /* cooperative, and has not given up the CPU */
static const struct actor *unrivalled; /* has disabled preemption */

enum stress_bands stress_bands(void)
{
    static const enum stress_bands kinds[] = {NO_BANDS, ALL_BANDS, NO_BANDS, ALL_BANDS, LATE_BANDS};
    return kinds[weft_sim_seed() % (sizeof kinds / sizeof kinds[0])];
}

/* Few, so that ties are common. The lowest of all is left to the auditor. */
int stress_any_priority(void)
{
    uint32_t band = stress_bands() == ALL_BANDS ? pick(4) : 0;
    return band < 2    ? (int)pick(3) - 1
           : band == 2 ? WEFT_PRIORITY_URGENT((int)pick(2))
                       : WEFT_PRIORITY_BACKGROUND(1 + (int)pick(2));
}

static bool is_cooperative(int priority)
{
    return priority >= WEFT_PRIORITY_MIN && priority <= WEFT_PRIORITY_MAX;
}

static bool takes_turns(const struct actor *actor)
{
    return !actor->changing && is_cooperative(actor->priority);
}

static bool preempts_freely(const struct actor *actor)
{
    return !actor->changing && !is_cooperative(actor->priority);
}

static int priority_of(weft_fiber_t fiber)
{
    int priority = WEFT_PRIORITY_MAX + 1; /* of a callback, which is in no fiber */
    weft_get_priority(fiber, &priority);
    return priority;
}

/* A cooperative worker may be waiting for a turn to end, but none has one below the band. */
void stress_check_turn(const struct actor *self)
{
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    MUST(unrivalled == NULL);
    MUST(!self->suspended || stress_ending);
    MUST(!takes_turns(self) || in_turn == NULL || in_turn == self);
    int own = priority_of(weft_self());
    for (const struct actor *other = stress_actors; other != stress_actors + WORKERS; other++) {
        if ((preempts_freely(other) || own < WEFT_PRIORITY_MIN) &&
            weft_fiber_state(other->fiber) == WEFT_READY) {
            MUST(priority_of(other->fiber) <= own);
        }
    }
    weft_sim_unmask(mask);
}

void stress_begin_turn(const struct actor *self)
{
    stress_check_turn(self);
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    in_turn = takes_turns(self) ? self : in_turn;
    weft_sim_unmask(mask);
}

static void forget_turn(const struct actor *actor)
{
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    in_turn = in_turn == actor ? NULL : in_turn;
    weft_sim_unmask(mask);
}

void stress_end_turn(const struct actor *self)
{
    stress_check_turn(self);
    forget_turn(self);
}

void stress_forbid_preemption(const struct actor *self)
{
    weft_preempt_disable();
    MUST(unrivalled == NULL);
    unrivalled = self;
}

void stress_allow_preemption(const struct actor *self)
{
    MUST(unrivalled == self);
    unrivalled = NULL;
    weft_preempt_enable();
}

/* For the owner. A waiter may have inherited its own priority, so this covers chains. */
void stress_check_inheritance(const weft_mutex_t *mutex)
{
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    for (const struct actor *other = stress_actors; other != stress_actors + WORKERS; other++) {
        if (other->wanted_mutex == mutex && weft_fiber_state(other->fiber) == WEFT_WAITING &&
            !other->shut_down && !stress_ending) {
            MUST(priority_of(other->fiber) <= priority_of(weft_self()));
        }
    }
    weft_sim_unmask(mask);
}

/* For a worker that holds no mutex. */
void stress_check_own_priority(const struct actor *self)
{
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    MUST(self->changing || priority_of(self->fiber) == self->priority);
    weft_sim_unmask(mask);
}

void stress_change_priority(struct actor *worker)
{
    if (__atomic_exchange_n(&worker->changing, true, __ATOMIC_RELAXED)) {
        return;
    }
    worker->priority = stress_any_priority();
    if (!is_cooperative(worker->priority)) {
        forget_turn(worker);
    }
    MUST(weft_set_priority(worker->fiber, worker->priority) == 0);
    worker->changing = false;
}

/* Only under a mask is it known that nobody has resumed the worker meanwhile. One whose turn is
 * under way ends that first, even if the turn has only been promised. */
void stress_suspend(const struct actor *self, struct actor *worker)
{
    bool masks = worker != self && pick(2) == 0;
    weft_sim_mask_t mask = masks ? weft_sim_mask(WEFT_SIM_MASK_ALL) : WEFT_SIM_UNMASKED;
    int error = weft_suspend(worker->fiber);
    MUST(error == 0 || error == -ECANCELED);
    if (masks) {
        bool stops = preempts_freely(worker) || (takes_turns(worker) && takes_turns(self));
        worker->suspended = error == 0 && stops && worker->resumes == 0;
        weft_sim_unmask(mask);
    }
}

void stress_resume(struct actor *worker)
{
    __atomic_fetch_add(&worker->resumes, 1, __ATOMIC_RELAXED);
    worker->suspended = false;
    MUST(weft_resume(worker->fiber) == 0);
    __atomic_fetch_sub(&worker->resumes, 1, __ATOMIC_RELAXED);
}

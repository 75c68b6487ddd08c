#include "select.h"

#include <limits.h>

#define NO_WINNER INT_MAX /* no case has this index */

static bool are_valid(const weft_case_t *cases, size_t count)
{
    if (cases == NULL || count == 0 || count > INT_MAX) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (cases[i].type_ != NULL && cases[i].queue_ == NULL) {
            return false;
        }
    }
    return true;
}

static bool any_yields(const weft_case_t *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (cases[i].type_ != NULL && cases[i].type_->yields) {
            return true;
        }
    }
    return false;
}

/* Random, because any fixed rotation can fall in step with the caller and starve a case. */
static size_t random_below(size_t count)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    uint32_t state = WEFT_LOAD_RELAXED(vcpu->random_state) * 1664525U + 1013904223U;
    WEFT_STORE_RELAXED(vcpu->random_state, state);
    return (size_t)((uint64_t)state * count >> 32U);
}

/* Shuffles as it goes, since a scan from a random start favours the first of two ready neighbours.
 * The waiters are in no queue now, so they hold the indices that have yet to be tried. */
static int attempt_each(weft_case_t *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        cases[i].waiter_.priority_bit = (uint32_t)i;
    }
    for (size_t left = count; left != 0; left--) {
        uint32_t *drawn = &cases[random_below(left)].waiter_.priority_bit;
        uint32_t index = *drawn;
        *drawn = cases[left - 1].waiter_.priority_bit;
        weft_case_t *choice = &cases[index];
        int result = choice->type_ != NULL ? choice->type_->attempt(choice) : -WEFT_ETIMEDOUT;
        if (result != -WEFT_ETIMEDOUT) {
            choice->result = result;
            return (int)index;
        }
    }
    return -WEFT_ETIMEDOUT;
}

/* Returns what the probe said: 0 if the case is now a waiter. */
static int queue_case(weft_case_t *choice, struct weft_fiber *self)
{
    struct weft_waitq *queue = choice->queue_;
    struct weft_waiter *waiter = &choice->waiter_;
    waiter->fiber = self;
    waiter->data = choice->item_ != NULL ? choice->item_ : &choice->request_;
    weft_key_t key = weft_port_lock(&queue->lock);
    int verdict = choice->type_->probe(choice);
    bool keeps_place = WEFT_PORT_MANY_VCPUS && verdict == WEFT_KEEP_PLACE;
    if (verdict == 0 || keeps_place) {
        queue->kind = choice->type_->kind;
        weft_waitq_insert(queue, waiter, self->priority_bit);
    }
    if (keeps_place) {
        weft_waitq_promote(queue, waiter);
        verdict = 0;
    }
    weft_port_unlock(key);
    return verdict;
}

void weft_select_requeue(const struct weft_selection *selection)
{
    for (size_t i = 0; i < selection->queued; i++) {
        weft_case_t *choice = &selection->cases[i];
        if (choice->type_ != NULL) {
            weft_key_t key = weft_port_lock(&choice->queue_->lock);
            weft_waitq_requeue(choice->queue_, &choice->waiter_);
            weft_port_unlock(key);
        }
    }
}

int weft_select_withdraw(const struct weft_selection *selection)
{
    int winner = -1;
    for (size_t i = 0; i < selection->queued; i++) {
        weft_case_t *choice = &selection->cases[i];
        if (choice->type_ != NULL) {
            weft_waitq_withdraw(choice->queue_, &choice->waiter_);
            winner = choice->waiter_.priority_bit != 0 ? (int)i : winner;
        }
    }
    return winner;
}

/* Returns the index of the case that has won, an error, or WEFT_EXPIRED; or else NO_WINNER. */
static int wait_on_each(weft_case_t *cases, size_t count, uint64_t deadline)
{
    struct weft_selection selection;
    weft_waitq_init_own(&selection.queue, WEFT_WAIT_SELECT);
    selection.cases = cases;
    selection.queued = 0;
    int result = weft_wait_begin(&selection.queue, weft_port_lock(&selection.queue.lock));
    if (result != 0) {
        return result;
    }
    for (; selection.queued < count; selection.queued++) {
        weft_case_t *choice = &cases[selection.queued];
        int verdict = choice->type_ != NULL ? queue_case(choice, weft_current()) : 0;
        if (verdict != 0) {
            weft_wait_cancel(weft_current(), verdict > 0 ? WEFT_LOOK_AGAIN : verdict);
            break;
        }
    }
    if (WEFT_CMSIS) { /* for weft_divert */
        weft_current()->waiter.data = &selection;
        weft_current()->traits |= WEFT_TRAIT_SELECTING;
    }
    weft_wait_finish(deadline);
    if (WEFT_CMSIS) {
        weft_preempt_hold();
        weft_current()->traits &= (uint8_t)~WEFT_TRAIT_SELECTING;
    }
    int winner = weft_select_withdraw(&selection);
    if (WEFT_CMSIS) {
        weft_preempt_release();
    }
    result = weft_current()->result;
    if (WEFT_PORT_MANY_VCPUS && result == WEFT_LOOK_AGAIN && winner >= 0) {
        /* It has the turn at a descriptor, and those behind it wait until it has tried. */
        result = cases[winner].type_->attempt(&cases[winner]);
        winner = result != -WEFT_ETIMEDOUT ? winner : -1;
        result = result != -WEFT_ETIMEDOUT ? result : WEFT_LOOK_AGAIN;
    }
    if (result == WEFT_LOOK_AGAIN || winner < 0) {
        return result == WEFT_LOOK_AGAIN ? NO_WINNER : result;
    }
    cases[winner].result = result;
    return winner;
}

int weft_select(weft_case_t *cases, size_t count, weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -WEFT_EPERM;
    }
    if (!are_valid(cases, count)) {
        return -WEFT_EINVAL;
    }
    if (weft_vcpu_alarm_is_pending() && deadline.private_ != 0 && any_yields(cases, count)) {
        weft_yield();
    }
    int result = NO_WINNER;
    while (result == NO_WINNER) {
        result = attempt_each(cases, count);
        if (result >= 0 || deadline.private_ == 0) {
            break;
        }
        result = wait_on_each(cases, count, deadline.private_);
        if (result == WEFT_EXPIRED) {
            /* A busy vCPU may not have heard of a descriptor's event. */
            deadline = WEFT_NO_WAIT;
            result = any_yields(cases, count) ? NO_WINNER : -WEFT_ETIMEDOUT;
        }
    }
    return result;
}

#include "select.h"

#include <limits.h>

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
    uint32_t roll = WEFT_LOAD_RELAXED(vcpu->dice) * 1664525U + 1013904223U;
    WEFT_STORE_RELAXED(vcpu->dice, roll);
    return (size_t)((uint64_t)roll * count >> 32U);
}

static int attempt_each(weft_case_t *cases, size_t count)
{
    size_t index = random_below(count);
    for (size_t left = count; left != 0; left--) {
        weft_case_t *choice = &cases[index];
        int result = choice->type_ != NULL ? choice->type_->attempt(choice) : -ETIMEDOUT;
        if (result != -ETIMEDOUT) {
            choice->result = result;
            return (int)index;
        }
        index = index + 1 < count ? index + 1 : 0;
    }
    return -ETIMEDOUT;
}

/* Returns what the probe said: 0 if the case is now a waiter. */
static int enlist_case(weft_case_t *choice, struct weft_fiber *self)
{
    struct weft_waitq *queue = choice->queue_;
    struct weft_waiter *waiter = &choice->waiter_;
    waiter->fiber = self;
    waiter->queue = queue;
    waiter->data = choice->item_ != NULL ? choice->item_ : &choice->request_;
    uint8_t kind = choice->type_->kind;
    weft_key_t key = weft_port_lock(&queue->lock);
    weft_waitq_prepare(queue, waiter);
    weft_port_pause(key);
    int verdict = choice->type_->probe(choice);
    if (verdict == 0) {
        queue->kind = kind;
        weft_waitq_add(queue, key, waiter);
    }
    weft_port_unlock(key);
    return verdict;
}

/* Returns the result of the wait. If a case won it, stores its index. */
static int wait_on_each(weft_case_t *cases, size_t count, uint64_t deadline, int *winner)
{
    struct weft_selection selection = {.queue.kind = WEFT_WAIT_SELECT, .cases = cases};
    struct weft_waiter anchor;
    weft_port_lock_prefer(&selection.queue.lock);
    struct weft_fiber *self = weft_port_vcpu()->head.current;
    int result = weft_wait_enlist(&selection.queue, weft_port_lock(&selection.queue.lock), &anchor);
    if (result != 0) {
        return result;
    }
    for (; selection.enlisted < count; selection.enlisted++) {
        weft_case_t *choice = &cases[selection.enlisted];
        int verdict = choice->type_ != NULL ? enlist_case(choice, self) : 0;
        if (verdict != 0) {
            weft_wait_cancel(self, verdict > 0 ? WEFT_LOOK_AGAIN : verdict);
            break;
        }
    }
    result = weft_wait_suspend_as(&anchor, WEFT_TIME_IS_UP, deadline);
    for (size_t i = 0; i < selection.enlisted; i++) {
        if (cases[i].type_ != NULL && cases[i].waiter_.queue == NULL) {
            *winner = (int)i;
        } else if (cases[i].type_ != NULL) {
            weft_wait_withdraw(&cases[i].waiter_);
        }
    }
    return result;
}

int weft_select(weft_case_t *cases, size_t count, weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -EPERM;
    }
    if (!are_valid(cases, count)) {
        return -EINVAL;
    }
    if (WEFT_LOAD_RELAXED(weft_port_vcpu()->alarm) && deadline.private_ != 0 &&
        any_yields(cases, count)) {
        weft_yield();
    }
    for (;;) {
        int winner = attempt_each(cases, count);
        if (winner >= 0 || deadline.private_ == 0) {
            return winner;
        }
        int result = wait_on_each(cases, count, deadline.private_, &winner);
        if (winner >= 0) {
            cases[winner].result = result;
            return winner;
        }
        if (result == WEFT_TIME_IS_UP) {
            /* A busy vCPU may not have heard of a descriptor's event. */
            return any_yields(cases, count) ? attempt_each(cases, count) : -ETIMEDOUT;
        }
        if (result != WEFT_LOOK_AGAIN) {
            return result;
        }
    }
}

/* The simulated interrupt controller: which lines are raised, and when. */
#include "lines.h"

weft_sim_time_t weft_sim_next_raise = WEFT_SIM_NEVER;
bool weft_sim_may_be_pending;

static weft_sim_irq_t *lines; /* those that are armed or pending, oldest first */

weft_sim_time_t weft_sim_raised_at(const weft_sim_irq_t *irq)
{
    return irq->state_.armed ? weft_sim_from_us(irq->state_.due_us) + irq->state_.late_ns
                             : WEFT_SIM_NEVER;
}

static bool is_ready(const weft_sim_irq_t *irq)
{
    return irq->state_.pending && !irq->state_.disabled;
}

/* The link that points to `irq`, or the end of the list. */
static weft_sim_irq_t **find(const weft_sim_irq_t *irq)
{
    weft_sim_irq_t **link = &lines;
    while (*link != NULL && *link != irq) {
        link = &(*link)->state_.next;
    }
    return link;
}

static void watch(const weft_sim_irq_t *irq)
{
    weft_sim_next_raise = weft_sim_raised_at(irq) < weft_sim_next_raise ? weft_sim_raised_at(irq)
                                                                        : weft_sim_next_raise;
    weft_sim_may_be_pending = weft_sim_may_be_pending || is_ready(irq);
}

/* After any change to its state. */
static void update(weft_sim_irq_t *irq)
{
    weft_sim_irq_t **link = find(irq);
    bool belongs = irq->state_.armed || irq->state_.pending;
    if (*link == NULL && belongs) {
        irq->state_.next = NULL;
        *link = irq;
    } else if (*link != NULL && !belongs) {
        *link = irq->state_.next;
    }
    watch(irq);
}

static void arm(weft_sim_irq_t *irq, weft_sim_time_t due_us)
{
    irq->state_.armed = due_us <= WEFT_SIM_LAST_US;
    irq->state_.due_us = (uint64_t)due_us;
    irq->state_.late_ns = weft_sim_draw_lateness_ns(irq->state_.jitter_us);
}

static void raise_line(weft_sim_irq_t *irq)
{
    weft_sim_time_t overdue = weft_sim_now - weft_sim_raised_at(irq);
    irq->state_.pending = true;
    irq->state_.armed = false;
    uint64_t period = irq->state_.period_us;
    if (period != 0) {
        /* The periods that have passed since would only have raised it again. */
        arm(irq, irq->state_.due_us + (overdue / weft_sim_from_us(period) + 1) * period);
    }
}

void weft_sim_lines_raise_due(void)
{
    weft_sim_next_raise = WEFT_SIM_NEVER;
    for (weft_sim_irq_t *irq = lines; irq != NULL; irq = irq->state_.next) {
        if (weft_sim_raised_at(irq) <= weft_sim_now) {
            raise_line(irq);
        }
        watch(irq);
    }
}

/* A chip settles a tie by the numbers of the lines, which are unknown here, so the seed does. */
weft_sim_irq_t *weft_sim_lines_choose(unsigned threshold)
{
    weft_sim_irq_t *chosen = NULL;
    unsigned ties = 0;
    weft_sim_may_be_pending = false;
    for (weft_sim_irq_t *irq = lines; irq != NULL; irq = irq->state_.next) {
        weft_sim_may_be_pending = weft_sim_may_be_pending || is_ready(irq);
        if (!is_ready(irq) || irq->priority_ >= threshold) {
            continue;
        }
        if (chosen == NULL || irq->priority_ < chosen->priority_) {
            chosen = irq;
            ties = 1;
        } else if (irq->priority_ == chosen->priority_ && weft_sim_draw(++ties) == 1) {
            chosen = irq;
        }
    }
    return chosen;
}

void weft_sim_lines_acknowledge(weft_sim_irq_t *irq)
{
    irq->state_.pending = false;
    update(irq);
}

bool weft_sim_lines_may_wake(void)
{
    const weft_sim_irq_t *irq = lines;
    while (irq != NULL && (irq->state_.disabled || irq->state_.passive)) {
        irq = irq->state_.next;
    }
    return irq != NULL;
}

const weft_sim_irq_t *weft_sim_lines(void)
{
    return lines;
}

void weft_sim_irq_init(weft_sim_irq_t *irq, weft_sim_handler_t handler, uint8_t priority)
{
    if (*find(irq) != NULL) {
        weft_sim_irq_stop(irq);
    }
    *irq = (weft_sim_irq_t)WEFT_SIM_IRQ_INIT(handler, priority);
}

int weft_sim_irq_start(weft_sim_irq_t *irq, weft_deadline_t first, uint64_t period_us)
{
    if (irq == NULL || irq->handler_ == NULL) {
        return -WEFT_EINVAL;
    }
    weft_sim_kernel_step();
    irq->state_.period_us = period_us;
    arm(irq, first.private_ != 0 ? first.private_ : weft_sim_now_us());
    update(irq);
    weft_sim_pass(0, NULL);
    return 0;
}

int weft_sim_irq_pend(weft_sim_irq_t *irq)
{
    if (irq == NULL || irq->handler_ == NULL) {
        return -WEFT_EINVAL;
    }
    weft_sim_kernel_step();
    irq->state_.pending = true;
    update(irq);
    weft_sim_plan_on_pend();
    weft_sim_pass(0, NULL);
    return 0;
}

static void silence(weft_sim_irq_t *irq)
{
    irq->state_.armed = false;
    irq->state_.pending = false;
    update(irq);
}

void weft_sim_irq_stop(weft_sim_irq_t *irq)
{
    weft_sim_kernel_step();
    silence(irq);
}

void weft_sim_lines_stop(void)
{
    for (weft_sim_irq_t *irq = lines; irq != NULL; irq = irq->state_.next) {
        if (!irq->state_.passive) {
            silence(irq);
        }
    }
}

void weft_sim_irq_enable(weft_sim_irq_t *irq, bool enabled)
{
    weft_sim_kernel_step();
    irq->state_.disabled = !enabled;
    update(irq);
    weft_sim_pass(0, NULL);
}

void weft_sim_irq_set_jitter(weft_sim_irq_t *irq, uint32_t us)
{
    irq->state_.jitter_us = us;
}

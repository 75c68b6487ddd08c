/* The simulated CPU: its clock, its mask and its interrupt controller. */
#include "../../kernel/core/vcpu.h"
#include "steps.h"

#include <weft/panic.h>
#include <weft/trace.h>

/* Nanoseconds. 64 bits would end before the kernel's microseconds do. */
typedef __uint128_t moment_t;

#define NEVER (~(moment_t)0)
#define LAST_US (UINT64_MAX - 1U)
#define THREAD_MODE 256U
#define SWITCH_LEVEL 255U

/* On top of a step, so that polling loops get somewhere. */
#define CLOCK_READ_NS 100U
#define SWITCH_NS 100U

static moment_t now;
static moment_t next_raise = NEVER;  /* never later than the first that is due */
static bool may_be_pending;          /* true whenever an enabled line is */
static weft_sim_irq_t *lines;        /* those that are armed or pending, oldest first */
static unsigned level = THREAD_MODE; /* the priority of the running ISR */
static bool switch_is_pending;       /* as PendSV is */
static weft_sim_mask_t mask = WEFT_SIM_UNMASKED;
static weft_sim_handler_t running_handler;

static moment_t from_us(uint64_t us)
{
    return (moment_t)us * WEFT_NS_PER_US;
}

static uint64_t now_us(void)
{
    return now < from_us(LAST_US) ? (uint64_t)(now / WEFT_NS_PER_US) : LAST_US;
}

static moment_t raised_at(const weft_sim_irq_t *irq)
{
    return irq->state_.armed ? from_us(irq->state_.due_us) + irq->state_.late_ns : NEVER;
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
    next_raise = raised_at(irq) < next_raise ? raised_at(irq) : next_raise;
    may_be_pending = may_be_pending || is_ready(irq);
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

static void arm(weft_sim_irq_t *irq, moment_t due_us)
{
    irq->state_.armed = due_us <= LAST_US;
    irq->state_.due_us = (uint64_t)due_us;
    irq->state_.late_ns = weft_sim_draw_lateness_ns(irq->state_.jitter_us);
}

static void raise_line(weft_sim_irq_t *irq)
{
    moment_t overdue = now - raised_at(irq);
    irq->state_.pending = true;
    irq->state_.armed = false;
    uint64_t period = irq->state_.period_us;
    if (period != 0) {
        /* The periods that have passed since would only have raised it again. */
        arm(irq, irq->state_.due_us + (overdue / from_us(period) + 1) * period);
    }
}

static void raise_due_lines(void)
{
    next_raise = NEVER;
    for (weft_sim_irq_t *irq = lines; irq != NULL; irq = irq->state_.next) {
        if (raised_at(irq) <= now) {
            raise_line(irq);
        }
        watch(irq);
    }
}

/* The most urgent line that may preempt the running code, or NULL. A chip settles a tie by the
 * numbers of the lines, which are unknown here, so the seed does. */
static weft_sim_irq_t *choose(void)
{
    weft_sim_irq_t *chosen = NULL;
    unsigned ties = 0;
    may_be_pending = false;
    for (weft_sim_irq_t *irq = lines; irq != NULL; irq = irq->state_.next) {
        may_be_pending = may_be_pending || is_ready(irq);
        if (!is_ready(irq) || irq->priority_ >= level || irq->priority_ >= mask) {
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

static struct weft_sim_place leave_place(void)
{
    struct weft_sim_place place = weft_sim_place;
    weft_sim_place = (struct weft_sim_place){0};
    return place;
}

/* The handler may free its line. */
static void take(weft_sim_irq_t *irq, struct weft_sim_step *step)
{
    if (weft_sim_has_plan) {
        weft_sim_plan_on_interrupt(step, irq);
    }
    if (!irq->state_.passive) {
        weft_sim_report_cycle();
    }
    struct weft_sim_place place = leave_place();
    weft_sim_handler_t interrupted_handler = running_handler;
    weft_sim_handler_t handler = irq->handler_;
    unsigned interrupted = level;
    level = irq->priority_;
    running_handler = handler;
    irq->state_.pending = false;
    update(irq);
    weft_sim_pass(weft_sim_kernel_step_ns(),
                  NULL); /* a more urgent one that arrives late runs first */
    weft_trace_interrupt_begin((uint16_t)level);
    weft_x86_64_call_as_isr(handler);
    weft_trace_interrupt_end((uint16_t)level);
    level = interrupted;
    running_handler = interrupted_handler;
    weft_sim_place = place;
}

static bool may_switch(void)
{
    return switch_is_pending && level == THREAD_MODE && mask == WEFT_SIM_UNMASKED;
}

static void decide(void)
{
    weft_the_vcpu.bands->decide();
}

/* What PendSV does on a chip. Returns the time for which others have had the CPU. */
static moment_t take_switch(const struct weft_sim_step *step)
{
    struct weft_vcpu *vcpu = &weft_the_vcpu;
    const struct weft_vcpu_head *head = &vcpu->head;
    switch_is_pending = false;
    if (head->next == NULL || head->holds != 0 || head->undecided != 0) {
        if (weft_is_banded(vcpu)) {
            level = SWITCH_LEVEL;
            weft_x86_64_call_as_isr(decide);
            level = THREAD_MODE;
        }
        if (head->next == NULL || head->holds != 0 || head->undecided != 0) {
            return 0;
        }
    }
    moment_t left_at = now;
    if (head->next == head->current) {
        return 0;
    }
    weft_sim_plan_on_switch(step, head->next);
    struct weft_sim_place place = leave_place();
    if (head->current == head->idle) {
        weft_x86_64_leave_idle(head->idle, head->next, vcpu);
    } else {
        weft_x86_64_resume(head->current, head->next, vcpu);
    }
    weft_sim_place = place;
    return now - left_at;
}

/* Returns what take_switch does, in all. */
static WEFT_NOINLINE moment_t take_interrupts(struct weft_sim_step *step)
{
    for (moment_t away = 0;;) {
        if (now >= next_raise) {
            raise_due_lines();
        }
        weft_sim_irq_t *irq = step == NULL || step->admits_interrupts ? choose() : NULL;
        if (irq != NULL) {
            take(irq, step);
        } else if (may_switch()) {
            away += take_switch(step);
        } else {
            return away;
        }
    }
}

void weft_sim_pass(uint32_t ns, struct weft_sim_step *step)
{
    now += ns;
    if (WEFT_UNLIKELY(now >= next_raise || may_be_pending || may_switch())) {
        take_interrupts(step);
    }
}

static void advance_towards(moment_t end)
{
    moment_t stop = next_raise < end ? next_raise : end;
    now = stop > now ? stop : now;
}

void weft_sim_stall(uint64_t ns, struct weft_sim_step *step)
{
    moment_t end = now + ns;
    do {
        advance_towards(end);
        take_interrupts(step);
    } while (now < end);
}

uint64_t weft_sim_ns_until(const weft_sim_irq_t *irq)
{
    moment_t at = irq->state_.pending || raised_at(irq) < now ? now : raised_at(irq);
    bool can_come = !irq->state_.disabled && irq->priority_ < level && at - now < UINT64_MAX;
    return can_come ? (uint64_t)(at - now) : UINT64_MAX;
}

const weft_sim_irq_t *weft_sim_lines(void)
{
    return lines;
}

weft_sim_handler_t weft_sim_running_handler(void)
{
    return running_handler;
}

bool weft_sim_is_interrupt_pending(void)
{
    return may_be_pending;
}

void weft_sim_request_switch(void)
{
    switch_is_pending = true;
}

void weft_sim_take_request_(void)
{
    if (may_switch() && !weft_sim_is_frozen()) {
        take_interrupts(NULL);
    }
}

void weft_sim_dispatch(void)
{
    if (weft_current() != weft_vcpu_head()->idle) {
        weft_sim_look_for_cycle(weft_current());
    }
    switch_is_pending = true;
    weft_sim_pass(SWITCH_NS + weft_sim_kernel_step_ns(), NULL);
}

uint64_t weft_sim_time_ns(void)
{
    return (uint64_t)now;
}

/* The time may be stale by the return, as on a chip. */
uint64_t weft_sim_read_clock(void)
{
    weft_sim_kernel_step();
    uint64_t us = now_us();
    weft_sim_kernel_step_of(CLOCK_READ_NS);
    return us;
}

void weft_sim_busy(uint64_t us)
{
    weft_sim_kernel_step();
    moment_t end = now + from_us(us);
    while (now < end) {
        advance_towards(end);
        end += take_interrupts(NULL);
    }
}

bool weft_sim_await_interrupt(void)
{
    bool hope = false;
    for (const weft_sim_irq_t *irq = lines; irq != NULL; irq = irq->state_.next) {
        hope = hope || (!irq->state_.disabled && !irq->state_.passive);
    }
    if (hope) {
        now = next_raise > now && next_raise != NEVER ? next_raise : now;
        take_interrupts(NULL);
    }
    return hope;
}

bool weft_sim_in_isr_(void)
{
    weft_sim_kernel_step();
    return level != THREAD_MODE;
}

bool weft_sim_is_masked(void)
{
    return mask != WEFT_SIM_UNMASKED;
}

weft_sim_mask_t weft_sim_mask(uint8_t priority)
{
    weft_sim_kernel_step();
    weft_sim_mask_t earlier = mask;
    mask = priority < earlier ? priority : earlier;
    return earlier;
}

void weft_sim_unmask(weft_sim_mask_t earlier)
{
    if (earlier > WEFT_SIM_UNMASKED) {
        weft_panic("weft_sim_unmask was given no mask");
    }
    mask = earlier;
    weft_sim_kernel_step();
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
    arm(irq, first.private_ != 0 ? first.private_ : now_us());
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

void weft_sim_stop_interrupts(void)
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

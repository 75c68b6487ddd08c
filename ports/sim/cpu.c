/* The simulated CPU: its clock, its mask, and the taking of interrupts and switches. */
#include "../../kernel/core/vcpu.h"
#include "lines.h"

#include <weft/panic.h>
#include <weft/trace.h>

#define THREAD_MODE 256U
#define SWITCH_LEVEL 255U

/* On top of a step, so that polling loops get somewhere. */
#define CLOCK_READ_NS 100U
#define SWITCH_NS 100U

weft_sim_time_t weft_sim_now;

static unsigned level = THREAD_MODE; /* the priority of the running ISR */
static bool switch_is_pending;       /* as PendSV is */
static weft_sim_mask_t mask = WEFT_SIM_UNMASKED;
static weft_sim_handler_t running_handler;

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
    weft_sim_lines_acknowledge(irq);
    /* A more urgent one that arrives late runs first. */
    weft_sim_pass(weft_sim_kernel_step_ns(), NULL);
    weft_trace_interrupt_begin((uint16_t)level);
    weft_x86_64_call_as_isr(handler);
    if (weft_sim_tear.word != NULL) {
        weft_sim_kernel_step(); /* the handler's last access ends in the handler */
    }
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

static bool is_decided(const struct weft_vcpu_head *head)
{
    return head->next != NULL && head->holds == 0 && head->undecided == 0;
}

/* What PendSV does on a chip. Returns the time for which others have had the CPU. */
static weft_sim_time_t take_switch(const struct weft_sim_step *step)
{
    struct weft_vcpu *vcpu = &weft_the_vcpu;
    const struct weft_vcpu_head *head = &vcpu->head;
    switch_is_pending = false;
    if (!is_decided(head) && weft_is_banded(vcpu)) {
        level = SWITCH_LEVEL;
        weft_x86_64_call_as_isr(decide);
        level = THREAD_MODE;
    }
    if (!is_decided(head) || head->next == head->current) {
        return 0;
    }
    weft_sim_time_t left_at = weft_sim_now;
    weft_sim_plan_on_switch(step, head->next);
    struct weft_sim_place place = leave_place();
    if (head->current == head->idle) {
        weft_x86_64_leave_idle(head->idle, head->next, vcpu);
    } else {
        weft_x86_64_resume(head->current, head->next, vcpu);
    }
    weft_sim_place = place;
    return weft_sim_now - left_at;
}

/* Returns the time for which other fibers have had the CPU. */
static WEFT_NOINLINE weft_sim_time_t take_interrupts(struct weft_sim_step *step)
{
    for (weft_sim_time_t away = 0;;) {
        if (weft_sim_now >= weft_sim_next_raise) {
            weft_sim_lines_raise_due();
        }
        bool admits = step == NULL || step->admits_interrupts;
        weft_sim_irq_t *irq = admits ? weft_sim_lines_choose(level < mask ? level : mask) : NULL;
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
    weft_sim_now += ns;
    if (WEFT_UNLIKELY(weft_sim_now >= weft_sim_next_raise || weft_sim_may_be_pending ||
                      may_switch())) {
        take_interrupts(step);
    }
}

static void advance_towards(weft_sim_time_t end)
{
    weft_sim_time_t stop = weft_sim_next_raise < end ? weft_sim_next_raise : end;
    weft_sim_now = stop > weft_sim_now ? stop : weft_sim_now;
}

void weft_sim_stall(uint64_t ns, struct weft_sim_step *step)
{
    weft_sim_time_t end = weft_sim_now + ns;
    do {
        advance_towards(end);
        take_interrupts(step);
    } while (weft_sim_now < end);
}

uint64_t weft_sim_ns_until(const weft_sim_irq_t *irq)
{
    weft_sim_time_t due = weft_sim_raised_at(irq);
    weft_sim_time_t at = irq->state_.pending || due < weft_sim_now ? weft_sim_now : due;
    bool can_come =
        !irq->state_.disabled && irq->priority_ < level && at - weft_sim_now < UINT64_MAX;
    return can_come ? (uint64_t)(at - weft_sim_now) : UINT64_MAX;
}

weft_sim_handler_t weft_sim_running_handler(void)
{
    return running_handler;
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
    return (uint64_t)weft_sim_now;
}

/* The time may be stale by the return, as on a chip. */
uint64_t weft_sim_read_clock(void)
{
    weft_sim_kernel_step();
    uint64_t us = weft_sim_now_us();
    weft_sim_kernel_step_of(CLOCK_READ_NS);
    return us;
}

void weft_sim_busy(uint64_t us)
{
    weft_sim_kernel_step();
    weft_sim_time_t end = weft_sim_now + weft_sim_from_us(us);
    while (weft_sim_now < end) {
        advance_towards(end);
        end += take_interrupts(NULL);
    }
}

bool weft_sim_await_interrupt(void)
{
    if (!weft_sim_lines_may_wake()) {
        return false;
    }
    weft_sim_now = weft_sim_next_raise > weft_sim_now && weft_sim_next_raise != WEFT_SIM_NEVER
                       ? weft_sim_next_raise
                       : weft_sim_now;
    take_interrupts(NULL);
    return true;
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

/* Where a run is preempted: by chance and by steering, or as a plan lists it. */
#include "../../../kernel/inspect/text.h"
#include "explore.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_STALL_US 20000U
/* With a clock rate the program's timing is under test, and a long stall would falsify it. */
#define DEFAULT_TIMED_STALL_US 10U
#define LONGEST_STALL_US 1000000000U
/* A stall outlasts no more than this many periods of any line. */
#define PERIODS_IN_A_STALL 4U

/* For so many steps an exclusive plan holds an interrupt back. The code may be waiting for it. */
#define LONGEST_HOLD 200U

bool weft_sim_has_plan;

static struct weft_sim_plan plan;
static struct weft_sim_run *run;
static bool is_steered;
static uint64_t stall_us;
static unsigned held;
static uint32_t visits[WEFT_SIM_SITES];

/* Code keeps its distance from this file's wherever the program is loaded. */
static uintptr_t offset_of(uintptr_t code)
{
    return code - (uintptr_t)weft_sim_plan_step;
}

uint32_t weft_sim_line_of(weft_sim_handler_t handler)
{
    return 1U + (uint16_t)offset_of((uintptr_t)handler);
}

/* Two calls are more than four bytes apart. */
static uint32_t site_of(const uint8_t *pc)
{
    return pc != NULL ? (uint32_t)(offset_of((uintptr_t)pc) / 4 % WEFT_SIM_SITES) : 0;
}

bool weft_sim_is_in_reach(const weft_sim_irq_t *irq)
{
    uint64_t most_us = stall_us;
    if (most_us == UINT64_MAX) {
        most_us = weft_sim_cpu_hz != 0 ? DEFAULT_TIMED_STALL_US : DEFAULT_STALL_US;
    }
    for (const weft_sim_irq_t *other = weft_sim_lines(); other != NULL;
         other = other->state_.next) {
        uint64_t period = other->state_.passive ? 0 : other->state_.period_us;
        if (period != 0 && period < most_us / PERIODS_IN_A_STALL) {
            most_us = period * PERIODS_IN_A_STALL;
        }
    }
    return !irq->state_.passive && weft_sim_ns_until(irq) <= most_us * WEFT_NS_PER_US;
}

static int compare_points(const void *first, const void *second)
{
    const struct weft_sim_point *a = first;
    const struct weft_sim_point *b = second;
    if (a->site != b->site) {
        return a->site < b->site ? -1 : 1;
    }
    return (a->visit > b->visit) - (a->visit < b->visit);
}

static uint32_t listed_line(const struct weft_sim_step *step)
{
    struct weft_sim_point key = {step->site, step->visit, 0};
    const struct weft_sim_point *point =
        bsearch(&key, plan.points, plan.count, sizeof key, compare_points);
    return point != NULL ? point->line : 0;
}

static void stall(struct weft_sim_step *step)
{
    uint64_t ns = UINT64_MAX;
    for (const weft_sim_irq_t *irq = weft_sim_lines(); irq != NULL; irq = irq->state_.next) {
        if (weft_sim_line_of(irq->handler_) == step->awaited_line && weft_sim_is_in_reach(irq) &&
            weft_sim_ns_until(irq) < ns) {
            ns = weft_sim_ns_until(irq);
        }
    }
    if (ns == UINT64_MAX || weft_sim_is_masked()) {
        return;
    }
    if (is_steered) {
        run->stalls[run->stall_count++] =
            (struct weft_sim_point){step->site, step->visit, step->awaited_line};
    }
    step->stalled_ns = ns;
    weft_sim_stall(ns, step);
}

void weft_sim_plan_step(uint32_t ns, const volatile void *address, enum weft_sim_step_kind kind)
{
    struct weft_sim_step step = {.kind = kind, .address = address};
    weft_sim_place.record = NULL;
    step.site = site_of(weft_sim_place.pc);
    step.visit = ++visits[step.site];
    step.awaited_line = is_steered ? weft_sim_steer(&step) : listed_line(&step);
    step.admits_interrupts = !plan.exclusive || step.awaited_line != 0;
    /* An interrupt that can wait no longer still lands between statements, not inside one. */
    if (!step.admits_interrupts && weft_sim_may_be_pending) {
        step.admits_interrupts = ++held > LONGEST_HOLD && kind < WEFT_SIM_READ;
    }
    weft_sim_pass(ns, &step);
    if (step.awaited_line != 0) {
        stall(&step);
    }
}

static struct weft_sim_preemption *new_record(const struct weft_sim_step *step)
{
    if (run == NULL || ++run->count > WEFT_SIM_MOST_POINTS) {
        return NULL;
    }
    struct weft_sim_preemption *record = &run->preemptions[run->count - 1];
    *record = (struct weft_sim_preemption){
        .point = {step->site, step->visit, 0},
        .pc = weft_sim_place.pc,
        .last_access = weft_sim_place.last_access,
        .torn_pc = weft_sim_place.torn_pc,
        .in_kernel = step->kind == WEFT_SIM_IN_KERNEL,
        .forced = plan.exclusive && step->awaited_line == 0,
        .victim_handler = weft_sim_running_handler(),
    };
    if (weft_current() != weft_vcpu_head()->idle) {
        weft_sim_freeze(true);
        weft_name_copy(record->victim, weft_current()->name);
        weft_sim_freeze(false);
    }
    return record;
}

void weft_sim_plan_on_interrupt(struct weft_sim_step *step, const weft_sim_irq_t *irq)
{
    held = 0;
    weft_sim_run_heed_limit();
    if (step == NULL) {
        return;
    }
    uint32_t line = weft_sim_line_of(irq->handler_);
    bool is_first = !step->interrupted;
    step->interrupted = true;
    if (is_first) {
        weft_sim_place.record = new_record(step);
    }
    struct weft_sim_preemption *record = weft_sim_place.record;
    if (record != NULL && (is_first || line == step->awaited_line)) {
        record->point.line = step->awaited_line != 0 ? step->awaited_line : line;
        record->handler = irq->handler_;
        record->time_ns = weft_sim_time_ns();
        record->stalled_ns = step->stalled_ns;
    }
    if (line == step->awaited_line) {
        step->awaited_line = 0;
    }
}

void weft_sim_plan_on_switch(const struct weft_sim_step *step, const struct weft_fiber *to)
{
    if (step != NULL && weft_sim_place.record != NULL && to != weft_vcpu_head()->idle) {
        weft_sim_freeze(true);
        weft_name_copy(weft_sim_place.record->successor, to->name);
        weft_sim_freeze(false);
    }
}

void weft_sim_plan_on_torn_read(void)
{
    if (weft_sim_place.record != NULL) {
        weft_sim_place.record->torn_pc = weft_sim_place.pc;
    }
}

void weft_sim_plan_on_pend(void)
{
    held = LONGEST_HOLD;
}

void weft_sim_plan_begin(const struct weft_sim_plan *given, struct weft_sim_run *record)
{
    weft_sim_has_plan = true;
    run = record;
    is_steered = given == NULL;
    plan.exclusive = given != NULL && given->exclusive;
    plan.count = given != NULL ? given->count : 0;
    if (given != NULL) {
        memmove(plan.points, given->points, plan.count * sizeof plan.points[0]);
        qsort(plan.points, plan.count, sizeof plan.points[0], compare_points);
    }
}

/* "only" or "also", and then ",site.visit.line" for each point. */
void weft_sim_plan_print(const struct weft_sim_plan *printed)
{
    printf("%s", printed->exclusive ? "only" : "also");
    for (size_t i = 0; i < printed->count; i++) {
        const struct weft_sim_point *point = &printed->points[i];
        printf(",%" PRIu32 ".%" PRIu32 ".%" PRIu32, point->site, point->visit, point->line);
    }
}

static bool parse_field(const char **text, char separator, uint32_t *field)
{
    uint64_t number = 0;
    bool is_valid =
        *(*text)++ == separator && weft_sim_parse_number(text, &number) && number <= UINT32_MAX;
    *field = (uint32_t)number;
    return is_valid;
}

static bool parse(const char *text)
{
    plan.exclusive = strncmp(text, "only", 4) == 0;
    if (!plan.exclusive && strncmp(text, "also", 4) != 0) {
        return false;
    }
    for (text += 4; *text != '\0' && plan.count < WEFT_SIM_MOST_POINTS; plan.count++) {
        struct weft_sim_point *point = &plan.points[plan.count];
        if (!parse_field(&text, ',', &point->site) || !parse_field(&text, '.', &point->visit) ||
            !parse_field(&text, '.', &point->line)) {
            return false;
        }
    }
    return *text == '\0';
}

void weft_sim_plan_read_settings(void)
{
    stall_us = weft_sim_setting("WEFT_STALL_US", UINT64_MAX, 0, LONGEST_STALL_US);
    const char *text = getenv("WEFT_PREEMPT");
    if (text == NULL || *text == '\0') {
        return;
    }
    if (!parse(text)) {
        (void)fputs("weft: WEFT_PREEMPT must be as an exploration printed it\n", stderr);
        exit(2);
    }
    weft_sim_plan_begin(&plan, NULL);
}

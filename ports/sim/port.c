/* The simulator's one vCPU: opening it, its alarm, and idling. */
#include "../../kernel/core/vcpu.h"

#include <weft/panic.h>

struct weft_vcpu weft_the_vcpu;
struct weft_stack_cache weft_sim_stack_caches[WEFT_STACK_CLASSES];
weft_stack_pool_t *weft_sim_default_pool = &weft_builtin_pool;

static char *signal_stack;
static struct weft_fiber *postponed;

void weft_sim_on_alarm(void)
{
    weft_vcpu_alarm(&weft_the_vcpu);
}

static weft_sim_irq_t alarm_line = WEFT_SIM_IRQ_INIT(weft_sim_on_alarm, WEFT_SIM_ALARM_PRIORITY);

void weft_sim_set_alarm(uint64_t deadline)
{
    if (deadline != UINT64_MAX && deadline <= weft_now()) {
        weft_sim_on_alarm();
    } else {
        weft_sim_irq_start(&alarm_line, weft_at(deadline), 0);
    }
}

void weft_stack_pool_set_default(weft_stack_pool_t *pool)
{
    weft_sim_default_pool = pool;
}

int weft_port_vcpu_open(struct weft_fiber *idle)
{
    (void)idle;
    weft_x86_64_adopt_thread(&weft_the_vcpu);
    int saved = *weft_errno();
    int error = weft_overflow_watch(&signal_stack);
    *weft_errno() = saved;
    return error;
}

void weft_port_vcpu_close(struct weft_vcpu *vcpu)
{
    (void)vcpu;
    int saved = *weft_errno();
    weft_sim_irq_stop(&alarm_line);
    weft_sim_forget_ended();
    weft_sim_forget_cycle();
    weft_stacks_flush(weft_sim_stack_caches);
    while (weft_stacks_trim(UINT64_MAX) != UINT64_MAX) {
    }
    weft_overflow_unwatch(signal_stack);
    *weft_errno() = saved;
}

int weft_port_idle(struct weft_vcpu *vcpu, uint64_t deadline)
{
    if (weft_port_is_masked()) {
        weft_panic("interrupts were left masked");
    }
    /* An alarm for a wait that has ended would move the clock on to a deadlock's report. */
    if (deadline == UINT64_MAX) {
        weft_vcpu_forget_alarm(vcpu);
        weft_sim_irq_stop(&alarm_line);
    }
    weft_vcpu_allow_preemption();
    /* No step, and so no interrupt, comes between this test and the sleep. */
    if (weft_vcpu_has_work(vcpu) || weft_sim_await_interrupt()) {
        return 0;
    }
    weft_preempt_hold();
    int saved = *weft_errno();
    weft_sim_break_deadlock(vcpu);
    *weft_errno() = saved;
    return -WEFT_EDEADLK;
}

bool weft_sim_postpone(struct weft_fiber *fiber)
{
    if (fiber == weft_current()) {
        postponed = fiber;
    }
    return fiber == postponed;
}

void weft_sim_on_arrival(void)
{
    struct weft_fiber *fiber = postponed;
    postponed = NULL;
    if (fiber != NULL) {
        (fiber->pool != NULL ? weft_port_stack_shelve : weft_port_stack_unguard)(fiber);
    }
}

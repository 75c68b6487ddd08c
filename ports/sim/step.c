/* Steps: how long each takes, and which thread's count. */
#include "../../kernel/core/vcpu.h"
#include "steps.h"

#include <weft/panic.h>

/* The program's steps are far shorter stretches of code than the kernel's. */
#define PROGRAM_STEPS_PER_STEP 4U
#define KERNEL_STEP_INSTRUCTIONS 10U

/* A thread is known by the address of its mark. */
static _Thread_local char thread_mark;
static const char *cpu_thread;
static bool is_frozen;

__attribute__((constructor(101))) static void adopt_thread(void)
{
    if (weft_the_vcpu.head.idle != NULL) {
        weft_panic_in(NULL, "the simulator was called from a second thread");
    }
    __atomic_store_n(&cpu_thread, &thread_mark, __ATOMIC_RELAXED);
}

bool weft_sim_is_cpu_thread(void)
{
    return __atomic_load_n(&cpu_thread, __ATOMIC_RELAXED) == &thread_mark;
}

/* The hold keeps the kernel's own holds from ending in a switch. */
void weft_sim_freeze(bool on)
{
    is_frozen = on;
    weft_preempt_set_holds(on ? weft_vcpu_head()->holds + 1U : weft_vcpu_head()->holds - 1U);
}

bool weft_sim_is_frozen(void)
{
    return is_frozen;
}

uint32_t weft_sim_kernel_step_ns(void)
{
    return weft_sim_cpu_hz != 0 ? weft_sim_instructions_ns(KERNEL_STEP_INSTRUCTIONS)
                                : weft_sim_draw_step_ns();
}

/* No plan applies to the idle context's own code, which is there to be interrupted. */
static void pass(uint32_t ns, const volatile void *address, enum weft_sim_step_kind kind)
{
    if (WEFT_UNLIKELY(weft_sim_has_plan) &&
        (kind != WEFT_SIM_IN_KERNEL || weft_current() != weft_vcpu_head()->idle ||
         weft_sim_running_handler() != NULL)) {
        weft_sim_plan_step(ns, address, kind);
    } else {
        weft_sim_pass(ns, NULL);
    }
}

static WEFT_NOINLINE void pass_torn(uint32_t ns, const volatile void *address,
                                    enum weft_sim_step_kind kind)
{
    struct weft_sim_tear write = weft_sim_tear_begin();
    pass(ns, address, kind);
    weft_sim_tear_end(&write);
}

static void step(uint32_t ns, const volatile void *address, enum weft_sim_step_kind kind)
{
    if (WEFT_UNLIKELY(weft_sim_tear.word != NULL)) {
        pass_torn(ns, address, kind);
    } else {
        pass(ns, address, kind);
    }
}

void weft_sim_kernel_step_of(uint32_t ns)
{
    if (!is_frozen) {
        step(ns, NULL, WEFT_SIM_IN_KERNEL);
    }
}

void weft_sim_kernel_step(void)
{
    if (WEFT_UNLIKELY(!weft_sim_is_cpu_thread())) {
        adopt_thread();
    }
    if (!is_frozen) {
        weft_sim_kernel_step_of(weft_sim_kernel_step_ns());
    }
}

/* The program's other threads run the same instrumented code, but not on this CPU. */
void weft_sim_program_step(const uint8_t *pc, const volatile void *address,
                           enum weft_sim_step_kind kind)
{
    if (!weft_sim_is_cpu_thread() || is_frozen) {
        return;
    }
    uint32_t ns = weft_sim_cpu_hz != 0 ? weft_sim_instructions_ns(weft_sim_instructions_at(pc))
                                       : 1 + weft_sim_draw_step_ns() / PROGRAM_STEPS_PER_STEP;
    if (weft_sim_place.is_at_access) {
        weft_sim_place.last_access = weft_sim_place.pc;
    }
    weft_sim_place.pc = pc;
    weft_sim_place.is_at_access = kind >= WEFT_SIM_READ;
    step(ns, address, kind);
}

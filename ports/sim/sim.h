/* What the parts of the simulator share. */
#ifndef WEFT_SIM_PORT_H
#define WEFT_SIM_PORT_H

#include "../../kernel/core/records.h"

#include <weft/sim.h>

#define WEFT_NS_PER_US 1000U

/* seed.c: everything that a seed varies. */

uint32_t weft_sim_draw_step_ns(void);
uint64_t weft_sim_draw_lateness_ns(uint32_t jitter_us);
/* Below `bound`. Without a seed, 0. */
uint64_t weft_sim_draw(uint64_t bound);

/* cpu.c */

/* Virtual time. Reading it this way is no step. */
uint64_t weft_sim_time_ns(void);
uint64_t weft_sim_read_clock(void);
/* Sleeps until an interrupt is raised. Returns false if none that could wake a fiber ever will. */
bool weft_sim_await_interrupt(void);
void weft_sim_stop_interrupts(void);
bool weft_sim_is_masked(void);
bool weft_sim_is_cpu_thread(void);

/* deadlock.c */

extern uintptr_t weft_sim_last_id;
extern uintptr_t weft_sim_last_id_at_deadlock;
/* Says who waits for what, and ends every fiber without running it. */
void weft_sim_break_deadlock(struct weft_vcpu *vcpu);
void weft_sim_forget_ended(void);

/* port.c */

void weft_sim_set_alarm(uint64_t deadline);

/* Whether the fiber still runs on the stack that it gives up, so that the rest must wait. */
bool weft_sim_postpone(struct weft_fiber *fiber);

/* The taps of ports/host and ports/x86_64. */
void weft_sim_request_switch(void);
void weft_sim_dispatch(void);
void weft_sim_on_arrival(void);
void weft_sim_on_exit(struct weft_fiber *fiber);
void weft_sim_on_guard(struct weft_fiber *fiber);
void weft_sim_on_shelve(struct weft_fiber *fiber);

#endif

/* What the parts of the simulator share. */
#ifndef WEFT_SIM_PORT_H
#define WEFT_SIM_PORT_H

#include "../../kernel/core/records.h"

#include <weft/sim.h>

#define WEFT_NS_PER_US 1000U

/* seed.c: everything that a seed varies, and the settings in the environment. */

/* Moves `text` past some decimal digits. False if there is none, or they overflow. */
bool weft_sim_parse_number(const char **text, uint64_t *number);
/* A bad value ends the program. */
uint64_t weft_sim_setting(const char *name, uint64_t if_unset, uint64_t least, uint64_t most);
uint64_t weft_sim_next_below(uint64_t *stream, uint64_t bound);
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
bool weft_sim_is_masked(void);

/* step.c */

bool weft_sim_is_cpu_thread(void);

/* explore/search.c. Before main. In an exploration it returns once for each run, in a child. */
void weft_sim_explore(void);

/* cycle.c */

void weft_sim_look_for_cycle(struct weft_fiber *leaving);
/* The run goes on. Reports the cycle that has been found, if any. */
void weft_sim_report_cycle(void);
void weft_sim_forget_cycle(void);

/* deadlock.c */

extern uintptr_t weft_sim_last_id;
extern uintptr_t weft_sim_last_id_at_deadlock;
/* Says who waits for what, and ends every fiber without running it. */
void weft_sim_break_deadlock(struct weft_vcpu *vcpu);
void weft_sim_forget_ended(void);
/* A weft_write_t for a FILE. */
int weft_sim_write(void *stream, const char *text, size_t size);

/* port.c */

void weft_sim_on_alarm(void);
void weft_sim_set_alarm(uint64_t deadline);

/* Whether the fiber still runs on the stack that it gives up, so that the rest must wait. */
bool weft_sim_postpone(struct weft_fiber *fiber);

/* What ports/host and ports/x86_64 call. */
void weft_sim_request_switch(void);
void weft_sim_dispatch(void);
void weft_sim_on_arrival(void);
void weft_sim_on_exit(struct weft_fiber *fiber);
void weft_sim_on_guard(struct weft_fiber *fiber);
void weft_sim_on_shelve(struct weft_fiber *fiber);

#endif

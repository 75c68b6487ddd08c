/* An exploration: the program forks before main, once for each seed.
 *
 *   search.c   shares the seeds out among the cores
 *   run.c      one run in a child, with its time limit and its output
 *   steer.c    learns which accesses race, and picks where a seed stalls
 *   plan.c     applies that in a run, records its preemptions, and replays a list of them
 *   cut.c      finds the fewest preemptions that still fail
 *   report.c   prints them */
#ifndef WEFT_SIM_EXPLORE_H
#define WEFT_SIM_EXPLORE_H

#include "../lines.h"

#include <setjmp.h>
#include <weft/inspect.h>

#define WEFT_SIM_SITES 32768U
#define WEFT_SIM_MOST_POINTS 4096U
#define WEFT_SIM_MOST_STALLS 4U
#define WEFT_SIM_SHOWN_BYTES 8192
#define WEFT_SIM_TIMED_OUT (-1)

/* A step at which a line is to interrupt, if need be after a stall. It names the same place in the
 * program when other preemptions are taken away. */
struct weft_sim_point {
    uint32_t site;
    uint32_t visit;
    uint32_t line;
};

struct weft_sim_plan {
    bool exclusive; /* at any other step an interrupt must wait */
    size_t count;
    struct weft_sim_point points[WEFT_SIM_MOST_POINTS];
};

struct weft_sim_preemption {
    struct weft_sim_point point;
    uint64_t time_ns;
    uint64_t stalled_ns;
    const uint8_t *pc;
    const uint8_t *last_access;
    const uint8_t *torn_pc; /* of the 64-bit access that it has torn, or NULL */
    bool in_kernel;
    bool forced; /* not in the exclusive plan, but the interrupt could wait no longer */
    weft_sim_handler_t handler;
    weft_sim_handler_t victim_handler; /* NULL if it preempted no ISR */
    char victim[WEFT_NAME_SIZE];       /* empty outside a fiber */
    char successor[WEFT_NAME_SIZE];    /* the fiber that then took over, or empty */
};

/* Lies in memory that a child shares, so it outlasts a crash. */
struct weft_sim_run {
    uint64_t seed;
    int status; /* as from waitpid, or WEFT_SIM_TIMED_OUT */
    int output; /* a file */
    size_t stall_count;
    struct weft_sim_point stalls[WEFT_SIM_MOST_STALLS];
    size_t count; /* may be more than are kept */
    struct weft_sim_preemption preemptions[WEFT_SIM_MOST_POINTS];
};

/* A stall that a seed aims for: `delay` steps after an access. */
struct weft_sim_target {
    uint32_t site;
    uint32_t visit; /* the first at which to try; 0 once it is spent */
    unsigned delay;
    uint64_t rivals;
};

/* run.c */

/* Each child jumps here, and goes on to main. */
extern jmp_buf weft_sim_start_of_run;
extern uint64_t weft_sim_run_seconds;

_Noreturn void weft_sim_give_up(const char *what);
/* Zeroed, and shared with children. */
void *weft_sim_share(size_t size);
double weft_sim_real_seconds(void);
void weft_sim_runs_prepare(void);
/* A fork whose child ends with its parent. */
int weft_sim_fork(void);
struct weft_sim_run *weft_sim_run_new(void);
/* Steers the run unless there is a plan. Gives it up once `*last_wanted` is below the seed. */
void weft_sim_run(struct weft_sim_run *run, uint64_t seed, const struct weft_sim_plan *plan,
                  const uint64_t *last_wanted);
/* In a child, at a safe moment: if its time is up, says who waits for what and ends it. */
void weft_sim_run_heed_limit(void);

/* plan.c */

void weft_sim_plan_read_settings(void);
/* Either may be NULL. */
void weft_sim_plan_begin(const struct weft_sim_plan *given, struct weft_sim_run *record);
void weft_sim_plan_print(const struct weft_sim_plan *printed);
/* Never 0. Lines with one handler count as one. */
uint32_t weft_sim_line_of(weft_sim_handler_t handler);
/* Whether the running code may be stalled until the line is raised. */
bool weft_sim_is_in_reach(const weft_sim_irq_t *irq);

/* steer.c */

void weft_sim_steer_prepare(void);
/* Between rounds of seeds: later runs use what has been learnt, and may learn more. */
void weft_sim_steer_update(bool keep_learning);
void weft_sim_steer_begin(uint64_t seed);
/* Returns the line to stall for at this step, or 0. */
uint32_t weft_sim_steer(const struct weft_sim_step *step);

/* cut.c. Returns the run to show, and sets the plan that replays it. NULL if it does not repeat. */
const struct weft_sim_run *weft_sim_cut(const struct weft_sim_run *failed,
                                        struct weft_sim_plan *plan);

/* report.c */
void weft_sim_report(const struct weft_sim_run *failed);

#endif

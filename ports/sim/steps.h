/* The steps of the program's own code, and what an exploration may do at any step. */
#ifndef WEFT_SIM_STEPS_H
#define WEFT_SIM_STEPS_H

#include "sim.h"

/* For a function that the compiler calls before a basic block or an access. cost.c knows them by
 * their section. */
#define WEFT_SIM_HOOK __attribute__((used, noinline, section("weft_sim_hooks")))
#define WEFT_SIM_CALLER ((const uint8_t *)__builtin_return_address(0))

enum weft_sim_step_kind { WEFT_SIM_IN_KERNEL, WEFT_SIM_BLOCK, WEFT_SIM_READ, WEFT_SIM_WRITE };

/* Where the running code is. Whatever interrupts that code puts this back. */
struct weft_sim_place {
    const uint8_t *pc;          /* of its last step outside the kernel, or NULL */
    const uint8_t *last_access; /* the pc of the access before that step, or NULL */
    const uint8_t *torn_pc;     /* of the 64-bit write that this step splits, or NULL */
    bool is_at_access;
    struct weft_sim_preemption *record; /* of the first preemption at this step, or NULL */
    struct weft_sim_target *target;
    unsigned steps_to_target;
};

/* One step, while it lasts. */
struct weft_sim_step {
    enum weft_sim_step_kind kind;
    const volatile void *address;
    uint32_t site;  /* stands for the pc, wherever the program is loaded */
    uint32_t visit; /* how many steps that site has had, with this one */
    bool admits_interrupts;
    bool interrupted;
    uint32_t awaited_line; /* 0 once it has been taken */
    uint64_t stalled_ns;
};

/* step.c */

extern struct weft_sim_place weft_sim_place;

/* While it is frozen no call is a step, so the simulator can use the kernel unnoticed. */
void weft_sim_freeze(bool on);
bool weft_sim_is_frozen(void);
/* The time of a step in the kernel. */
uint32_t weft_sim_kernel_step_ns(void);
void weft_sim_kernel_step(void);
void weft_sim_kernel_step_of(uint32_t ns);
void weft_sim_program_step(const uint8_t *pc, const volatile void *address,
                           enum weft_sim_step_kind kind);

/* tear.c */

/* A 64-bit access that the next step has to finish. */
extern struct weft_sim_tear {
    volatile uint64_t *word; /* NULL if there is none */
    enum weft_sim_step_kind kind;
    const uint8_t *pc;
    uint64_t whole; /* the true value at a read; the old one at a write, and then the new */
    uint64_t shown; /* to a read */
} weft_sim_tear;

void weft_sim_read_step_64(const uint8_t *pc, volatile uint64_t *word);
void weft_sim_write_step_64(const uint8_t *pc, volatile uint64_t *word);
/* Around that next step. The first returns the write that it has left half done, if any. */
struct weft_sim_tear weft_sim_tear_begin(void);
void weft_sim_tear_end(const struct weft_sim_tear *write);

/* cpu.c */

/* `step` is NULL where an interrupt preempts nothing, or no plan is in force. */
void weft_sim_pass(uint32_t ns, struct weft_sim_step *step);
/* The handler of the running ISR, or NULL. */
weft_sim_handler_t weft_sim_running_handler(void);
/* The time until it would interrupt the running code were there no mask, or UINT64_MAX. */
uint64_t weft_sim_ns_until(const weft_sim_irq_t *irq);
/* Keeps the running code where it is. Interrupts come meanwhile. */
void weft_sim_stall(uint64_t ns, struct weft_sim_step *step);

/* cost.c */

extern uint32_t weft_sim_cpu_hz;

void weft_sim_read_cpu_settings(void);
uint32_t weft_sim_instructions_ns(uint32_t instructions);
/* From `pc`, which a hook returns to, to the next hook. */
uint32_t weft_sim_instructions_at(const uint8_t *pc);

/* explore/plan.c. Steps go through it in an exploration and its replay. */

extern bool weft_sim_has_plan;

void weft_sim_plan_step(uint32_t ns, const volatile void *address, enum weft_sim_step_kind kind);
void weft_sim_plan_on_interrupt(struct weft_sim_step *step, const weft_sim_irq_t *irq);
void weft_sim_plan_on_switch(const struct weft_sim_step *step, const struct weft_fiber *to);
/* The step that has just ended lay between the halves of a read. */
void weft_sim_plan_on_torn_read(void);
/* The program has raised a line itself, and may count on its being taken. */
void weft_sim_plan_on_pend(void);

#endif

/* The simulator: a CPU with virtual time and the interrupt rules of Cortex-M.
 *
 * Time passes in steps. Each one costs some nanoseconds, and a pending interrupt is taken at the
 * first step at which its priority and the mask allow it. An ISR runs on the stack that it
 * interrupts. The environment variable WEFT_SEED varies the length of each step, the lateness of
 * each interrupt and the order of ties. Without it, or with 0, nothing varies. With
 * WEFT_EXPLORE=count the program tries that many seeds in place of one run; see docs/testing.md.
 *
 * Every call works in a fiber, in an ISR and outside weft_run. While weft_run is under way, only
 * its thread may call Weft. */
#ifndef WEFT_SIM_H
#define WEFT_SIM_H

#include <weft.h>

WEFT_BEGIN_C

typedef void (*weft_sim_handler_t)(void);

/* An interrupt line. It must stay in place while it is started or pending. */
typedef struct weft_sim_irq {
    weft_sim_handler_t handler_;
    uint8_t priority_;
    struct {
        bool armed;
        bool pending;
        bool disabled;
        bool passive; /* it wakes no fiber, so it does not put off a deadlock */
        uint32_t jitter_us;
        uint64_t due_us;
        uint64_t late_ns;
        uint64_t period_us;
        struct weft_sim_irq *next;
    } state_;
} weft_sim_irq_t;

/* As on Cortex-M, 0 is the most urgent priority and 255 the least, and an interrupt preempts only
 * less urgent ones. */
#define WEFT_SIM_IRQ_INIT(handler, priority)                                                       \
    {                                                                                              \
        (handler), (priority), WEFT_ZERO                                                           \
    }

/* The priority of the kernel's own alarm. */
#define WEFT_SIM_ALARM_PRIORITY 128

/* Stops it first, if it was started. */
void weft_sim_irq_init(weft_sim_irq_t *irq, weft_sim_handler_t handler, uint8_t priority);

/* Raises it at `first`, and then every `period_us` without drift, or once if that is 0. It replaces
 * an earlier start. Raising one that is still pending adds nothing. -EINVAL without a handler. */
int weft_sim_irq_start(weft_sim_irq_t *irq, weft_deadline_t first, uint64_t period_us);

/* Raises it now: unless it is kept out, it has run on return. -EINVAL without a handler. */
int weft_sim_irq_pend(weft_sim_irq_t *irq);

/* Ends what start began, and clears the pending state. Its own handler may call this. */
void weft_sim_irq_stop(weft_sim_irq_t *irq);

/* It is enabled at first. While it is not, it can be raised, and stays pending. */
void weft_sim_irq_enable(weft_sim_irq_t *irq, bool enabled);

/* From its next start or period, a seed may make it up to `us` later, as a device might be. */
void weft_sim_irq_set_jitter(weft_sim_irq_t *irq, uint32_t us);

typedef unsigned weft_sim_mask_t;

#define WEFT_SIM_MASK_ALL 0
#define WEFT_SIM_UNMASKED WEFT_SIM_UNMASKED_

/* Keeps out the interrupts of `priority` and less urgent ones, as BASEPRI_MAX does, or with
 * WEFT_SIM_MASK_ALL every one, as PRIMASK does. Returns the mask as it was. */
weft_sim_mask_t weft_sim_mask(uint8_t priority);

/* Sets the mask to an earlier one, or to WEFT_SIM_UNMASKED. */
void weft_sim_unmask(weft_sim_mask_t earlier);

/* Keeps the CPU until `us` have passed, as a delay loop does. Interrupts come meanwhile. */
void weft_sim_busy(uint64_t us);

/* One step of the program's own, for a loop that makes no call to Weft. */
void weft_sim_step(void);

typedef enum { WEFT_SIM_FPU_NONE, WEFT_SIM_FPU_SINGLE, WEFT_SIM_FPU_DOUBLE } weft_sim_fpu_t;

/* From now on code takes about as long as on a Cortex-M that runs `hz` instructions a second. 0
 * goes back to steps that take next to no time. -EINVAL for any other rate below 10 kHz. */
int weft_sim_set_cpu(uint32_t hz, weft_sim_fpu_t fpu);

/* The seed in force. */
uint64_t weft_sim_seed(void);

/* Carries on with another seed. The clock is not set back. */
void weft_sim_set_seed(uint64_t seed);

/* The next of a sequence that depends on the seed alone, below `bound`; 0 if that is 0. */
uint32_t weft_sim_random(uint32_t bound);

WEFT_END_C

#endif

/* Firmware with planted bugs. Each has a corrected twin, which `fixed` selects. */
#ifndef BUGS_H
#define BUGS_H

#include <weft/sim.h>

/* The status of a run that has shown its bug. */
#define BUG_STATUS 3

extern bool fixed;

struct bug {
    const char *name;
    void (*play)(void);
    struct bug *next;
};

void bug_register(struct bug *bug);

/* Its body runs in a cooperative fiber, and the run ends with it. */
#define BUG(called)                                                                                \
    static void called(void);                                                                      \
    __attribute__((constructor)) static void register_##called(void)                               \
    {                                                                                              \
        static struct bug bug = {#called, called, NULL};                                           \
        bug_register(&bug);                                                                        \
    }                                                                                              \
    static void called(void)

void require(bool holds, const char *otherwise);

/* A line of its own, whose first interrupt comes after `us`. */
weft_sim_irq_t *every(uint64_t us, weft_sim_handler_t handler, uint8_t priority);
weft_sim_irq_t *once(uint64_t us, weft_sim_handler_t handler);

weft_fiber_t start(const char *name, weft_entry_t entry, int priority);

/* A critical section that only the twin has. */
weft_critical_t enter_if_fixed(void);
void leave_if_fixed(weft_critical_t earlier);

#endif

/* The hog detector names a fiber that keeps its vCPU for too long, while it still does. It works in
 * every build and adds nothing to a switch: each check leaves a probe for the vCPU's next yield or
 * wait to answer. Time is by the clock, so interrupts and a blocked thread count too.
 *
 * Where fibers preempt, a hog is a cooperative or urgent turn. A background fiber is one only while
 * it inherits an urgent priority or puts off a preemption. Switches take a longer path there while
 * a probe is out. */
#ifndef WEFT_HOG_H
#define WEFT_HOG_H

#include <weft/inspect.h>

WEFT_BEGIN_C

typedef struct {
    weft_fiber_t fiber; /* all zero for the callback of a timer that has no fiber */
    char name[WEFT_NAME_SIZE];
    unsigned vcpu;
    uint64_t us; /* it has kept the vCPU for at least this long */
    bool is_new; /* no earlier check has reported this turn */
} weft_hog_t;

/* `hog` is NULL when there is none, as it is when every fiber is deadlocked. */
typedef void (*weft_hog_hook_t)(void *context, const weft_hog_t *hog);

/* Anywhere; call it from a periodic interrupt or a thread. Calls `hook`, unless that is NULL, for
 * each turn that is known to have lasted over `budget_us`, or else once with no hog. A hog is found
 * within the budget and two periods. Returns how many, or -EBUSY during another check. */
int weft_hog_check(uint64_t budget_us, weft_hog_hook_t hook, void *context);

WEFT_END_C

#endif

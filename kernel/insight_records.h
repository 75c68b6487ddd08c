/* What statistics keep in each fiber's block and in each vCPU, under the vCPU's lock. */
#ifndef WEFT_INSIGHT_RECORDS_H
#define WEFT_INSIGHT_RECORDS_H

#include <weft/private/layout.h>

struct weft_usage {
    uint64_t switches;
    uint64_t cpu_ns;
    uint64_t longest_turn_ns;
    const char *waits_for; /* from the end of a turn to the next; a waker reads it with no lock */
    bool interrupted;      /* by weft_interrupt; it belongs to whoever has claimed the fiber */
};

struct weft_turn {
    uint64_t began_ns;
    struct weft_fiber *fiber; /* NULL in the idle context, and once the fiber has exited */
    bool in_timer; /* the idle context is in a callback; only the vCPU itself uses this */
};

#endif

/* Switching through a crowd of fibers that have left the cache. */
#include "../../kernel/core/remote.h"

#if !WEFT_PORT_PREEMPTS

#define LINE 64U

static void prefetch_lines(const void *from)
{
    for (size_t at = 0; at < sizeof(struct weft_block); at += LINE) {
        __builtin_prefetch((const char *)from + at);
    }
}

/* For the next few fibers at once, since a prefetch that misses the TLB holds up the CPU, and only
 * such misses overlap. Each has its control block in the cache, and a hint to a later one's. */
int weft_x86_64_prefetch_and_resume(struct weft_fiber *from, struct weft_fiber *to,
                                    struct weft_vcpu *vcpu)
{
    struct weft_waiter *place = &to->waiter;
    for (unsigned i = 0; i < WEFT_LOOK_AHEAD && place->lower != NULL; i++) {
        prefetch_lines(place->lower);
        prefetch_lines(weft_block_of(place->fiber)->port.sp);
        place->lower = NULL;
        place = place->next;
    }
    return weft_x86_64_resume(from, to, vcpu);
}

#endif

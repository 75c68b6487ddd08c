/* A spawn in two steps, for an argument that is built in place at the top of the new stack.
 *
 * Each call may be made where weft_spawn may.
 *
 * Between the steps there is no fiber yet, and the caller may do anything: block, migrate, or spawn
 * others. Each draft that was opened must be started or discarded, once. One that was opened
 * outside weft_run needs its second step from the same thread, before the next weft_run returns. */
#ifndef WEFT_DRAFT_H
#define WEFT_DRAFT_H

#include <weft/group.h>

WEFT_BEGIN_C

typedef struct {
    void *arg; /* the reserved bytes; they last until the fiber's stack is freed */
    struct weft_fiber *fiber_;
    const weft_options_t *options_;
} weft_draft_t;

int weft_draft_open_(weft_draft_t *draft, size_t size, size_t align, const weft_options_t *options);

/* Takes a stack and reserves `size` bytes of it. Fails as weft_spawn does, and with -EINVAL
 * if they do not fit, `align` is no power of two, or `options` has an arg_size. `options` must stay
 * as they are until the second step. */
WEFT_INLINE int weft_draft_open(weft_draft_t *draft, size_t size, size_t align,
                                const weft_options_t *options)
{
    int error = weft_use_priority_of_(options);
    return error != 0 ? error : weft_draft_open_(draft, size, align, options);
}

/* Makes a ready fiber that runs entry(draft->arg). It cannot fail. `out` may be NULL. */
void weft_draft_start(weft_draft_t *draft, weft_fiber_t *out, weft_entry_t entry);

/* The same, with the new fiber as a member of `group`. */
void weft_draft_start_in(weft_draft_t *draft, weft_group_t *group, weft_fiber_t *out,
                         weft_entry_t entry);

/* Gives the stack back. */
void weft_draft_discard(weft_draft_t *draft);

WEFT_END_C

#endif

/* What those who start a draft share. */
#ifndef WEFT_SYNC_DRAFT_H
#define WEFT_SYNC_DRAFT_H

#include "../core/fiber.h"

#include <weft/draft.h>
#include <weft/panic.h>

/* The room that a draft leaves for an extension, between its control block and its argument. */
#define WEFT_DRAFT_EXTENSION (5 * sizeof(void *))

WEFT_INLINE struct weft_fiber *weft_draft_close(weft_draft_t *draft)
{
    struct weft_fiber *fiber = draft->fiber_;
    if (WEFT_CHECKS && WEFT_UNLIKELY(fiber == NULL || !weft_can_manage_fibers())) {
        weft_panic("a draft is not open, or is used outside a vCPU");
    }
    draft->fiber_ = NULL;
    return fiber;
}

/* Under a hold. As weft_fiber_create: weft_fiber_start comes next. */
WEFT_INLINE struct weft_fiber *weft_draft_create(weft_draft_t *draft, weft_entry_t entry)
{
    struct weft_fiber *fiber = weft_draft_close(draft);
    if (WEFT_LISTS_ENDED && fiber->pool == NULL) {
        weft_key_t key = weft_vcpu_lock(weft_port_vcpu());
        weft_ended_remove(fiber);
        weft_port_unlock(key);
    }
    weft_fiber_create_on(fiber, draft->arg, entry, draft->options_);
    return fiber;
}

#endif

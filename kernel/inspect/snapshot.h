/* Copies the state of fibers while they run. */
#ifndef WEFT_INSPECT_SNAPSHOT_H
#define WEFT_INSPECT_SNAPSHOT_H

#include "port.h"
#include "text.h"

/* weft_port_stack_lowest, or NULL to leave the stacks alone and link none of that. */
typedef const char *(*weft_measure_t)(const char *base, const char *top);

int weft_snapshot_one(weft_fiber_t fiber, weft_measure_t measure, weft_fiber_info_t *info);
int weft_snapshot_all(weft_measure_t measure, int (*visit)(void *, const weft_fiber_info_t *),
                      void *context);

/* Only with WEFT_INSIGHT, under the vCPU's inner lock. Fills in the statistics. */
void weft_usage_describe(struct weft_vcpu *vcpu, const struct weft_fiber *fiber,
                         weft_fiber_info_t *info);

/* wait_info.c */

/* What leads from a wait to the fiber that it depends on. The pointers are only compared. */
struct weft_blocker_key {
    const struct weft_fiber *owner;
    const struct weft_join *joiner;
    uintptr_t id;
};

static inline bool weft_has_blocker(struct weft_blocker_key key)
{
    return key.owner != NULL || key.joiner != NULL || key.id != 0;
}

/* Under the lock of the fiber's vCPU. Fills in the waits and the deadline. */
struct weft_blocker_key weft_wait_describe(const struct weft_fiber *fiber, weft_fiber_info_t *info);

/* Under the same lock. The kind of the fiber's wait, or NULL. */
const char *weft_wait_kind(const struct weft_fiber *fiber);

/* `mutex held by "b"`, or with addresses, `mutex 0x2000 held by "b"`. */
void weft_wait_print(struct weft_text *text, const weft_fiber_info_t *info, bool addresses);

#endif

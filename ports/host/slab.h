/* The address space of the built-in stack pool. Any thread may call these. */
#ifndef WEFT_HOST_SLAB_H
#define WEFT_HOST_SLAB_H

#include "../../kernel/core/fiber.h"

/* The control block of a guarded stack of that class, with stack_base set; or NULL. */
struct weft_fiber *weft_slab_take(size_t size_class);

/* Gives the stack's pages and mappings back. Its control block stays readable. */
void weft_slab_give(struct weft_fiber *fiber);

#endif

/* Priorities that change: by request, and by inheritance through mutexes. */
#ifndef WEFT_PRIORITY_H
#define WEFT_PRIORITY_H

#include "wait.h"

#include <weft/mutex.h>

/* Recomputes the rank of a fiber of the caller's vCPU, and then of the owners that it waits for. */
void weft_priority_refresh(struct weft_fiber *fiber);

/* Under the mutex's lock. Returns the owner if the caller can refresh it; an owner on another vCPU
 * is asked to refresh itself. */
struct weft_fiber *weft_priority_find_owner(const weft_mutex_t *mutex);

#endif

/* What a condition variable needs of a mutex. */
#ifndef WEFT_SYNC_MUTEX_H
#define WEFT_SYNC_MUTEX_H

#include <weft/mutex.h>

/* The link to `mutex` in the list of those that `self` holds, or NULL. */
weft_mutex_t **weft_mutex_find_held(const weft_mutex_t *mutex, struct weft_fiber *self);

/* Under its lock. Releases that, and the mutex however deeply it is locked. Returns what
 * weft_mutex_reacquire needs to restore the depth. */
uint32_t weft_mutex_release(weft_mutex_t *mutex, weft_key_t key, weft_mutex_t **link);
void weft_mutex_reacquire(weft_mutex_t *mutex, uint32_t nested);

#endif

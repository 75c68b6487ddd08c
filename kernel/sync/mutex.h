/* What a condition variable needs of a mutex. */
#ifndef WEFT_SYNC_MUTEX_H
#define WEFT_SYNC_MUTEX_H

#include <weft/mutex.h>

/* Under its lock, for its owner. The first returns what weft_mutex_reacquire needs to restore the
 * depth. The second releases the lock, and the mutex however deeply it is locked. */
uint32_t weft_mutex_nesting(const weft_mutex_t *mutex);
void weft_mutex_release(weft_mutex_t *mutex, weft_key_t key);
void weft_mutex_reacquire(weft_mutex_t *mutex, uint32_t nested);

#endif

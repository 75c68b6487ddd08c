#include "../core/fiber.h"
#include "mutex.h"

/* The lock keeps the owner from letting go, and so from ending. */
weft_fiber_t weft_mutex_owner(weft_mutex_t *mutex)
{
    weft_fiber_t owner = {NULL, 0};
    weft_key_t key = weft_port_lock(&mutex->queue_.lock);
    if (mutex->owner_ != NULL && !weft_mutex_has_outsider(mutex)) {
        owner = weft_fiber_handle(mutex->owner_);
    }
    weft_port_unlock(key);
    return owner;
}

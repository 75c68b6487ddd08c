/* The lock that newlib asks for around its heap, its environment and its time zone. */
#include "../layout.h"

#if WEFT_LIBC_STATE

#include "../../../kernel/core/fiber.h"
#include "hooks.h"

#include <envlock.h>
#include <malloc.h>
#include <weft/mutex.h>

void __tz_lock(void);
void __tz_unlock(void);

static weft_mutex_t mutex = WEFT_MUTEX_INIT_RECURSIVE;

bool weft_newlib_may_lock(void)
{
    return weft_can_switch() && !weft_is_panicking;
}

void weft_newlib_lock(void)
{
    weft_newlib_probe_stack(0);
    if (weft_newlib_may_lock()) {
        weft_mutex_lock(&mutex);
    }
}

void weft_newlib_unlock(void)
{
    if (weft_newlib_may_lock()) {
        weft_mutex_unlock(&mutex);
    }
}

WEFT_NEWLIB_OVERRIDE void __malloc_lock(struct _reent *reent)
{
    (void)reent;
    weft_newlib_lock();
}

WEFT_NEWLIB_OVERRIDE void __malloc_unlock(struct _reent *reent)
{
    (void)reent;
    weft_newlib_unlock();
}

WEFT_NEWLIB_OVERRIDE void __env_lock(struct _reent *reent)
{
    (void)reent;
    weft_newlib_lock();
}

WEFT_NEWLIB_OVERRIDE void __env_unlock(struct _reent *reent)
{
    (void)reent;
    weft_newlib_unlock();
}

WEFT_NEWLIB_OVERRIDE void __tz_lock(void)
{
    weft_newlib_lock();
}

WEFT_NEWLIB_OVERRIDE void __tz_unlock(void)
{
    weft_newlib_unlock();
}

#endif

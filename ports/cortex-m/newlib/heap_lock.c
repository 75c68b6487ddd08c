/* The lock that newlib asks for around its heap, its environment and its time zone. */
#include "../layout.h"

#if WEFT_LIBC_STATE

#include "../../../kernel/core/fiber.h"
#include "hooks.h"

#include <envlock.h>
#include <malloc.h>

void __tz_lock(void);
void __tz_unlock(void);

bool weft_newlib_may_wait(void)
{
    return weft_can_switch() && !weft_is_panicking;
}

void weft_newlib_lock(void)
{
    weft_newlib_probe_stack(0);
    weft_preempt_disable();
}

void weft_newlib_unlock(void)
{
    weft_preempt_enable();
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

/* newlib converts floats with big integers that it keeps in a struct _reent. A conversion that has
 * preempted another takes a spare one, so neither waits. */
#include "../layout.h"

#if WEFT_LIBC_STATE

#include "hooks.h"

#include <reent.h>

/* It is never freed, because _reclaim_reent would leak its powers of five. All zero is the state of
 * a new one, in every field that a conversion uses. */
struct spare {
    struct _reent reent;
    struct spare *next;
};

/* Under weft_newlib_lock. */
static struct spare *free_spares;
static bool is_shared_in_use;

struct _reent *weft_newlib_begin_conversion(struct _reent *reent)
{
    if (reent != _REENT) {
        return reent; /* the program's own */
    }
    weft_newlib_lock();
    if (is_shared_in_use) {
        struct spare *spare =
            free_spares != NULL ? free_spares : weft_newlib_allocate(sizeof *spare);
        free_spares = spare->next;
        reent = &spare->reent;
    }
    is_shared_in_use = true;
    weft_newlib_unlock();
    return reent;
}

void weft_newlib_end_conversion(struct _reent *used, struct _reent *caller)
{
    if (caller != _REENT) {
        return;
    }
    weft_newlib_lock();
    if (used == caller) {
        is_shared_in_use = false;
    } else {
        caller->_errno = used->_errno != 0 ? used->_errno : caller->_errno;
        used->_errno = 0;
        struct spare *spare = (struct spare *)used;
        spare->next = free_spares;
        free_spares = spare;
    }
    weft_newlib_unlock();
}

#endif

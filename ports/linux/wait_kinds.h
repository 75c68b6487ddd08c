/* What a fiber can wait for on Linux, beyond the kernel's own objects. */
#ifndef WEFT_LINUX_WAIT_KINDS_H
#define WEFT_LINUX_WAIT_KINDS_H

#include "../../kernel/sync/interrupt.h"

/* In place of -ETIMEDOUT, where the result must differ from any interrupt's code. */
#define WEFT_TIME_IS_UP 2

enum {
    WEFT_WAIT_DESCRIPTOR = WEFT_WAIT_PORT, /* the queue is in a struct weft_fd_queue */
    WEFT_WAIT_SIGNAL,
    WEFT_WAIT_OFFLOAD,
    WEFT_WAIT_BACKLOG,   /* room in a scheduler's backlog */
    WEFT_WAIT_SCHEDULER, /* the end of a call or of a stop */
    WEFT_WAIT_TASKS      /* a scheduler's own fiber, with nothing to do */
};

/* Whether a call with that deadline may have to wait, and the caller cannot. */
WEFT_INLINE bool weft_wait_is_forbidden(weft_deadline_t deadline)
{
    return deadline.private_ != 0 && !weft_can_switch();
}

#endif

/* What an object supplies to be a case of select. Select knows no object. */
#ifndef WEFT_KERNEL_SELECT_H
#define WEFT_KERNEL_SELECT_H

#include "wait.h"

#include <weft/select.h>

/* A case with a type and no queue is invalid. Its waiter's data is item_, or else &request_. */
struct weft_case_type {
    /* The operation with WEFT_NO_WAIT. Any result but -ETIMEDOUT chooses the case. */
    int (*attempt)(weft_case_t *choice);
    /* Under the queue's lock: 1 if an attempt is worth making, 0 to wait, or an error. */
    int (*probe)(const weft_case_t *choice);
    uint8_t kind;
    bool yields; /* it can be ready for ever, so a select that may wait first answers an alarm */
};

/* The queue that a selecting fiber's `wait` is in. */
struct weft_selection {
    struct weft_waitq queue;
    weft_case_t *cases;
    size_t enlisted; /* those of the first so many that have a type are waiters */
};

#endif

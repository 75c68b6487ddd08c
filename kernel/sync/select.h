/* What an object supplies to be a case of select. Select knows no object. */
#ifndef WEFT_SYNC_SELECT_H
#define WEFT_SYNC_SELECT_H

#include "../core/wait.h"

#include <weft/select.h>

/* From a probe: wait, ahead of equals. Only a descriptor, which hands nothing over, can wake a case
 * in vain, and only a port with many vCPUs has descriptors. */
#define WEFT_KEEP_PLACE 2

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
    size_t queued; /* those of the first so many that have a type are waiters */
};

/* Weak: nobody selects unless the program links select. With no lock held, moves each case to its
 * fiber's new priority. */
void weft_select_requeue(const struct weft_selection *selection) __attribute__((weak));

/* Takes every case out of its queue, and returns the index of the one that has won, or -1. */
int weft_select_withdraw(const struct weft_selection *selection);

#endif

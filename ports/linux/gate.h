/* A gate is where one fiber or plain thread waits until somebody opens it, once. It lives on the
 * waiter's stack. */
#ifndef WEFT_LINUX_GATE_H
#define WEFT_LINUX_GATE_H

#include "system.h"
#include "wait_kinds.h"

struct weft_gate {
    struct weft_gate *next; /* in a line, which its owner locks */
    struct weft_gate *prev;
    bool in_line;
    bool for_fiber;
    bool opened; /* only for a fiber */
    union {
        struct weft_waitq fiber;
        struct weft_bell thread;
    };
};

struct weft_gate_line {
    struct weft_gate *first;
    struct weft_gate *last;
};

/* For the caller. */
void weft_gate_init(struct weft_gate *gate, uint8_t kind);

/* Cannot be interrupted. */
void weft_gate_wait(struct weft_gate *gate);

/* With no object lock held. The gate may be gone on return. */
void weft_gate_open(struct weft_gate *gate);

void weft_gate_line_add(struct weft_gate_line *line, struct weft_gate *gate);
void weft_gate_line_remove(struct weft_gate_line *line, struct weft_gate *gate);

/* Removes up to `most` from the front, as a list for weft_gate_open_all. */
struct weft_gate *weft_gate_line_take(struct weft_gate_line *line, size_t most);
void weft_gate_open_all(struct weft_gate *list);

/* Waits at a gate in `line`, which `lock` guards. Returns 0, or leaves the line and returns
 * WEFT_TIME_IS_UP or an interrupt's -code. If the gate is being opened just then, that wins, and an
 * interrupt stays pending. */
int weft_gate_wait_in_line(struct weft_gate *gate, struct weft_gate_line *line, weft_lock_t *lock,
                           weft_deadline_t deadline);

#endif

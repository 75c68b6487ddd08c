#include "gate.h"

void weft_gate_init(struct weft_gate *gate, uint8_t kind)
{
    gate->for_fiber = weft_in_fiber();
    if (gate->for_fiber) {
        weft_waitq_init(&gate->fiber, kind);
        gate->opened = false;
    } else {
        gate->thread = (struct weft_bell){0};
    }
}

static int block_thread(struct weft_gate *gate, uint64_t deadline)
{
    return weft_bell_poll_and_wait(&gate->thread, deadline) ? 0 : WEFT_TIME_IS_UP;
}

/* With no deadline it cannot be interrupted. */
static int block_fiber(struct weft_gate *gate, const weft_deadline_t *deadline)
{
    weft_key_t key = weft_port_lock(&gate->fiber.lock);
    if (gate->opened) {
        weft_port_unlock(key);
        return 0;
    }
    if (deadline == NULL) {
        return weft_wait_uninterruptibly(&gate->fiber, key);
    }
    int result = weft_wait_timed(&gate->fiber, key, deadline->private_);
    return weft_wait_expired() ? WEFT_TIME_IS_UP : result;
}

void weft_gate_wait(struct weft_gate *gate)
{
    if (gate->for_fiber) {
        block_fiber(gate, NULL);
    } else {
        block_thread(gate, UINT64_MAX);
    }
}

void weft_gate_open(struct weft_gate *gate)
{
    if (gate->for_fiber) {
        weft_key_t key = weft_port_lock(&gate->fiber.lock);
        gate->opened = true;
        weft_waitq_wake_all(&gate->fiber, key, 0);
    } else {
        weft_bell_ring(&gate->thread);
    }
}

void weft_gate_line_add(struct weft_gate_line *line, struct weft_gate *gate)
{
    gate->next = NULL;
    gate->prev = line->last;
    gate->in_line = true;
    *(line->last != NULL ? &line->last->next : &line->first) = gate;
    line->last = gate;
}

void weft_gate_line_remove(struct weft_gate_line *line, struct weft_gate *gate)
{
    *(gate->prev != NULL ? &gate->prev->next : &line->first) = gate->next;
    *(gate->next != NULL ? &gate->next->prev : &line->last) = gate->prev;
    gate->in_line = false;
}

struct weft_gate *weft_gate_line_take(struct weft_gate_line *line, size_t most)
{
    struct weft_gate *list = NULL;
    struct weft_gate **end = &list;
    for (; most != 0 && line->first != NULL; most--) {
        *end = line->first;
        weft_gate_line_remove(line, *end);
        end = &(*end)->next;
    }
    *end = NULL;
    return list;
}

void weft_gate_open_all(struct weft_gate *list)
{
    while (list != NULL) {
        struct weft_gate *gate = list;
        list = gate->next;
        weft_gate_open(gate);
    }
}

int weft_gate_wait_in_line(struct weft_gate *gate, struct weft_gate_line *line, weft_lock_t *lock,
                           weft_deadline_t deadline)
{
    int error =
        gate->for_fiber ? block_fiber(gate, &deadline) : block_thread(gate, deadline.private_);
    if (error == 0) {
        return 0;
    }
    weft_key_t key = weft_port_lock(lock);
    bool passed_over = gate->in_line;
    if (passed_over) {
        weft_gate_line_remove(line, gate);
    }
    weft_port_unlock(key);
    if (passed_over) {
        return error;
    }
    if (error != WEFT_TIME_IS_UP) {
        weft_interrupt_keep(error);
    }
    weft_gate_wait(gate);
    return 0;
}

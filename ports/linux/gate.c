#include "gate.h"

#include "system.h"

/* Waking a thread takes longer than many answers do. */
#define POLL_US 20U

void weft_gate_init(struct weft_gate *gate, uint8_t kind)
{
    gate->for_fiber = weft_port_in_fiber();
    if (gate->for_fiber) {
        weft_sem_init(&gate->fiber, 0);
        gate->fiber.queue_.kind = kind;
    } else {
        sem_init(&gate->thread, 0, 0);
    }
}

static int block_thread(sem_t *sem, uint64_t deadline)
{
    for (uint64_t start = weft_now(); weft_now() - start < POLL_US;) {
        if (WEFT_SYS(sem_trywait(sem)) == 0) {
            return 0;
        }
        __builtin_ia32_pause();
    }
    struct timespec when = weft_system_timespec(deadline);
    int error;
    do {
        error = WEFT_SYS(deadline == UINT64_MAX ? sem_wait(sem)
                                                : sem_clockwait(sem, CLOCK_MONOTONIC, &when));
    } while (error == -EINTR);
    return error;
}

int weft_gate_wait_until(struct weft_gate *gate, weft_deadline_t deadline)
{
    if (gate->for_fiber) {
        return weft_sem_take(&gate->fiber, deadline);
    }
    int error = block_thread(&gate->thread, deadline.private_);
    (void)WEFT_PEEK(gate->opened);
    return error;
}

void weft_gate_wait(struct weft_gate *gate)
{
    struct weft_fiber *self = gate->for_fiber ? weft_wait_steadfastly() : NULL;
    weft_gate_wait_until(gate, WEFT_FOREVER);
    if (self != NULL) {
        weft_wait_normally(self);
    }
}

void weft_gate_open(struct weft_gate *gate)
{
    if (gate->for_fiber) {
        weft_sem_give(&gate->fiber);
    } else {
        WEFT_PUBLISH(gate->opened, true);
        WEFT_SYS(sem_post(&gate->thread));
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
    int error = weft_gate_wait_until(gate, deadline);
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
    weft_keep_interrupt(error, deadline);
    weft_gate_wait(gate);
    return 0;
}

static bool was_shut_out(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_port_lock_vcpu(vcpu);
    bool shut_out = (vcpu->head.current->status & WEFT_STATUS_SHUT_OUT) != 0;
    weft_port_unlock(key);
    return shut_out;
}

void weft_keep_interrupt(int error, weft_deadline_t deadline)
{
    bool expired = error == -ETIMEDOUT && deadline.private_ <= weft_now();
    if (!expired && !(error == -ECANCELED && was_shut_out())) {
        weft_interrupt(weft_self(), -error);
    }
}

/* When nothing can run again: the report, and clearing the way for another weft_run. */
#include "../../kernel/core/sleep_queue.h"
#include "../../kernel/inspect/abandon.h"
#include "lines.h"

#include <stdio.h>
#include <weft/inspect.h>

/* Far from any number or address that a dead stack is likely to hold. */
uintptr_t weft_sim_last_id = (uintptr_t)0x5eedU << 48U;

uintptr_t weft_sim_last_id_at_deadlock;

/* Fibers of this run that have ended and still hold a pool's stack. A deadlock takes away whoever
 * would have joined them. One on the caller's own memory is not listed, since that memory may go
 * without notice; weft_port_stack_in_use lets it be used again. */
static struct weft_fiber *ended;

static weft_port_fiber_t *port_of(const struct weft_fiber *fiber)
{
    return &weft_block_of(fiber)->port;
}

static void list_as_ended(struct weft_fiber *fiber)
{
    port_of(fiber)->next_ended = ended;
    port_of(fiber)->ended_link = &ended;
    if (ended != NULL) {
        port_of(ended)->ended_link = &port_of(fiber)->next_ended;
    }
    ended = fiber;
}

static void unlist(const struct weft_fiber *fiber)
{
    weft_port_fiber_t *port = port_of(fiber);
    *port->ended_link = port->next_ended;
    if (port->next_ended != NULL) {
        port_of(port->next_ended)->ended_link = port->ended_link;
    }
    port->ended_link = NULL;
}

/* The built-in pool's fresh blocks are all zero. */
void weft_sim_on_guard(struct weft_fiber *fiber)
{
    port_of(fiber)->ended_link = NULL;
}

void weft_sim_on_exit(struct weft_fiber *fiber)
{
    if (fiber->pool != NULL) {
        list_as_ended(fiber);
    }
}

void weft_sim_on_shelve(struct weft_fiber *fiber)
{
    if (port_of(fiber)->ended_link != NULL) {
        unlist(fiber);
    }
}

void weft_sim_forget_ended(void)
{
    for (; ended != NULL; ended = port_of(ended)->next_ended) {
        port_of(ended)->ended_link = NULL;
    }
}

int weft_sim_write(void *stream, const char *text, size_t size)
{
    return fwrite(text, 1, size, stream) == size ? 0 : -EIO;
}

static void report(const struct weft_vcpu *vcpu)
{
    (void)fflush(stdout); /* so that the report comes last where the two streams meet */
    (void)fputs("weft: deadlock: nothing can ever run again\n", stderr);
    weft_waits_print(weft_sim_write, stderr);
    if (!weft_sleepq_is_empty(vcpu)) {
        (void)fputs("a timer is armed for a time that never comes\n", stderr);
    }
}

/* No memory can go while a deadlock is being broken, so this lists any stack. */
static void discard(struct weft_fiber *fiber)
{
    list_as_ended(fiber);
    if (WEFT_SANITIZED) {
        weft_sanitized_destroy(fiber);
    }
}

void weft_sim_break_deadlock(struct weft_vcpu *vcpu)
{
    report(vcpu);
    weft_sim_lines_stop();
    weft_sim_last_id_at_deadlock = weft_sim_last_id;
    weft_vcpu_abandon(vcpu, discard);

    struct weft_fiber *next = ended;
    weft_sim_forget_ended();
    while (next != NULL) {
        weft_fiber_t fiber = weft_fiber_handle(next);
        next = port_of(next)->next_ended;
        weft_set_joinable(fiber, false);
    }
}

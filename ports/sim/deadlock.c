/* When nothing can run again: the report, and clearing the way for another weft_run. */
#include "select.h"
#include "timeouts.h"

#include <stdio.h>
#include <weft/inspect.h>
#include <weft/mutex.h>

/* Far from any number or address that a dead stack is likely to hold. */
uintptr_t weft_sim_last_id = (uintptr_t)0x5eedU << 48U;

static uintptr_t last_id_at_deadlock;

/* Fibers of this run that have ended and still hold a pool's stack. A deadlock takes away whoever
 * would have joined them. One on the caller's own memory is not listed, since that memory may go
 * without notice; weft_sim_on_inspect frees it when it is wanted. */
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

/* The vCPU has no id while a deadlock is being broken, when no memory can go. */
void weft_sim_on_destroy(struct weft_fiber *fiber)
{
    if (fiber->pool != NULL || weft_the_vcpu.id == 0) {
        list_as_ended(fiber);
    }
}

void weft_sim_on_shelve(struct weft_fiber *fiber)
{
    if (port_of(fiber)->ended_link != NULL) {
        unlist(fiber);
    }
}

void weft_sim_on_inspect(struct weft_fiber *fiber)
{
    if (fiber->self == fiber && fiber->pool == NULL && fiber->id <= last_id_at_deadlock) {
        fiber->id = 0;
    }
}

void weft_sim_forget_ended(void)
{
    for (; ended != NULL; ended = port_of(ended)->next_ended) {
        port_of(ended)->ended_link = NULL;
    }
}

static int write_to_stderr(void *unused, const char *text, size_t size)
{
    (void)unused;
    return fwrite(text, 1, size, stderr) == size ? 0 : -EIO;
}

static void report(const struct weft_vcpu *vcpu)
{
    (void)fflush(stdout); /* so that the report comes last where the two streams meet */
    (void)fputs("weft: deadlock: nothing can ever run again\n", stderr);
    weft_waits_print(write_to_stderr, NULL);
    if (vcpu->timeouts != NULL) {
        (void)fputs("a timer is armed for a time that never comes\n", stderr);
    }
}

/* Leaves no object pointing to the fiber or into its stack. */
static void detach_from_objects(struct weft_fiber *fiber)
{
    struct weft_waiter *waiter = fiber->wait;
    if (waiter->queue->kind == WEFT_WAIT_SELECT) {
        struct weft_selection *selection =
            WEFT_CONTAINER(waiter->queue, struct weft_selection, queue);
        for (size_t i = 0; i < selection->enlisted; i++) {
            if (selection->cases[i].type_ != NULL) {
                weft_wait_withdraw(&selection->cases[i].waiter_);
            }
        }
    }
    weft_wait_withdraw(waiter);
    fiber->wait = NULL;
    fiber->joiner = NULL;
    for (weft_mutex_t *mutex = fiber->held; mutex != NULL; mutex = mutex->next_held_) {
        mutex->owner_ = NULL;
        mutex->extra_ = 0;
    }
}

static void end_without_running(struct weft_fiber *fiber)
{
    /* It keeps its stack for now: another's group or timer may lie there. */
    fiber->status |= WEFT_STATUS_JOINABLE;
    if ((fiber->traits & WEFT_TRAIT_HOOKED) != 0) {
        const struct weft_exit_hook *hook = weft_fiber_annex(fiber, sizeof *hook);
        hook->run(fiber);
    } else {
        weft_fiber_finish(fiber);
    }
}

void weft_sim_break_deadlock(struct weft_vcpu *vcpu)
{
    report(vcpu);
    weft_sim_stop_interrupts();
    vcpu->id = 0;
    last_id_at_deadlock = weft_sim_last_id;
    /* A block with no `self` is the bookmark of a walk through the fiber table. */
    for (struct weft_block *block = vcpu->blocks; block != NULL; block = block->next) {
        if (block->fiber.self != NULL) {
            detach_from_objects(&block->fiber);
        }
    }
    /* No wait has a deadline by now, so these are timers. */
    while (vcpu->timeouts != NULL) {
        weft_timer_cancel(WEFT_CONTAINER(vcpu->timeouts, weft_timer_t, timeout_));
    }
    for (struct weft_block *block = vcpu->blocks; block != NULL; block = block->next) {
        if (block->fiber.self != NULL) {
            end_without_running(&block->fiber);
        }
    }
    vcpu->blocks = NULL;
    struct weft_fiber *next = ended;
    weft_sim_forget_ended();
    while (next != NULL) {
        weft_fiber_t fiber = weft_fiber_handle(next);
        next = port_of(next)->next_ended;
        weft_set_joinable(fiber, false);
    }
}

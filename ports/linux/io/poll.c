/* poll(2) for a fiber. Its descriptors have no handles, and may be closed and replaced unnoticed
 * between calls, so each wait arms them afresh, and poll itself gives every answer. A wait is a
 * select, with a case among each descriptor's other waiters. */
#include "../system.h"
#include "operation.h"

#include <stdlib.h>
#include <string.h>
#include <weft/posix.h>

#define CASES_ON_THE_STACK 4U

/* In a case's mask. Its mode is the descriptor's count of closings when the call began. */
#define HAS_WAITED 0x100U

static struct weft_descriptor *descriptor_of(const weft_case_t *choice)
{
    return weft_descriptor_of(WEFT_CONTAINER(choice->queue_, struct weft_fd_queue, waiters));
}

static bool was_closed(const weft_case_t *choice)
{
    return WEFT_LOAD_RELAXED(descriptor_of(choice)->closings) != choice->request_.mode;
}

/* Any wake ends the select. */
static int try_case(weft_case_t *choice)
{
    bool has_waited = (choice->request_.mask & HAS_WAITED) != 0;
    choice->request_.mask |= HAS_WAITED;
    return has_waited ? 0 : -ETIMEDOUT;
}

static int probe_case(const weft_case_t *choice)
{
    struct weft_fd_queue *queue = &descriptor_of(choice)->queues[WEFT_FD_OTHERS];
    queue->wanted |= WEFT_FD_POLLED;
    WEFT_STORE_RELAXED(queue->in_use, true);
    return was_closed(choice);
}

static int make_case(weft_case_t *choice, int number)
{
    static const struct weft_case_type type = {
        .attempt = try_case, .probe = probe_case, .kind = WEFT_WAIT_DESCRIPTOR};
    struct weft_descriptor *descriptor = NULL;
    int error = weft_descriptor_add_poller(&descriptor, number);
    if (error == 0) {
        *choice = (weft_case_t){.type_ = &type,
                                .queue_ = &descriptor->queues[WEFT_FD_OTHERS].waiters,
                                .request_.mode = WEFT_LOAD_RELAXED(descriptor->closings)};
    }
    return error;
}

static int poll_now(struct pollfd *fds, nfds_t count)
{
    int ready;
    do {
        ready = WEFT_SYS(poll(fds, count, 0));
    } while (ready == -EINTR);
    return ready;
}

/* The number of a descriptor that has been closed may be another's by now. */
static int poll_again(struct pollfd *fds, nfds_t count, const weft_case_t *cases)
{
    int ready = poll_now(fds, count);
    for (nfds_t i = 0; i < count && ready >= 0; i++) {
        if (cases[i].type_ != NULL && was_closed(&cases[i])) {
            ready += fds[i].revents == 0;
            fds[i].revents = POLLNVAL;
        }
    }
    return ready;
}

/* Returns 0 to look again, WEFT_TIME_IS_UP, or the error of an interrupt. If epoll has no room for
 * a descriptor, the wait is a short one. */
static int wait_once(const struct pollfd *fds, nfds_t count, weft_case_t *cases, uint64_t deadline)
{
    uint64_t until = deadline;
    for (nfds_t i = 0; i < count; i++) {
        cases[i].request_.mask = WEFT_FD_POLLED;
        if (cases[i].type_ != NULL && !weft_poller_arm(fds[i].fd, (uint16_t)fds[i].events)) {
            uint64_t retry = weft_now() + WEFT_UNANNOUNCED_RETRY_US;
            until = retry < until ? retry : until;
        }
    }
    int result = weft_select(cases, count != 0 ? count : 1, weft_at(until));
    if (result == -ETIMEDOUT && weft_wait_expired()) {
        return until == deadline ? WEFT_TIME_IS_UP : 0;
    }
    return result < 0 ? result : 0;
}

static int wait_for_events(struct pollfd *fds, nfds_t count, weft_case_t *cases, bool was_ready,
                           uint64_t deadline)
{
    int result = 0;
    for (nfds_t i = 0; i < count && result == 0; i++) {
        result = fds[i].fd >= 0 ? make_case(&cases[i], fds[i].fd) : 0;
    }
    if (result == 0 && was_ready) {
        weft_yield(); /* a tick has passed with no switch */
        result = poll_again(fds, count, cases);
    }
    while (result == 0) {
        int woken = wait_once(fds, count, cases, deadline);
        result = woken < 0 ? woken : poll_again(fds, count, cases);
        result = result == 0 && woken == WEFT_TIME_IS_UP ? -ETIMEDOUT : result;
    }
    for (nfds_t i = 0; i < count; i++) {
        if (cases[i].type_ != NULL) {
            __atomic_sub_fetch(&descriptor_of(&cases[i])->pollers, 1, __ATOMIC_RELAXED);
        }
    }
    return result;
}

int weft_poll(struct pollfd *fds, nfds_t count, weft_deadline_t deadline)
{
    bool may_wait = deadline.private_ != 0;
    if (weft_wait_is_forbidden(deadline)) {
        return -EPERM;
    }
    int ready = poll_now(fds, count);
    if (ready < 0 || !may_wait || (ready > 0 && !weft_tick_is_pending())) {
        return ready != 0 ? ready : -ETIMEDOUT;
    }
    weft_case_t few[CASES_ON_THE_STACK];
    size_t size = count > CASES_ON_THE_STACK ? count * sizeof *few : sizeof few;
    weft_case_t *cases = count > CASES_ON_THE_STACK ? weft_system_resize(NULL, size) : few;
    if (cases == NULL) {
        return -ENOMEM;
    }
    ready = wait_for_events(fds, count, memset(cases, 0, size), ready > 0, deadline.private_);
    if (cases != few) {
        free(cases);
    }
    return ready;
}

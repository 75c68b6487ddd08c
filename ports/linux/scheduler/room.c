/* Submitters that wait for room. They stand in one line for the whole scheduler, since a task for
 * any vCPU can use room on each. */
#include "worker.h"

/* To be woken for each free place would slow the worker down. So a submitter first pauses and tries
 * again, if the backlog holds far more work than that takes. */
#define PAUSE_US 100U
#define LEAST_BACKLOG_FOR_PAUSE 16384U

static struct weft_room_request *request_at(struct weft_gate *gate)
{
    return WEFT_CONTAINER(gate, struct weft_room_request, gate);
}

void weft_room_announce(struct weft_worker *worker)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    struct weft_gate_line admitted = {NULL, NULL};
    weft_key_t key = weft_port_lock(&scheduler->line_lock);
    size_t used = weft_worker_queued(worker);
    bool is_wanted = false;
    struct weft_gate *next = scheduler->wanting_room.first;
    while (next != NULL && used < scheduler->backlog) {
        struct weft_room_request *request = request_at(next);
        next = next->next;
        if (worker->index < request->first || worker->index >= request->end) {
            continue;
        }
        if (used + weft_deferred_count(worker, request->source) >= scheduler->backlog) {
            is_wanted = true;
            continue;
        }
        used++;
        request->found = worker;
        weft_gate_line_remove(&scheduler->wanting_room, &request->gate);
        weft_gate_line_add(&admitted, &request->gate);
    }
    WEFT_STORE_RELAXED(worker->room_wanted, is_wanted || next != NULL);
    struct weft_gate *gates = weft_gate_line_take(&admitted, SIZE_MAX);
    weft_port_unlock(key);
    weft_gate_open_all(gates);
}

/* In the line, so that a stop ends it. */
static int pause_in_line(weft_scheduler_t *scheduler, struct weft_room_request *request,
                         const weft_deadline_t *deadline)
{
    weft_deadline_t end = weft_after(PAUSE_US);
    end = deadline != NULL && deadline->private_ < end.private_ ? *deadline : end;
    request->has_paused = true;
    int result = weft_gate_wait_in_line(&request->gate, &scheduler->wanting_room,
                                        &scheduler->line_lock, end);
    if (result < 0 && deadline == NULL) {
        weft_interrupt_keep(result);
        return 0;
    }
    return result == WEFT_TIME_IS_UP ? 0 : result; /* a call that is out of time tries once more */
}

int weft_room_await(weft_scheduler_t *scheduler, struct weft_room_request *request,
                    bool was_stopping, const weft_deadline_t *deadline)
{
    request->found = NULL;
    weft_gate_init(&request->gate, WEFT_WAIT_BACKLOG);
    weft_key_t key = weft_port_lock(&scheduler->line_lock);
    if (WEFT_PEEK(scheduler->stopping) != was_stopping) {
        weft_port_unlock(key);
        return 0;
    }
    weft_gate_line_add(&scheduler->wanting_room, &request->gate);
    if (!request->has_paused && scheduler->backlog >= LEAST_BACKLOG_FOR_PAUSE) {
        weft_port_unlock(key);
        return pause_in_line(scheduler, request, deadline);
    }
    for (unsigned i = request->first; i < request->end; i++) {
        WEFT_STORE_RELAXED(scheduler->workers[i].room_wanted, true);
    }
    weft_port_unlock(key);
    /* A later pop sees the flag, and an earlier one is seen here. */
    for (unsigned i = request->first; i < request->end; i++) {
        weft_port_unlock(weft_worker_lock_pops(&scheduler->workers[i]));
        weft_room_announce(&scheduler->workers[i]);
    }
    if (deadline == NULL) {
        weft_gate_wait(&request->gate);
        return 0;
    }
    return weft_gate_wait_in_line(&request->gate, &scheduler->wanting_room, &scheduler->line_lock,
                                  *deadline);
}

/* Submitters that wait for room. They stand in one line for the whole scheduler, since a task for
 * any vCPU can use room on each. */
#include "worker.h"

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

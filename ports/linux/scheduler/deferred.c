/* Tasks whose stack cannot be had yet. They are set aside, so that they hold up no task that needs
 * another, and whichever worker first finds a stack free starts them.
 *
 * Those of one worker, priority and source of stacks form a group, in order of arrival. The groups
 * are sorted by priority, and then by the arrival of their first tasks. The links lie in the tasks,
 * since memory may be what has run out. */
#include "../../../kernel/sync/migrate.h"
#include "worker.h"

static weft_key_t lock(weft_scheduler_t *scheduler)
{
    return weft_port_lock_at(&scheduler->deferred.lock, WEFT_LOCK_VCPU);
}

static bool precedes(const struct weft_full_task *a, const struct weft_full_task *b)
{
    return a->options.priority != b->options.priority ? a->options.priority > b->options.priority
                                                      : a->deferred.arrival < b->deferred.arrival;
}

static void insert_group(weft_scheduler_t *scheduler, struct weft_full_task *first)
{
    struct weft_full_task **link = &scheduler->deferred.groups;
    while (*link != NULL && precedes(*link, first)) {
        link = &(*link)->deferred.next_group;
    }
    first->deferred.next_group = *link;
    *link = first;
}

/* Under the lock. Returns the scheduler's new count. */
static size_t adjust_counts(struct weft_worker *worker, size_t change)
{
    size_t count = worker->scheduler->deferred.count + change;
    WEFT_STORE_RELAXED(worker->deferred, WEFT_LOAD_RELAXED(worker->deferred) + change);
    WEFT_PUBLISH(worker->scheduler->deferred.count, count);
    return count;
}

static void set_aside(struct weft_worker *worker, struct weft_full_task *full, bool pinned)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    weft_key_t key = lock(scheduler);
    full->deferred.worker = worker;
    full->deferred.next = NULL;
    full->deferred.arrival = scheduler->deferred.arrivals++;
    full->deferred.pinned = pinned;
    struct weft_full_task *first = scheduler->deferred.groups;
    while (first != NULL &&
           (first->deferred.worker != worker || first->options.priority != full->options.priority ||
            weft_stack_source(&first->options) != weft_stack_source(&full->options))) {
        first = first->deferred.next_group;
    }
    if (first != NULL) {
        first->deferred.last->deferred.next = full;
    } else {
        first = full;
        first->deferred.count = 0;
        insert_group(scheduler, first);
    }
    first->deferred.last = full;
    first->deferred.count++;
    bool is_only = adjust_counts(worker, 1) == 1;
    weft_port_unlock(key);
    if (is_only) {
        weft_steal_wake_seekers(worker);
    }
}

/* Under the lock. */
static void remove_first(weft_scheduler_t *scheduler, const struct weft_full_task *first)
{
    struct weft_full_task **link = &scheduler->deferred.groups;
    while (*link != first) {
        link = &(*link)->deferred.next_group;
    }
    *link = first->deferred.next_group;
    struct weft_full_task *second = first->deferred.next;
    if (second != NULL) {
        second->deferred.last = first->deferred.last;
        second->deferred.count = first->deferred.count - 1;
        insert_group(scheduler, second);
    }
    adjust_counts(first->deferred.worker, SIZE_MAX);
}

/* Under the lock. The task that must have the next such stack, or NULL. */
static const struct weft_full_task *first_in_line(const weft_scheduler_t *scheduler,
                                                  const weft_options_t *options)
{
    const struct weft_full_task *first = scheduler->deferred.groups;
    while (first != NULL && weft_stack_source(&first->options) != weft_stack_source(options)) {
        first = first->deferred.next_group;
    }
    return first;
}

static bool would_overtake(weft_scheduler_t *scheduler, const weft_options_t *options)
{
    weft_key_t key = lock(scheduler);
    const struct weft_full_task *first = first_in_line(scheduler, options);
    bool overtakes = first != NULL && first->options.priority >= options->priority;
    weft_port_unlock(key);
    return overtakes;
}

static void dispose_of(struct weft_full_task *full)
{
    if (full->call == NULL) {
        free(full);
    }
}

struct weft_fiber *weft_deferred_start(struct weft_worker *worker, struct weft_full_task *full,
                                       bool pinned)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    bool must_wait =
        WEFT_PEEK(scheduler->deferred.count) != 0 && would_overtake(scheduler, &full->options);
    struct weft_fiber *fiber = must_wait ? NULL : weft_worker_start(worker, full);
    if (fiber != NULL) {
        dispose_of(full);
    } else {
        set_aside(worker, full, pinned);
    }
    return fiber;
}

/* With no lock held, for the first of a group. Returns whether it has started. */
static bool try_to_start(struct weft_worker *worker, struct weft_full_task *full)
{
    struct weft_fiber *fiber = weft_worker_start(worker, full);
    if (fiber == NULL) {
        return false;
    }
    struct weft_worker *home = full->deferred.worker;
    bool goes_home = full->deferred.pinned && home != worker;
    weft_key_t key = lock(worker->scheduler);
    remove_first(worker->scheduler, full);
    weft_port_unlock(key);
    dispose_of(full);
    if (goes_home) {
        weft_migrate_queued(fiber, weft_worker_vcpu(home));
    }
    for (unsigned distance = 0; distance < home->scheduler->count; distance++) {
        weft_room_announce_if_wanted(weft_worker_after(home, distance));
    }
    return true;
}

void weft_deferred_retry(struct weft_worker *worker)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    weft_key_t key = lock(scheduler);
    scheduler->deferred.retry_again = true;
    if (scheduler->deferred.in_retry) {
        weft_port_unlock(key);
        return;
    }
    scheduler->deferred.in_retry = true;
    while (scheduler->deferred.retry_again) {
        scheduler->deferred.retry_again = false;
        struct weft_full_task **link = &scheduler->deferred.groups;
        for (struct weft_full_task *first; (first = *link) != NULL;) {
            /* A stack may have come free since an earlier group failed to get one. */
            bool is_next = first_in_line(scheduler, &first->options) == first;
            weft_port_unlock(key);
            if (!is_next || !try_to_start(worker, first)) {
                link = &first->deferred.next_group;
            }
            key = lock(scheduler);
        }
    }
    scheduler->deferred.in_retry = false;
    weft_port_unlock(key);
}

size_t weft_deferred_count_slowly(struct weft_worker *worker, uintptr_t source)
{
    weft_scheduler_t *scheduler = worker->scheduler;
    size_t own = 0;
    size_t others = 0;
    weft_key_t key = lock(scheduler);
    for (const struct weft_full_task *first = scheduler->deferred.groups; first != NULL;
         first = first->deferred.next_group) {
        if (weft_stack_source(&first->options) == source) {
            *(first->deferred.worker == worker ? &own : &others) += first->deferred.count;
        }
    }
    weft_port_unlock(key);
    /* Or thieves could go on making room by setting aside what they steal. */
    bool overflows = others != 0 && others / (scheduler->count - 1) >= scheduler->backlog;
    return own + (overflows ? others - (scheduler->count - 1) * scheduler->backlog : 0);
}

/* What a fiber waits for, as data and in words. */
#include "snapshot.h"

#include "../sync/select.h"

#include <weft.h>

/* The vCPU's lock keeps a fiber in its wait, and so keeps the object in being. The object's own
 * lock cannot be taken inside that one, so its fields are read unlocked, one word at a time. */

static const struct {
    const char *name;
    bool has_object; /* which starts with its queue */
} kinds[WEFT_WAIT_PORT] = {
    [WEFT_WAIT_SEM] = {"semaphore", true},
    [WEFT_WAIT_SLEEP] = {"sleep", false},
    [WEFT_WAIT_JOIN] = {"join", false},
    [WEFT_WAIT_TIMER] = {"timer", false},
    [WEFT_WAIT_MUTEX] = {"mutex", true},
    [WEFT_WAIT_COND] = {"condition", true},
    [WEFT_WAIT_RWLOCK] = {"rwlock", true},
    [WEFT_WAIT_SEND] = {"channel send", true},
    [WEFT_WAIT_RECV] = {"channel receive", true},
    [WEFT_WAIT_EVENTS] = {"events", true},
    [WEFT_WAIT_SELECT] = {"select", false},
    [WEFT_WAIT_GROUP] = {"group", true},
    [WEFT_WAIT_POOL] = {"pool", true},
    [WEFT_WAIT_READ] = {"stream read", true},
    [WEFT_WAIT_WRITE] = {"stream write", true},
};

static weft_wait_info_t describe(const struct weft_waitq *queue, unsigned kind)
{
    if (kind >= WEFT_WAIT_PORT) {
        return weft_port_describe_wait != NULL ? weft_port_describe_wait(queue, kind)
                                               : (weft_wait_info_t){"port", NULL, -1};
    }
    return (weft_wait_info_t){kinds[kind].name, kinds[kind].has_object ? queue : NULL, -1};
}

static WEFT_UNLOCKED_READS const struct weft_waitq *queue_of(const struct weft_fiber *fiber,
                                                             unsigned *kind)
{
    const struct weft_waitq *queue = WEFT_GLANCE(fiber->wait);
    *kind = queue != NULL ? WEFT_GLANCE(queue->kind) : 0;
    return queue;
}

const char *weft_wait_kind(const struct weft_fiber *fiber)
{
    unsigned kind;
    const struct weft_waitq *queue = queue_of(fiber, &kind);
    return queue != NULL ? describe(queue, kind).kind : NULL;
}

static void add_wait(weft_fiber_info_t *info, const struct weft_waitq *queue, unsigned kind)
{
    if (info->wait_count < WEFT_WAITS_SHOWN) {
        info->waits[info->wait_count] = describe(queue, kind);
    }
    info->wait_count++;
}

static WEFT_UNLOCKED_READS void add_cases(weft_fiber_info_t *info,
                                          const struct weft_selection *selection)
{
    for (size_t i = 0; i < WEFT_GLANCE(selection->queued); i++) {
        const weft_case_t *choice = &selection->cases[i];
        if (choice->type_ != NULL) {
            add_wait(info, choice->queue_, choice->type_->kind);
        }
    }
}

static WEFT_UNLOCKED_READS const struct weft_fiber *owner_of(const weft_mutex_t *mutex)
{
    return WEFT_GLANCE(mutex->owner_);
}

static WEFT_UNLOCKED_READS uintptr_t writer_of(const weft_rwlock_t *lock)
{
    return WEFT_GLANCE(lock->writer_);
}

static WEFT_UNLOCKED_READS uint64_t deadline_of(const struct weft_fiber *fiber)
{
    return WEFT_GLANCE(fiber->timeout.link) != NULL ? WEFT_GLANCE(fiber->timeout.deadline)
                                                    : UINT64_MAX;
}

struct weft_blocker_key weft_wait_describe(const struct weft_fiber *fiber, weft_fiber_info_t *info)
{
    struct weft_blocker_key blocker = {NULL, NULL, 0};
    unsigned kind;
    const struct weft_waitq *queue = queue_of(fiber, &kind);
    info->deadline = queue != NULL ? deadline_of(fiber) : UINT64_MAX;
    if (queue == NULL) {
        return blocker;
    }
    if (kind == WEFT_WAIT_SELECT) {
        add_cases(info, WEFT_CONTAINER(queue, struct weft_selection, queue));
    } else if (kind == WEFT_WAIT_MUTEX) {
        blocker.owner = owner_of(WEFT_CONTAINER(queue, weft_mutex_t, queue_));
    } else if (kind == WEFT_WAIT_RWLOCK) {
        blocker.id = writer_of(WEFT_CONTAINER(queue, weft_rwlock_t, queue_));
    } else if (kind == WEFT_WAIT_JOIN) {
        blocker.joiner = WEFT_CONTAINER(queue, struct weft_join, queue);
    }
    if (info->wait_count == 0) {
        add_wait(info, queue, kind);
    }
    return blocker;
}

void weft_wait_print(struct weft_text *text, const weft_fiber_info_t *info, bool addresses)
{
    for (size_t i = 0; i < info->wait_count && i < WEFT_WAITS_SHOWN; i++) {
        weft_text_put(text, i != 0 ? " or " : "");
        weft_text_put(text, info->waits[i].kind);
        if (addresses && info->waits[i].object != NULL) {
            weft_text_put(text, " ");
            weft_text_address(text, (uintptr_t)info->waits[i].object);
        }
        if (info->waits[i].descriptor >= 0) {
            weft_text_put(text, " ");
            weft_text_number(text, (unsigned)info->waits[i].descriptor);
        }
    }
    if (info->wait_count > WEFT_WAITS_SHOWN) {
        weft_text_put(text, " or ");
        weft_text_number(text, info->wait_count - WEFT_WAITS_SHOWN);
        weft_text_put(text, " more");
    }
    if (info->blocker.id_ != 0) {
        weft_text_put(text, info->waits[0].object != NULL ? " held by " : " of ");
        weft_text_quoted(text, info->blocker_name);
    }
}

/* Descriptors, and waiting for them.
 *
 * A fiber tries its system call, has its own vCPU's epoll watch the descriptor, and joins its
 * queue, with no switch in between. Only that vCPU reads that epoll, so every edge after the failed
 * call finds the waiter, whatever other vCPUs do. A wake is only ever WEFT_LOOK_AGAIN. */
#ifndef WEFT_LINUX_DESCRIPTOR_H
#define WEFT_LINUX_DESCRIPTOR_H

#include "../../../kernel/sync/select.h"
#include "../wait_kinds.h"

#include <weft/io.h>

enum weft_descriptor_kind {
    WEFT_FD_OTHER,
    WEFT_FD_PIPE,
    WEFT_FD_MESSAGES, /* this and the rest are sockets */
    WEFT_FD_UNIX_MESSAGES,
    WEFT_FD_STREAM,
    WEFT_FD_TCP /* a read that comes up short has emptied it */
};

/* One for each number, never freed. A waiter's data is a struct weft_events_request, whose mask
 * has the events that it wants. */
struct weft_descriptor {
    _Alignas(WEFT_CACHE_LINE) struct weft_waitq queue;
    uint32_t generation; /* lock; 0 while no handle is valid */
    unsigned users;      /* lock; system calls under way, which a close waits for */
    int number;
    int untold;   /* relaxed; an error that a call has taken from the socket but not returned */
    uint8_t kind; /* relaxed */
};

/* What one vCPU knows of one descriptor. */
struct weft_watch {
    uint32_t generation;
    uint8_t events;   /* those that its epoll reports */
    uint8_t unheeded; /* events since a fiber here last used the descriptor */
    bool drained;     /* a read would fail, unless an event is on its way */
    bool unusual;     /* it has had an error, a hang-up or urgent data, which cut reads short */
};

/* descriptor.c */

/* For a descriptor that is non-blocking already. */
int weft_descriptor_open(weft_fd_t *out, int number, enum weft_descriptor_kind kind);

/* The record of a number, or NULL if it has never been opened. */
struct weft_descriptor *weft_descriptor_find(int number);

/* Releases the lock. Wakes those that want any of `events`: of one vCPU, or with NULL, of all. */
void weft_descriptor_wake(struct weft_descriptor *descriptor, weft_key_t key, unsigned events,
                          const struct weft_vcpu *vcpu);

WEFT_INLINE enum weft_descriptor_kind weft_descriptor_kind(const struct weft_descriptor *descriptor)
{
    return __atomic_load_n(&descriptor->kind, __ATOMIC_RELAXED);
}

/* NULL, with no lock held, for a stale handle. */
WEFT_INLINE struct weft_descriptor *weft_descriptor_lock(weft_fd_t fd, weft_key_t *key)
{
    struct weft_descriptor *descriptor =
        fd.generation_ != 0 ? weft_descriptor_find(fd.number) : NULL;
    if (descriptor == NULL) {
        return NULL;
    }
    *key = weft_port_lock(&descriptor->queue.lock);
    if (descriptor->generation != fd.generation_) {
        weft_port_unlock(*key);
        return NULL;
    }
    return descriptor;
}

/* Between this and the next the number stays open, and the caller must not switch. NULL if the
 * handle is stale. */
WEFT_INLINE struct weft_descriptor *weft_descriptor_enter(weft_fd_t fd)
{
    weft_key_t key;
    struct weft_descriptor *descriptor = weft_descriptor_lock(fd, &key);
    if (descriptor != NULL) {
        WEFT_PUBLISH(descriptor->users, descriptor->users + 1);
        weft_port_unlock(key);
    }
    return descriptor;
}

WEFT_INLINE void weft_descriptor_leave(struct weft_descriptor *descriptor)
{
    weft_key_t key = weft_port_lock(&descriptor->queue.lock);
    WEFT_PUBLISH(descriptor->users, descriptor->users - 1);
    weft_port_unlock(key);
}

/* poller.c */

struct weft_poller {
    struct weft_event_sink sink;
    struct weft_watch *watches; /* by number */
    size_t count;
};

/* The caller's vCPU's, or NULL if it does not watch the descriptor. */
WEFT_INLINE struct weft_watch *weft_poller_find(weft_fd_t fd)
{
    struct weft_event_sink *sink = weft_linux_self()->sink;
    if (sink == NULL) {
        return NULL;
    }
    struct weft_poller *poller = WEFT_CONTAINER(sink, struct weft_poller, sink);
    struct weft_watch *watch =
        (size_t)fd.number < poller->count ? &poller->watches[fd.number] : NULL;
    return watch != NULL && watch->generation == fd.generation_ ? watch : NULL;
}

/* On a vCPU, with the descriptor entered. Makes sure that the vCPU hears of `events`. */
int weft_poller_watch(weft_fd_t fd, unsigned events);

#endif

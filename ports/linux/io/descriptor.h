/* Descriptors, and waiting for them.
 *
 * A fiber tries its system call, has its own vCPU's epoll watch the descriptor, and joins its
 * queue, with no switch in between. Only that vCPU reads that epoll, so every edge after the failed
 * call finds the waiter, or one ahead of it that will pass the turn on, whatever other vCPUs do. A
 * wake is only ever WEFT_LOOK_AGAIN. */
#ifndef WEFT_LINUX_DESCRIPTOR_H
#define WEFT_LINUX_DESCRIPTOR_H

#include "../../../kernel/sync/select.h"
#include "../wait_kinds.h"

#include <weft/io.h>
#include <weft/timer.h>

enum weft_descriptor_kind {
    WEFT_FD_OTHER,
    WEFT_FD_PIPE,
    WEFT_FD_MESSAGES, /* this and the rest are sockets */
    WEFT_FD_UNIX_MESSAGES,
    WEFT_FD_STREAM,
    WEFT_FD_TCP /* a read that comes up short has most likely emptied it */
};

/* Readers take turns, and so do writers. Those that wait for anything else are all woken. */
enum weft_fd_role { WEFT_FD_READERS, WEFT_FD_WRITERS, WEFT_FD_OTHERS, WEFT_FD_ROLES };

enum weft_turn_state {
    WEFT_TURN_FREE,
    WEFT_TURN_HELD,    /* `fiber` has been woken, and has neither waited again nor returned */
    WEFT_TURN_RETURNED /* by `fiber`, whose select is about to wait again */
};

#define WEFT_FD_EVENTS (WEFT_READABLE | WEFT_WRITABLE | WEFT_HANG_UP)

/* Beside the events that a waiter wants: it moves data, and does not just watch. */
#define WEFT_FD_TRANSFERS 0x80U

/* The event that weft_poll waits for: anything that it has armed. */
#define WEFT_FD_POLLED 0x40U

/* A waiter's data is a struct weft_events_request, with the events that it wants as its mask. */
struct weft_fd_queue {
    struct weft_waitq waiters; /* its lock guards the rest */
    const struct weft_fiber *fiber;
    uint16_t turns; /* given so far, wrapping */
    uint8_t state;
    uint8_t role;   /* its index in the descriptor */
    uint8_t wanted; /* among the others: at least every event that one of them wants */
    bool holder_transfers;
    bool in_use; /* also read relaxed; true while anyone waits or has the turn */
};

/* One for each number, never freed. "Lock" is that of its queue of others. */
struct weft_descriptor {
    _Alignas(WEFT_CACHE_LINE) struct weft_fd_queue queues[WEFT_FD_ROLES];
    uint32_t generation; /* lock, and also read relaxed; 0 while no handle is valid */
    unsigned users;      /* lock; system calls under way, which a close waits for */
    unsigned pollers;    /* atomic; calls of weft_poll that wait for it */
    uint32_t closings;   /* atomic; how often such calls have been cancelled */
    int number;
    int channel; /* relaxed; what reads and writes use: `number`, a private copy, or WEFT_FD_BLOCKS
                  */
    int16_t untold; /* relaxed; an error that a call has taken from the socket but not returned */
    int16_t lost;   /* relaxed; the error that reads give in place of the end of the stream */
    uint8_t kind;   /* relaxed */
};

/* The descriptor must stay blocking, and no private copy of it can be had. */
#define WEFT_FD_BLOCKS (-1)

/* What one vCPU knows of one descriptor. */
struct weft_watch {
    uint32_t generation;
    uint8_t events;   /* those that its epoll reports */
    uint8_t unheeded; /* events since a fiber here last used the descriptor */
    bool drained;     /* the last read came up short, and no event has come since */
    bool unusual;     /* it has had an error, a hang-up or urgent data, which cut reads short */
};

/* descriptor.c */

/* For a descriptor that is non-blocking already. */
int weft_descriptor_open(weft_fd_t *out, int number, enum weft_descriptor_kind kind);

/* The record of a number, or NULL if it has never been opened. */
struct weft_descriptor *weft_descriptor_find(int number);

/* Gives the record of a number, made if need be, with one added to its `pollers`. */
int weft_descriptor_add_poller(struct weft_descriptor **out, int number);

/* On a vCPU whose epoll has reported `events`. */
void weft_descriptor_wake(struct weft_descriptor *descriptor, unsigned events);

/* Whether a fiber of the caller's vCPU waits for it. */
bool weft_descriptor_is_awaited_here(struct weft_descriptor *descriptor);

WEFT_INLINE struct weft_descriptor *weft_descriptor_of(const struct weft_fd_queue *queue)
{
    return WEFT_CONTAINER(queue - queue->role, struct weft_descriptor, queues);
}

WEFT_INLINE weft_lock_t *weft_descriptor_lock_of(struct weft_descriptor *descriptor)
{
    return &descriptor->queues[WEFT_FD_OTHERS].waiters.lock;
}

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
    *key = weft_port_lock(weft_descriptor_lock_of(descriptor));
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
    weft_key_t key = weft_port_lock(weft_descriptor_lock_of(descriptor));
    WEFT_PUBLISH(descriptor->users, descriptor->users - 1);
    weft_port_unlock(key);
}

/* turn.c, for the queues of readers and of writers */

/* On a vCPU, under the queue's lock, which it releases. Gives the first waiter the turn, unless one
 * of at least its priority has that. */
void weft_turn_offer(struct weft_fd_queue *queue, weft_key_t key);
/* Fiber, at the end of a call that has waited. */
void weft_turn_pass_on(struct weft_fd_queue *queue);
/* Fiber, after each attempt at a case of select. */
void weft_turn_end_for_case(struct weft_fd_queue *queue, bool must_wait);
/* Fiber. Whether a transfer that has just begun must queue behind one of the same vCPU. */
bool weft_turn_is_anothers(struct weft_fd_queue *queue);
/* Anywhere, for any queue. */
void weft_turn_wake_all(struct weft_fd_queue *queue);

/* The turns that a vCPU has seen go to other vCPUs, which may be stuck in a computation. */
#define WEFT_MOST_LENT_TURNS 64U
struct weft_lent_turns {
    weft_timer_t timer; /* armed while there are any */
    bool has_timer;
    unsigned count;
    struct weft_lent_turn {
        struct weft_fd_queue *queue;
        uint16_t turns;
        bool is_due;
    } entries[WEFT_MOST_LENT_TURNS];
};

/* poller.c */

struct weft_poller {
    struct weft_event_sink sink;
    struct weft_watch *watches; /* by number */
    uint16_t *armed; /* by number: the events that weft_poll has asked for since the last came */
    size_t count;
    uint64_t last_guess;    /* when a read last came after a short one */
    unsigned close_guesses; /* how many of those have come in quick succession */
    struct weft_lent_turns lent;
};

/* The caller's vCPU's, made if need be, or NULL. */
struct weft_poller *weft_poller_own(void);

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

/* On a vCPU. Has the next of poll(2)'s `events`, or one that holds now, wake the descriptor's
 * waiters with WEFT_FD_POLLED. Returns false for want of resources. */
bool weft_poller_arm(int number, uint16_t events);

#endif

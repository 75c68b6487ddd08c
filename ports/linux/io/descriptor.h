/* Descriptors, and waiting for them.
 *
 * A fiber tries its system call, has its own vCPU's epoll watch the descriptor, and joins its
 * queue, with no switch in between. Only that vCPU reads that epoll, so every edge after the failed
 * call finds the waiter, or one ahead of it that will pass the turn on, whatever other vCPUs do. A
 * wake is only ever WEFT_LOOK_AGAIN. */
#ifndef WEFT_LINUX_DESCRIPTOR_H
#define WEFT_LINUX_DESCRIPTOR_H

#include "../../../kernel/sync/select.h"
#include "../tick.h"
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
    bool in_use;    /* also read relaxed; true while anyone waits or has the turn */
    uint16_t turns; /* given so far, wrapping */
    uint8_t state;
    uint8_t role;   /* its index in the descriptor */
    uint8_t wanted; /* among the others: at least every event that one of them wants */
    bool holder_transfers;
    const struct weft_fiber *fiber;
    struct weft_waitq waiters; /* its lock guards the rest */
};

/* One for each number, never freed. "Lock" is that of its queue of others. What a read
 * and a write need is in the first two cache lines. */
struct weft_descriptor {
    _Alignas(WEFT_CACHE_LINE) uint32_t
        generation;    /* atomic, and changed under the lock; 0 while no handle is valid */
    unsigned users;    /* atomic; system calls under way, which a close waits for */
    unsigned pollers;  /* atomic; calls of weft_poll that wait for it */
    uint32_t closings; /* atomic; how often such calls have been cancelled */
    int number;
    int io_number; /* relaxed; for reads and writes: `number`, a private copy or WEFT_FD_BLOCKS */
    int16_t pending_error; /* relaxed; an error that a call has taken from the socket but not
                              returned */
    int16_t eof_error; /* relaxed; the error that reads give in place of the end of the stream */
    uint8_t kind;      /* relaxed */
    struct weft_fd_queue queues[WEFT_FD_ROLES];
};

/* The descriptor must stay blocking, and no private copy of it can be had. */
#define WEFT_FD_BLOCKS (-1)

/* What one vCPU knows of one descriptor. The last three fields outlast a handle. */
struct weft_watch {
    const struct weft_fiber
        *last_user; /* this and the next only for prefetching: they may be gone */
    const void *last_request;
    uint32_t generation;
    uint8_t events;         /* those that its epoll reports */
    uint8_t unused_events;  /* how many have come since a fiber here last used the descriptor */
    bool drained;           /* the last read came up short, and no event has come since */
    bool has_had_exception; /* an error, a hang-up or urgent data, which cut reads short */
    uint8_t sweeps_left;    /* until a skipped read is woken; 0 if none waits */
    bool is_listed;         /* among the skipped reads */
    uint16_t armed;         /* the events that weft_poll has asked for since the last came */
    int next_skipped;       /* a number, or -1 */
};

WEFT_INLINE void weft_prefetch_fiber(const struct weft_fiber *fiber)
{
    const char *block = (const char *)fiber - offsetof(struct weft_block, fiber);
    for (size_t offset = 0; offset < sizeof(struct weft_block); offset += WEFT_CACHE_LINE) {
        __builtin_prefetch(block + offset);
    }
}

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

WEFT_INLINE enum weft_descriptor_kind weft_descriptor_kind(const struct weft_descriptor *descriptor)
{
    return __atomic_load_n(&descriptor->kind, __ATOMIC_RELAXED);
}

/* The record of a handle, or NULL if that is stale. */
WEFT_INLINE struct weft_descriptor *weft_descriptor_look_up(weft_fd_t fd)
{
    struct weft_descriptor *descriptor =
        fd.generation_ != 0 ? weft_descriptor_find(fd.number) : NULL;
    return descriptor != NULL && WEFT_PEEK(descriptor->generation) == fd.generation_ ? descriptor
                                                                                     : NULL;
}

/* Returns false if the handle has become stale. Otherwise the number stays open until
 * weft_descriptor_leave, which the caller calls either way, and before it switches.
 * Sequentially consistent, as in a close: one side always sees the other's store. */
WEFT_INLINE bool weft_descriptor_enter(struct weft_descriptor *descriptor, weft_fd_t fd)
{
    __atomic_add_fetch(&descriptor->users, 1, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&descriptor->generation, __ATOMIC_SEQ_CST) == fd.generation_;
}

WEFT_INLINE void weft_descriptor_leave(struct weft_descriptor *descriptor)
{
    __atomic_sub_fetch(&descriptor->users, 1, __ATOMIC_RELEASE);
}

/* device.c, with the descriptor entered */

ssize_t weft_device_read(const struct weft_descriptor *descriptor, const struct msghdr *message);
ssize_t weft_device_write(const struct weft_descriptor *descriptor, struct msghdr message);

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

/* skip.c */

struct weft_skipped_reads {
    int first;            /* a number, or -1; the list may also hold reads that have ended */
    unsigned sweeps_left; /* until the list is empty; while it is not 0 the vCPU counts as busy */
    uint64_t sweep_at;
    uint64_t last_chance; /* when a read last came after a short one, on a vCPU that was not busy */
    unsigned chances;     /* how many of those have come in quick succession */
};

/* Fiber, for a read that follows a short one. Returns true if it should wait without trying; it is
 * then woken in time even if no event comes. */
bool weft_skip_read(struct weft_watch *watch);

/* poller.c */

struct weft_poller {
    struct weft_event_sink sink;
    struct weft_watch *watches; /* by number */
    size_t count;
    struct weft_skipped_reads skipped;
    struct weft_lent_turns lent;
};

/* For a vCPU that has an event sink. */
WEFT_INLINE struct weft_poller *weft_poller_of(const struct weft_linux_vcpu *vcpu)
{
    return WEFT_CONTAINER(vcpu->sink, struct weft_poller, sink);
}

/* The caller's vCPU's, made if need be, or NULL. */
struct weft_poller *weft_poller_own(void);

/* The caller's vCPU's, or NULL if it does not watch the descriptor. */
WEFT_INLINE struct weft_watch *weft_poller_find(weft_fd_t fd)
{
    const struct weft_linux_vcpu *self = weft_linux_self();
    if (self->sink == NULL) {
        return NULL;
    }
    struct weft_poller *poller = weft_poller_of(self);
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

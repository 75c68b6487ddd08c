/* The Linux side of a vCPU. Records are recycled and never freed, so a post or a kick that comes
 * after the end of a vCPU is harmless. */
#ifndef WEFT_LINUX_THREAD_H
#define WEFT_LINUX_THREAD_H

#include "../host/barrier.h"
#include "../host/host.h"

#include <sys/epoll.h>

#define WEFT_CACHE_LINE 64

/* How often a busy vCPU looks at the clock and at its descriptors. */
#define WEFT_TICK_US 500U

/* How a scheduler hears from its vCPU. None may block. The idle context calls the first two. */
struct weft_vcpu_hooks {
    uint64_t (*before_idle)(void); /* returns when the vCPU must be awake again */
    void (*after_idle)(void);
    void (*on_tick)(void);
};

/* Where the events of descriptors go. Both of these are reached through pointers, so a program
 * links only what it uses. */
struct weft_event_sink {
    void (*deliver)(const struct epoll_event *event);
    struct epoll_event *events;
    int capacity;
    void (*release)(struct weft_event_sink *sink); /* once the epoll is closed */
};

/* The timeouts of a vCPU's stealable fibers. It is not the scheduler's, which such a fiber may
 * leave and outlive. */
struct weft_shared_sleepers {
    weft_lock_t lock;
    struct weft_timeout *root;
    uint64_t look_at; /* also read relaxed; no later than any deadline, and 0 only with none */
    uint32_t arrivals;
};

struct weft_linux_vcpu {
    struct weft_thread thread;
    struct weft_vcpu core;
    uint32_t asleep; /* the number of its sleep, set under the vCPU's lock; 0 once it is woken */
    uint32_t wakers; /* threads that may be using kick_fd */

    _Alignas(WEFT_CACHE_LINE) uintptr_t next_id;
    uintptr_t end_id;
    uint64_t timer_at;      /* what timer_fd is set to */
    uint64_t next_tick;     /* if it ticks itself */
    uint64_t looks_paid_at; /* when its looks at the clock so far will have been earned */
    uint32_t sleeps;
    pid_t thread_id;
    int cancel_state;   /* the thread's, from before weft_run */
    bool ticks_itself;  /* it is real-time, and may keep the watcher off their core */
    bool going_idle;    /* so it leaves out a tick of its own */
    bool tick_is_due;   /* its alarm is for more than a look at the clock */
    bool check_policy;  /* the watcher sets it */
    bool expects_posts; /* the last idle spell was short, and another thread ended it */
    bool busy;          /* for the watcher: it is open and not in epoll */
    bool was_busy;      /* for the watcher: it has been since the last tick */
    uint16_t tag;       /* tells it from most other vCPUs in a lock's streak */
    struct weft_vcpu_hooks *hooks;
    struct weft_event_sink *sink;
    int epoll_fd;
    int kick_fd;
    int timer_fd;
    int poll_fd; /* an epoll for weft_poll, inside the first; -1 until that needs it */
    void (*idle_hook)(int fd, void *arg);
    void *idle_hook_arg;
    char *signal_stack;
    struct weft_linux_vcpu *next; /* every record; fixed once published */
    struct weft_linux_vcpu *next_free;
    struct weft_shared_sleepers sleepers;
    struct weft_stack_cache stacks[WEFT_STACK_CLASSES];
};
_Static_assert(offsetof(struct weft_linux_vcpu, core) == sizeof(struct weft_thread),
               "weft_port_vcpu relies on this");

WEFT_INLINE struct weft_linux_vcpu *weft_linux_vcpu_of(const struct weft_vcpu *vcpu)
{
    return WEFT_CONTAINER(vcpu, struct weft_linux_vcpu, core);
}

WEFT_INLINE struct weft_linux_vcpu *weft_linux_self(void)
{
    return WEFT_CONTAINER(weft_this_thread(), struct weft_linux_vcpu, thread);
}

/* Orders the stores before it with the loads after it. */
WEFT_INLINE void weft_linux_fence(void)
{
    __sync_synchronize();
}

/* The record that plain threads share. */
extern struct weft_linux_vcpu weft_linux_no_vcpu;

/* The newest record. Read it with WEFT_PEEK. */
extern struct weft_linux_vcpu *weft_linux_vcpus;

void weft_linux_call_idle_hook(struct weft_linux_vcpu *self);

/* Whether locks may be biased. */
extern bool weft_lock_can_bias;
void weft_lock_enable_bias(void);

/* For a vCPU that may not take a lock for a while. Nobody need then ask it before revoking a bias.
 */
WEFT_INLINE void weft_lock_yield_pass(struct weft_linux_vcpu *self)
{
    WEFT_PUBLISH(self->thread.pass, 0); /* after its stores to `inside` */
}

int weft_linux_reserve_vcpu(void);
void weft_linux_reserve_ids(struct weft_linux_vcpu *vcpu);

/* idle.c */
int weft_idle_open(struct weft_linux_vcpu *vcpu);
void weft_idle_close(struct weft_linux_vcpu *vcpu);
void weft_idle_wake(struct weft_linux_vcpu *vcpu);
void weft_idle_poll_descriptors(struct weft_linux_vcpu *self);
/* Anywhere. Ends the vCPU's idle spell, or the next one. */
void weft_idle_interrupt(struct weft_vcpu *vcpu);

/* tick.c */
void weft_tick_set_alarm(uint64_t deadline);
/* Has a vCPU that cannot count on the watcher read the clock at every switch. */
void weft_tick_check_policy(struct weft_linux_vcpu *self);

/* watcher.c: a thread that makes busy vCPUs look at the clock. It runs while any vCPU is open. */
int weft_watcher_start(void);
void weft_watcher_stop(void);
/* For the child of a fork, which has the descriptor and not the thread. */
void weft_watcher_forget(void);
/* On a vCPU. Returns whether the watcher can run while the caller does, and first tries to see to
 * it.
 */
bool weft_watcher_outrank_caller(void);
/* On a busy vCPU. Whether the next tick comes well after the deadline; and only then, moving it. */
bool weft_watcher_would_miss(uint64_t deadline);
void weft_watcher_tick_at(uint64_t deadline);
void weft_watcher_set_busy(struct weft_linux_vcpu *vcpu, bool busy);

#endif

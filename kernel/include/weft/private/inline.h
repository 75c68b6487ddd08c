/* Private: what must be inline. These are the layouts that objects embed, and the calls that their
 * uncontended paths fall back on. No layout here depends on a build option. */
#ifndef WEFT_PRIVATE_INLINE_H
#define WEFT_PRIVATE_INLINE_H

#include <weft/private/port.h>
#include <weft/time.h>

WEFT_BEGIN_C

/* PEEK and PUBLISH acquire and release. The relaxed forms are for a word that anyone may write at
 * any time, and that orders nothing. */
#if WEFT_PORT_HAS_THREADS
#define WEFT_PEEK(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define WEFT_PUBLISH(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define WEFT_LOAD_RELAXED(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define WEFT_STORE_RELAXED(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#else
#define WEFT_PEEK(variable) (variable)
#define WEFT_PUBLISH(variable, value) ((void)((variable) = (value)))
#define WEFT_LOAD_RELAXED(word) (*(const volatile __typeof__(word) *)&(word))
#define WEFT_STORE_RELAXED(word, value) ((void)(*(volatile __typeof__(word) *)&(word) = (value)))
#endif

struct weft_fiber;
struct weft_join;
struct weft_mutex;
struct weft_stack_pool;

/* What a queue belongs to. Whoever waits records it, so that all-zero objects need no set-up. */
enum weft_wait_kind {
    WEFT_WAIT_SEM,
    WEFT_WAIT_SLEEP,
    WEFT_WAIT_JOIN,
    WEFT_WAIT_TIMER,
    WEFT_WAIT_MUTEX,
    WEFT_WAIT_COND,
    WEFT_WAIT_RWLOCK,
    WEFT_WAIT_SEND,
    WEFT_WAIT_RECV,
    WEFT_WAIT_EVENTS,
    WEFT_WAIT_SELECT,
    WEFT_WAIT_GROUP,
    WEFT_WAIT_POOL,
    WEFT_WAIT_READ,
    WEFT_WAIT_WRITE,
    WEFT_WAIT_PORT /* the first kind that a port may define */
};

/* A fiber's place in a ring of equal priority: in a wait queue, or in the run queue. Each fiber has
 * one of its own, and select brings one more for each case. */
struct weft_waiter {
    struct weft_waiter *prev; /* NULL once a waker has taken it out of its queue */
    struct weft_waiter *next;
    struct weft_waiter
        *lower;            /* in a waiting ring's head: the next lower one's; else only a hint */
    uint32_t priority_bit; /* that it is queued at; 0 if a waker found its wait already over */
    struct weft_fiber *fiber;
    void *data; /* the object's own use */
};

/* The waiters of one object, by priority and then by arrival. Its lock guards the object too. */
struct weft_waitq {
    struct weft_waiter *first;
    weft_lock_t lock;
    uint8_t kind;
    bool disturbed; /* a wait has been cancelled, so a walk that paused has lost its place */
#if WEFT_PORT_MANY_VCPUS
    bool must_post; /* the lock's holder has woken fibers of other vCPUs */
#endif
};

#define WEFT_WAITQ_INIT WEFT_ZERO

/* A place in a ring that a list's own link closes. `next` is NULL in one that is in no list. */
struct weft_link {
    struct weft_link *next;
    struct weft_link *prev;
};

/* An entry of a vCPU's sleep queue. */
struct weft_timeout {
    uint64_t deadline;
    struct weft_timeout *children[2];
    struct weft_timeout **link; /* the pointer that points here; NULL when not queued */
    uint32_t order;             /* settles equal deadlines; odd in a timer, even in a fiber */
};

/* The control block. "Lock" is the lock of the fiber's vCPU; the other fields are that vCPU's. */
struct weft_fiber {
    struct weft_waiter waiter; /* its `fiber` tells a control block from other bytes */
    struct weft_waiter **ring; /* where its vCPU keeps the ready fibers of its priority */
    uint32_t priority_bit;     /* the priority in force; a higher one has a higher bit */
    int result;                /* of the wait; until then it may be WEFT_UNINTERRUPTIBLE */
    struct weft_waitq *wait;   /* lock; whoever clears it has won the wait */
#if WEFT_PORT_MANY_VCPUS
    struct weft_vcpu *vcpu;      /* changes under the lock of the vCPU that it leaves */
    struct weft_fiber *transit;  /* not NULL: on its way to the run queue; links an outbox too */
    struct weft_waitq *stale_in; /* the queue of a cancelled wait, which it must still leave */
#endif
    uint32_t pending;     /* lock; an interrupt code, and WEFT_PENDING_SHUTDOWN */
    uint8_t traits;       /* WEFT_TRAIT_... */
    uint8_t refusals;     /* waits refused since shutdown, wrapping */
    uint8_t status;       /* lock; WEFT_STATUS_... */
    int8_t base_priority; /* lock; without inheritance */
    union {
        struct weft_mutex *held; /* most recently locked first */
        void *exit_value;
    };
    union {
        struct weft_join *joiner;     /* lock */
        struct weft_fiber *next_free; /* the pool's, while the stack is free */
    };
    uintptr_t id; /* lock; 0 once no handle is valid */
    const char *name;
    char *stack_base; /* the lowest usable byte; this and `pool` belong to the stack's supplier */
    struct weft_stack_pool *pool;
    struct weft_timeout timeout;
};

/* How every vCPU record begins. Outside weft_run it is all zero. A port that preempts switches from
 * `current` to `next`, which it may do at any moment if the three fields after them are 0. */
struct weft_vcpu_head {
    struct weft_fiber *current;
    struct weft_fiber *next;
    uint16_t holds;          /* see kernel/core/preempt.h */
    uint8_t undecided;       /* `next` may be out of date */
    uint8_t port_mark;       /* the port's own: its next switch clears it */
    struct weft_fiber *idle; /* the context of weft_run's caller */
};

WEFT_INLINE struct weft_vcpu_head *weft_vcpu_head(void)
{
    return (struct weft_vcpu_head *)(void *)weft_port_vcpu();
}

/* The running context, which is a fiber if weft_in_fiber says so. */
WEFT_INLINE struct weft_fiber *weft_current(void)
{
    return weft_vcpu_head()->current;
}

WEFT_INLINE bool weft_in_fiber(void)
{
#ifdef WEFT_PORT_IN_FIBER
    return WEFT_LIKELY(WEFT_PORT_IN_FIBER());
#else
    const struct weft_vcpu_head *vcpu = weft_vcpu_head();
    return WEFT_LIKELY(!weft_port_in_isr() && vcpu->current != vcpu->idle);
#endif
}

/* Only a fiber may offer to wait, whether or not it would have to. */
WEFT_INLINE bool weft_deadline_misplaced(weft_deadline_t deadline)
{
    return WEFT_CHECKS && !weft_in_fiber() && deadline.private_ != 0;
}

/* Waiting. Each is called under the queue's lock, releases it, and returns what the waker supplies,
 * -ETIMEDOUT, or the result of an interrupt or of shutdown. */
int weft_wait(struct weft_waitq *queue, weft_key_t key);
int weft_wait_timed(struct weft_waitq *queue, weft_key_t key, uint64_t deadline);

/* Either of those, or neither, as the deadline asks. Unless NULL, `data` is for the waker. */
WEFT_INLINE int weft_wait_until(struct weft_waitq *queue, weft_key_t key, weft_deadline_t deadline,
                                void *data)
{
    if (deadline.private_ == 0) {
        weft_port_unlock(key);
        return -WEFT_ETIMEDOUT;
    }
    if (__builtin_constant_p(data == NULL) == 0 || data != NULL) {
        weft_current()->waiter.data = data;
    }
    return deadline.private_ == UINT64_MAX ? weft_wait(queue, key)
                                           : weft_wait_timed(queue, key, deadline.private_);
}

/* Under a queue's lock. Lets pending ISRs in, but no other fiber or thread. */
#if WEFT_PORT_HAS_ISRS
void weft_waitq_pause(weft_key_t key);
#else
#define weft_waitq_pause(key) ((void)(key))
#endif

/* Anywhere, under the queue's lock. Takes out the first waiter, ends its wait with 0, and returns
 * its fiber; or NULL if that wait was already over. The fiber does not run before
 * weft_waitq_unlock, so the caller may still hand it something. */
struct weft_fiber *weft_waitq_wake_first(struct weft_waitq *queue);

/* The same for the first waiter that still waits, if any. It may have paused. */
WEFT_INLINE struct weft_waiter *weft_waitq_wake_one(struct weft_waitq *queue, weft_key_t key)
{
    struct weft_waiter *first;
    while ((first = queue->first) != NULL && WEFT_UNLIKELY(weft_waitq_wake_first(queue) == NULL)) {
        weft_waitq_pause(key);
    }
    return first;
}

void weft_waitq_post_and_unlock(struct weft_waitq *queue, weft_key_t key);

/* After a wake. The object may be gone on return. */
WEFT_INLINE void weft_waitq_unlock(struct weft_waitq *queue, weft_key_t key)
{
#if WEFT_PORT_MANY_VCPUS
    if (WEFT_UNLIKELY(queue->must_post)) {
        weft_waitq_post_and_unlock(queue, key);
        return;
    }
#endif
    (void)queue;
    weft_port_unlock(key);
    weft_port_take_request();
}

WEFT_END_C

#endif

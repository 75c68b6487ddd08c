/* Private: the layouts that objects embed and that inline fast paths read. Nothing that an
 * application sees here depends on a build option. */
#ifndef WEFT_PRIVATE_LAYOUT_H
#define WEFT_PRIVATE_LAYOUT_H

#include <weft/private/base.h>
#include <weft/private/port_lock.h>

/* For a word that anyone may write at any time, and that orders nothing. */
#if WEFT_PORT_MANY_VCPUS
#define WEFT_LOAD_RELAXED(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define WEFT_STORE_RELAXED(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#else
#define WEFT_LOAD_RELAXED(word) (*(const volatile __typeof__(word) *)&(word))
#define WEFT_STORE_RELAXED(word, value) ((void)(*(volatile __typeof__(word) *)&(word) = (value)))
#endif

struct weft_fiber;
struct weft_mutex;
struct weft_sem;
struct weft_stack_pool;
struct weft_waiter;

/* What a queue belongs to. A waiter records it, so that all-zero objects need no set-up. */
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
    WEFT_WAIT_PORT /* the first kind that a port may define */
};

/* The waiters of one object, by priority and then by arrival. Its lock guards the object too. */
struct weft_waitq {
    weft_lock_t lock;
    uint8_t kind;
    struct weft_waiter *first;
};

/* clang-format off */
#define WEFT_WAITQ_INIT {WEFT_ZERO, 0, NULL}
/* clang-format on */

/* A fiber's place in one queue. It lives on that fiber's stack. */
struct weft_waiter {
    struct weft_waiter *next; /* a ring, or NULL for one that has only ever been alone */
    struct weft_fiber *fiber; /* NULL once dropped because another cause had won */
    struct weft_waitq *queue; /* NULL once it has won, unless next is NULL */
    void *data;               /* the object's own use */
    /* While next is NULL the rest is unset; the second waiter to arrive fills it in. */
    struct weft_waiter *prev;
    struct weft_waiter *peer; /* the two ends of a run of one priority point at each other */
    uint8_t rank;
    bool leads; /* this end is the front of its run */
};

/* An entry of a vCPU's sleep queue, which is a pairing heap. */
struct weft_timeout {
    uint64_t deadline;
    struct weft_timeout *child;
    struct weft_timeout *sibling;
    struct weft_timeout **link; /* the pointer that points here; NULL when not queued */
    struct weft_fiber *fiber;   /* NULL: part of a timer */
    uint32_t order;             /* settles equal deadlines */
};

/* The control block. "Lock" is the lock of the fiber's vCPU; the other fields are that vCPU's. */
struct weft_fiber {
    struct weft_fiber *next; /* the ring of ready fibers of one rank, or a pool's free list */
    struct weft_fiber *prev;
    uint32_t pending;         /* lock; an interrupt code, and WEFT_PENDING_SHUTDOWN */
    struct weft_fiber **ring; /* where its vCPU keeps the head of that ring */
    struct weft_waiter *wait; /* lock; whoever clears it has won the wait */
    int result;               /* of the wait; written by the winner */
    struct weft_fiber *chain; /* not NULL: woken, and on its way to the run queue */
    union {
        struct weft_mutex *held; /* most recently locked first */
        void *exit_value;
    };
    struct weft_sem *joiner; /* lock */
    uintptr_t id;            /* lock; 0 once no handle is valid */
    struct weft_fiber *self; /* tells a control block from other bytes */
    const char *name;
    char *stack_base; /* the lowest usable byte */
    struct weft_stack_pool *pool;
    uint8_t rank;     /* the priority in force, from 0 for the lowest */
    uint8_t status;   /* lock; the rank without inheritance, and WEFT_STATUS_... */
    uint8_t traits;   /* WEFT_TRAIT_...; never changed while the fiber waits */
    uint8_t refusals; /* waits refused since shutdown, wrapping */
};

/* How every vCPU record begins. */
struct weft_vcpu_head {
    struct weft_fiber *current; /* NULL outside a fiber */
    /* 1 promises that the next fiber is the next in the current one's ring. Anyone clears it to get
     * the vCPU's attention. It is 0 outside weft_run, which keeps misuse off the fast paths. */
    uint32_t calm;
    weft_lock_t lock;
};

#endif

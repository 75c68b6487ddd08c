/* The records of the core: a vCPU, and what surrounds a control block. */
#ifndef WEFT_CORE_RECORDS_H
#define WEFT_CORE_RECORDS_H

#include <weft/fiber.h>
#include WEFT_PORT_TYPES_HEADER

#define WEFT_PENDING_SHUTDOWN 0x80000000U

#define WEFT_STATUS_JOINABLE 0x01U
#define WEFT_STATUS_DONE 0x02U
#define WEFT_STATUS_BY_SHUTDOWN 0x04U /* shutdown, not an interrupt, last failed a wait */
#define WEFT_STATUS_SUSPENDED 0x08U
#define WEFT_STATUS_OFFERED 0x80U /* another vCPU may take it over while it waits */

#define WEFT_TRAIT_EXTENDED 0x01U    /* an extension with an exit hook lies right below its block */
#define WEFT_TRAIT_LOCALS 0x02U      /* its local slots are initialised */
#define WEFT_TRAIT_PINNED 0x04U      /* it may not migrate */
#define WEFT_TRAIT_STEALABLE 0x08U   /* its vCPU may pass it to an idle one */
#define WEFT_TRAIT_LIBC 0x10U        /* it has libc state that its exit must free */
#define WEFT_TRAIT_SENDS_FRONT 0x80U /* it waits to send to the front of a channel */
#define WEFT_TRAIT_SELECTING 0x40U   /* with WEFT_CMSIS: its waiter's data is a weft_selection */

/* Why a vCPU's next switch must go through its idle context. */
#define WEFT_ATTENTION_ALARM 0x01U  /* the clock must be read */
#define WEFT_ATTENTION_REARM 0x02U  /* a new deadline comes before the alarm */
#define WEFT_ATTENTION_POSTED 0x04U /* another thread has left it something */
#define WEFT_ATTENTION_PROBE 0x08U  /* the hog detector wants to see a switch */
#define WEFT_ATTENTION_TIMERS 0x10U /* a timer is in one of its lists, or it has been shut down */
/* Stands for the mask where there is none: the vCPU is in a critical section, and must not switch.
 */
#define WEFT_ATTENTION_CRITICAL (WEFT_PORT_HAS_ISRS ? 0U : 0x80U)

/* Each vCPU lists its fibers, for debuggers, the fiber table, the shutdown of a whole vCPU, and to
 * tell them from what a reset has left in RAM. Cortex-M can do without. */
#ifndef WEFT_REGISTRY
#define WEFT_REGISTRY 1
#endif

/* Where RAM outlasts a reset, it also lists those that have ended and still have their stacks. */
#ifdef WEFT_PORT_RAM_OUTLASTS_RESET
#define WEFT_LISTS_ENDED WEFT_REGISTRY
#else
#define WEFT_LISTS_ENDED 0
#endif

#define WEFT_CONTAINER(pointer, type, member)                                                      \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* A priority's slot in a vCPU's `rings` is the number of zeros above its bit in `ready`. The first
 * slots lie under the vCPU's head, which saves each switch an addition. */
#define WEFT_PRIORITIES (WEFT_PRIORITY_HIGHEST - WEFT_PRIORITY_LOWEST + 1)
#define WEFT_PRIORITY_IDLE (WEFT_PRIORITY_LOWEST - 1)
#define WEFT_PRIORITY_CALLBACKS (WEFT_PRIORITY_MAX + 1)
#define WEFT_SLOT_WANTED 4
#define WEFT_SLOT(priority) (WEFT_SLOT_WANTED + 1 + WEFT_PRIORITY_HIGHEST - (priority))
#if WEFT_CMSIS
/* The slots go on through lower words. A priority's "bit" is then only a key that sorts as one
 * would, so outside run_queue.h it is compared, or passed to weft_priority_higher. */
#define WEFT_READY_WORDS 3
#define WEFT_PRIORITY_BIT(priority) ((uint32_t)(32 * WEFT_READY_WORDS - 1 - WEFT_SLOT(priority)))
#else
#define WEFT_PRIORITY_BIT(priority) (0x80000000U >> WEFT_SLOT(priority))
#endif
/* Its slot holds the idle context, or NULL in a vCPU that preempts. So this bit diverts any switch,
 * with no test. */
#define WEFT_READY_WANTED (0x80000000U >> WEFT_SLOT_WANTED)

struct weft_usage {
    uint64_t switches;
    uint64_t cpu_ns;
    uint64_t longest_turn_ns;
#if WEFT_PORT_PREEMPTS
    uint64_t turn_ns; /* of the present turn up to its last preemption, or 0 */
#endif
    const char *waits_for; /* from the end of a turn to the next; a waker reads it with no lock */
};

/* The top of a fiber's stack, from the top down: local slots if the program uses any, this block,
 * an extension if its creator asked for one, and the copy of its argument. */
struct weft_block {
    weft_port_fiber_t port;
    struct weft_fiber fiber;
#if WEFT_REGISTRY
    struct weft_block *next; /* lock */
    struct weft_block **link;
#endif
#if WEFT_PORT_MANY_VCPUS
    struct weft_fiber *next_to_refresh; /* lock */
    bool wants_refresh;                 /* lock; another vCPU has changed what its priority is */
#endif
#if WEFT_PORT_PREEMPTS
    uint32_t preempt_depth; /* of weft_preempt_disable */
#endif
#if WEFT_INSIGHT
    struct weft_usage usage; /* lock */
#endif
};

#ifdef WEFT_PORT_WHEEL_SLOTS
/* See wheel.c. */
struct weft_wheel {
    uint64_t first;  /* while any slot is marked: the earliest, counted from time 0 */
    uint32_t marked; /* the number of bits in `marks` */
    uint64_t marks[WEFT_PORT_WHEEL_SLOTS / 64];        /* of the slots that may hold a timeout */
    struct weft_timeout *slots[WEFT_PORT_WHEEL_SLOTS]; /* lists like `unsorted` */
};
#endif

struct weft_sleep_queue {
    uint64_t armed; /* the deadline last given to the port; never later than the first timeout */
    struct weft_timeout *unsorted; /* newest first, linked through children[0] */
    struct weft_timeout *heap;
    uint32_t arrivals;
    uint8_t unsorted_timers;
};

/* What a vCPU has yet to do for its timers. Its lock guards this. */
struct weft_timer_lists {
    struct weft_link requests; /* those whose timeout may be out of date */
    struct weft_link due;      /* those that expired in a handler, and need the idle context */
#if WEFT_PORT_MANY_VCPUS
    struct weft_vcpu *younger; /* see timer_vcpus.c */
    bool cancelled;            /* its shutdown has been acted on */
#endif
};

/* Work that must not run on the stack of `fiber`. Returns the context to run next, or NULL. */
typedef struct weft_fiber *(*weft_deferred_t)(struct weft_fiber *fiber, struct weft_vcpu *vcpu);

/* Only code on a vCPU touches its fields, apart from those that say otherwise. */
struct weft_vcpu {
    union {
        struct weft_vcpu_head head;
        struct weft_waiter *rings[WEFT_SLOT(WEFT_PRIORITY_IDLE) + 1];
    };
#if WEFT_CMSIS
    union {
        struct {
            uint32_t ready_below[WEFT_READY_WORDS - 1];
            uint32_t ready;
        };
        uint32_t ready_words[WEFT_READY_WORDS];
    };
#else
    uint32_t ready; /* the bit of each ring that is not empty; with one vCPU, WANTED too */
#endif
#if WEFT_PORT_PREEMPTS
    /* Under the lock, for each fiber that joins the run queue; returns it. NULL with `bands`. */
    struct weft_fiber *(*on_ready)(struct weft_fiber *fiber);
    const struct weft_bands *bands; /* see preempt.h; the rest of this group is for bands.c */
    struct weft_fiber *turn_holder; /* cooperative, and preempted during its present turn */
    struct weft_fiber *successor;   /* to have the next turn, whatever its priority */
    struct weft_waiter *gave_up;    /* on a mutex; linked through `lower` */
    bool postponed;                 /* weft_preempt_disable has prevented a choice */
    bool callbacks_are_due;
#endif
    uint32_t attention; /* anyone; WEFT_ATTENTION_... */
#ifdef WEFT_PORT_VCPU_TYPE
    WEFT_PORT_VCPU_TYPE port; /* for the port's switch */
#endif
#if WEFT_PORT_MANY_VCPUS
    weft_lock_t lock;
    struct weft_fiber *standby;    /* lock; the last of a ring of fibers woken from outside */
    struct weft_fiber *cancelled;  /* the same for those that it has woken under that lock itself */
    struct weft_fiber *to_refresh; /* lock */
    bool shut_down;                /* lock; so is each fiber that arrives */
    struct weft_timer_lists timers;
#endif
    weft_deferred_t deferred;
    struct weft_fiber *deferred_for;
    struct weft_sleep_queue sleepers;
    struct weft_waiter *suspended; /* a ring like the others, which this keeps from being empty: */
    struct weft_waiter never_resumed;
    struct weft_waitq throttled; /* fibers that keep ignoring a shutdown */
    size_t live;                 /* lock */
    uintptr_t id;                /* lock; 0 once it takes no more fibers */
    uint32_t random_state;       /* anyone, relaxed */
#if WEFT_LISTS_ENDED
    struct weft_block *ended; /* lock */
#endif
#if WEFT_REGISTRY
    struct weft_block *blocks; /* lock; one with no waiter.fiber is the bookmark of a walk */
#endif
#if WEFT_INSIGHT
    struct {
        uint64_t began_ns;
        struct weft_fiber *fiber; /* NULL in the idle context, and once the fiber has exited */
        uintptr_t last_id;        /* of the fiber that may go on without counting a switch */
        bool in_timer;            /* the idle context is in a callback */
    } turn;                       /* lock */
#endif
#ifdef WEFT_PORT_WHEEL_SLOTS
    struct weft_wheel wheel; /* of `sleepers`; last, since it is large */
#endif
};

_Static_assert(sizeof(struct weft_vcpu_head) == WEFT_SLOT_WANTED * sizeof(void *),
               "no ring lies under the head");

WEFT_INLINE bool weft_vcpu_is_critical(const struct weft_vcpu *vcpu)
{
    return !WEFT_PORT_HAS_ISRS &&
           WEFT_UNLIKELY((WEFT_LOAD_RELAXED(vcpu->attention) & WEFT_ATTENTION_CRITICAL) != 0);
}

WEFT_INLINE struct weft_block *weft_block_of(const struct weft_fiber *fiber)
{
    return WEFT_CONTAINER(fiber, struct weft_block, fiber);
}

#endif

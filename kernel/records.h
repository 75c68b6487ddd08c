/* The records that the kernel shares with its ports: a vCPU, and what surrounds a control block. */
#ifndef WEFT_RECORDS_H
#define WEFT_RECORDS_H

#include "insight_records.h"
#include "port_types.h"
#include <weft/fiber.h>
#include <weft/private/block.h>

#define WEFT_RANKS (WEFT_PRIORITY_MAX - WEFT_PRIORITY_MIN + 1)

#define WEFT_IDLE_ONLY 1U

#define WEFT_PENDING_SHUTDOWN 0x80000000U

#define WEFT_STATUS_RANK 0x07U
#define WEFT_STATUS_JOINABLE 0x08U
#define WEFT_STATUS_DONE 0x10U
#define WEFT_STATUS_SHUT_OUT 0x20U /* shutdown, not an interrupt, was the last to fail a wait */

#define WEFT_TRAIT_STEADFAST 0x01U /* its wait cannot be interrupted */
#define WEFT_TRAIT_HOOKED 0x02U    /* a struct weft_exit_hook lies right below its block */
#define WEFT_TRAIT_PINNED 0x04U    /* it may not migrate */
#define WEFT_TRAIT_LOCALS 0x08U    /* its local slots are initialised */

/* Each vCPU lists its fibers and their timeouts, for migration, debuggers and the fiber table. */
#ifndef WEFT_REGISTRY
#define WEFT_REGISTRY (WEFT_CHECKS || WEFT_INSIGHT || WEFT_PORT_MANY_VCPUS)
#endif

/* The offset in a block that lies on a multiple of WEFT_PORT_BLOCK_ALIGN. */
#ifndef WEFT_PORT_BLOCK_SKEW
#define WEFT_PORT_BLOCK_SKEW 0U
#endif

#define WEFT_CONTAINER(pointer, type, member)                                                      \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The top of a fiber's stack, from the top down: local slots if the program uses any, this block,
 * an annex if its creator asked for one, and the copy of its argument. */
struct weft_block {
    weft_port_fiber_t port;
    struct weft_fiber fiber;
#if WEFT_REGISTRY
    struct weft_block *next;
    struct weft_block **link;
    struct weft_timeout *timeout;
#endif
#if WEFT_INSIGHT
    struct weft_usage usage;
#endif
};

/* Work that a fiber has the idle context do, because it must not run on the fiber's own stack. */
struct weft_errand {
    void (*run)(void *arg);
    void *arg;
    struct weft_fiber *resume; /* or NULL, to carry on with the run queue */
};

/* Only code on a vCPU touches its fields, apart from those that say otherwise. */
struct weft_vcpu {
    struct weft_vcpu_head head;
    struct weft_fiber *standby; /* lock; the tail of a ring of fibers woken from outside */
    union {
        struct {
            struct weft_fiber *idle;
            /* A ring for each rank. The running fiber stays at the head of its own. */
            struct weft_fiber *ready[WEFT_RANKS];
        };
        struct weft_fiber *contexts[1 + WEFT_RANKS]; /* so that picking one needs no branch */
    };
    uint32_t ranks; /* a bit for each of those that is there, so WEFT_IDLE_ONLY or more */
    struct weft_errand errand; /* run and resume are NULL when there is none */
    struct weft_timeout *timeouts;
    uint64_t armed; /* the deadline last given to the port; never later than the first timeout */
    uint32_t arrivals;
    uint32_t dice; /* anyone, relaxed */
    union {
        struct {
            bool alarm;  /* anyone sets it, before clearing calm */
            bool probed; /* the hog detector sets it, before the alarm */
        };
        uint16_t alarm_and_probe; /* so that one store answers both */
    };
    size_t live;  /* lock */
    uintptr_t id; /* lock; 0 once it takes no more fibers */
#if WEFT_REGISTRY
    struct weft_block *blocks; /* lock; one whose fiber.self is NULL is the bookmark of a walk */
#endif
#if WEFT_INSIGHT
    struct weft_turn turn;
#endif
};

WEFT_INLINE struct weft_block *weft_block_of(const struct weft_fiber *fiber)
{
    return WEFT_CONTAINER(fiber, struct weft_block, fiber);
}

WEFT_INLINE void weft_vcpu_stir(struct weft_vcpu *vcpu)
{
    /* Pairs with weft_port_calm. An ISR needs only the compiler to keep the order. */
    __atomic_signal_fence(__ATOMIC_RELEASE);
    if (WEFT_PORT_MANY_VCPUS) {
        WEFT_PUBLISH(vcpu->head.calm, 0);
    } else {
        WEFT_STORE_RELAXED(vcpu->head.calm, 0);
    }
}

/* Relaxed: a stale 1 is seen through at the next switch, and the idle path has its own fence. */
WEFT_INLINE bool weft_vcpu_is_calm(const struct weft_vcpu *vcpu)
{
    return WEFT_LOAD_RELAXED(vcpu->head.calm) != 0;
}

/* Anywhere. Makes the vCPU read the clock at its next switch. */
WEFT_INLINE void weft_vcpu_alarm(struct weft_vcpu *vcpu)
{
    WEFT_STORE_RELAXED(vcpu->alarm, true); /* published by the stir */
    weft_vcpu_stir(vcpu);
}

/* Panics in the name of `fiber`, which may be NULL. */
WEFT_NORETURN void weft_panic_in(const struct weft_fiber *fiber, const char *cause);

#endif

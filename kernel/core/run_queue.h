/* The run queue: a ring for each priority, and a bit for each ring that is not empty. The running
 * fiber stays at the head of its ring. The idle context is always ready, below every fiber. */
#ifndef WEFT_CORE_RUN_QUEUE_H
#define WEFT_CORE_RUN_QUEUE_H

#include "preempt.h"

WEFT_INLINE void weft_ring_init(struct weft_waiter *node)
{
    node->prev = node;
    node->next = node;
}

WEFT_INLINE void weft_ring_append(struct weft_waiter *head, struct weft_waiter *node)
{
    struct weft_waiter *tail = head->prev;
    node->prev = tail;
    node->next = head;
    tail->next = node;
    head->prev = node;
}

WEFT_INLINE void weft_ring_unlink(struct weft_waiter *prev, struct weft_waiter *next)
{
    prev->next = next;
    next->prev = prev;
}

/* For a fiber that is not in the run queue. */
WEFT_INLINE void weft_runq_set_priority(struct weft_vcpu *vcpu, struct weft_fiber *fiber,
                                        int priority)
{
    fiber->ring = &vcpu->rings[WEFT_SLOT(priority)];
    WEFT_PUBLISH(fiber->priority_bit, WEFT_PRIORITY_BIT(priority));
}

#if WEFT_CMSIS

#define WEFT_SLOT_OF_BIT(bit) (32U * WEFT_READY_WORDS - 1U - (bit))
#define WEFT_READY_WORD(vcpu, bit) ((vcpu)->ready_words[(bit) / 32U])
#define WEFT_READY_MASK(bit) (1U << (bit) % 32U)

/* The first slot that is ready, if the `word` highest words are 0 and the next is `bits`. */
WEFT_INLINE unsigned weft_runq_first_slot(const struct weft_vcpu *vcpu, unsigned word,
                                          uint32_t bits)
{
    if (word == 0 && bits != 0) {
        return (unsigned)__builtin_clz(bits);
    }
    bits = word == 0 ? vcpu->ready_words[1] : bits;
    if (word <= 1 && WEFT_LIKELY(bits != 0)) {
        return 32U + (unsigned)__builtin_clz(bits);
    }
    return 64U + (unsigned)__builtin_clz(word <= 1 ? vcpu->ready_words[0] : bits);
}

#else

#define WEFT_SLOT_OF_BIT(bit) ((unsigned)__builtin_clz(bit))
#define WEFT_READY_WORD(vcpu, bit) ((vcpu)->ready)
#define WEFT_READY_MASK(bit) (bit)
#define weft_runq_first_slot(vcpu, word, bits) __builtin_clz(bits)

#endif

WEFT_INLINE int weft_priority_of_bit(uint32_t bit)
{
    return WEFT_SLOT(0) - (int)WEFT_SLOT_OF_BIT(bit);
}

/* For weft_priority_of_bit, which then gives the higher of the two. Either may be 0. */
WEFT_INLINE uint32_t weft_priority_higher(uint32_t a, uint32_t b)
{
    if (WEFT_CMSIS) {
        return a > b ? a : b;
    }
    return a | b;
}

WEFT_INLINE struct weft_waiter **weft_runq_ring_of(struct weft_vcpu *vcpu,
                                                   const struct weft_fiber *fiber)
{
    return &vcpu->rings[WEFT_SLOT(weft_priority_of_bit(fiber->priority_bit))];
}

/* Whether its ring is that of the suspended. */
WEFT_INLINE bool weft_fiber_is_parked(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber)
{
    return WEFT_UNLIKELY(fiber->ring == &vcpu->suspended);
}

/* These three need weft_runq_lock, or any other lock. */
WEFT_INLINE void weft_runq_append(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    struct weft_waiter **ring = fiber->ring;
    if (*ring != NULL) {
        weft_ring_append(*ring, &fiber->waiter);
    } else {
        *ring = &fiber->waiter;
        weft_ring_init(&fiber->waiter);
        WEFT_READY_WORD(vcpu, fiber->priority_bit) |= WEFT_READY_MASK(fiber->priority_bit);
    }
}

/* Appends the fiber, which then preempts if it may, and returns it. */
WEFT_INLINE struct weft_fiber *weft_runq_add(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    weft_runq_append(vcpu, fiber);
#if WEFT_PORT_PREEMPTS
    if (WEFT_UNLIKELY(vcpu->on_ready != NULL)) {
        return vcpu->on_ready(fiber);
    }
#endif
    return fiber;
}

WEFT_INLINE void weft_runq_remove(struct weft_vcpu *vcpu, struct weft_fiber *fiber, bool is_running)
{
    struct weft_waiter *prev = fiber->waiter.prev;
    struct weft_waiter *next = fiber->waiter.next;
    struct weft_waiter **ring = fiber->ring;
    if (next == &fiber->waiter) {
        WEFT_BRANCH();
        *ring = NULL;
        WEFT_READY_WORD(vcpu, fiber->priority_bit) ^= WEFT_READY_MASK(fiber->priority_bit);
    } else {
        weft_ring_unlink(prev, next);
        if (is_running || *ring == &fiber->waiter) {
            *ring = next;
        }
    }
}

/* The rest must keep out other fibers but no ISR, since that only ever appends. */

/* Sends the head of a ring to its back. */
WEFT_INLINE void weft_runq_rotate(const struct weft_fiber *head)
{
    *head->ring = head->waiter.next;
}

/* Makes the last of a ring its head. */
WEFT_INLINE void weft_runq_promote(struct weft_fiber *last)
{
    *last->ring = &last->waiter;
}

/* The head of the highest ring among `bits`, which stand for `ready`. */
WEFT_INLINE struct weft_fiber *weft_runq_pick(const struct weft_vcpu *vcpu, uint32_t bits)
{
    return WEFT_CONTAINER(vcpu->rings[weft_runq_first_slot(vcpu, 0, bits)], struct weft_fiber,
                          waiter);
}

/* The head of the highest ring below the priority of `bit`. */
WEFT_INLINE struct weft_fiber *weft_runq_below(const struct weft_vcpu *vcpu, uint32_t bit)
{
    uint32_t lower = WEFT_READY_WORD(vcpu, bit) & (WEFT_READY_MASK(bit) - 1U);
    return WEFT_CONTAINER(
        vcpu->rings[weft_runq_first_slot(vcpu, WEFT_SLOT_OF_BIT(bit) / 32U, lower)],
        struct weft_fiber, waiter);
}

WEFT_INLINE struct weft_fiber *weft_runq_first(const struct weft_vcpu *vcpu)
{
    return weft_runq_pick(vcpu, vcpu->ready & ~WEFT_READY_WANTED);
}

WEFT_INLINE bool weft_runq_is_empty(const struct weft_vcpu *vcpu)
{
    if (WEFT_CMSIS) {
        return weft_runq_first_slot(vcpu, 0, vcpu->ready & ~WEFT_READY_WANTED) ==
               WEFT_SLOT(WEFT_PRIORITY_IDLE);
    }
    return (vcpu->ready & ~WEFT_READY_WANTED) == WEFT_PRIORITY_BIT(WEFT_PRIORITY_IDLE);
}

#endif

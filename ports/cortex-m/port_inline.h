/* The inline part of the port contract, on Cortex-M. */
#ifndef WEFT_PORT_INLINE_H
#define WEFT_PORT_INLINE_H

#include "registers.h"

#include <weft/cortex_m.h>

extern weft_stack_pool_t *weft_cortex_m_default_pool;
extern uintptr_t weft_cortex_m_last_id;

void weft_cortex_m_leave_idle(struct weft_fiber *from, struct weft_fiber *to,
                              struct weft_vcpu *vcpu);
int weft_cortex_m_switch(struct weft_fiber *from, struct weft_fiber *to, struct weft_vcpu *vcpu);
void weft_cortex_m_start(void);
WEFT_NORETURN void weft_cortex_m_overflow(void);

/* Weak: only a program that sets an idle hook links it. Returns false if there is none. */
bool weft_cortex_m_idle_with_hook(uint64_t deadline) __attribute__((weak));

#ifdef WEFT_BASEPRI
#define WEFT_LOCK_MASK "basepri"
#define WEFT_OTHER_MASK "primask"
#else
#define WEFT_LOCK_MASK "primask"
#define WEFT_OTHER_MASK "basepri"
#endif

/* Either of the other two masks would keep PendSV out as well. */
WEFT_INLINE bool weft_port_was_masked(weft_key_t key)
{
#if WEFT_MAINLINE
    uint32_t mask;
    __asm__ volatile("mrs %0, " WEFT_OTHER_MASK : "=r"(mask));
    key |= mask;
    __asm__ volatile("mrs %0, faultmask" : "=r"(mask));
    key |= mask;
#endif
    return key != 0;
}

WEFT_INLINE void weft_port_unmask(weft_key_t key)
{
#ifdef WEFT_BASEPRI
    weft_port_unlock(key);
#else
    (void)key;
    __asm__ volatile("cpsie i" ::: "memory");
#endif
}

/* newlib's memcpy takes 26 instructions for four words, and newlib-nano's goes byte by byte. */
WEFT_INLINE void weft_port_copy(void *to, const void *from, size_t size)
{
    typedef uint32_t __attribute__((may_alias)) word_t;
    /* Each empty statement hides what the compiler would use to spend more registers. */
    if (WEFT_UNLIKELY(((uintptr_t)to | (uintptr_t)from | size) % sizeof(word_t) != 0)) {
        __asm__("" : "+r"(to), "+r"(from), "+r"(size));
        __builtin_memcpy(to, from, size);
        return;
    }
    word_t *target = to;
    const word_t *source = from;
    if ((size & sizeof(word_t)) != 0) {
        __asm__("" : "+r"(source));
        *target++ = *source++;
        size -= sizeof(word_t);
        if (size == 0) {
            return;
        }
    }
    do {
#if WEFT_MAINLINE
        word_t first;
        word_t second;
        __asm__ volatile("ldrd %0, %1, [%2], #8\n\tstrd %0, %1, [%3], #8"
                         : "=&r"(first), "=&r"(second), "+r"(source), "+r"(target)
                         :
                         : "memory");
#else
        *target++ = *source++;
        __asm__("" : "+r"(target), "+r"(source));
        *target++ = *source++;
        __asm__("" : "+r"(target), "+r"(source));
#endif
        size -= 2 * sizeof(word_t);
    } while (size != 0);
}

WEFT_INLINE weft_key_t weft_cortex_m_lock_mask(void)
{
    weft_key_t key;
    __asm__ volatile("mrs %0, " WEFT_LOCK_MASK : "=r"(key));
    return key;
}

WEFT_INLINE bool weft_port_is_masked(void)
{
    return weft_port_was_masked(weft_cortex_m_lock_mask());
}

WEFT_INLINE void weft_cortex_m_init_errno(struct weft_fiber *fiber)
{
    if (WEFT_LIBC_STATE) {
        weft_block_of(fiber)->port.saved_errno = 0;
    }
}

#if WEFT_SWITCH_BY_CALL

WEFT_INLINE void weft_port_context_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                        void *arg)
{
    struct frame {
        weft_entry_t entry; /* in r4 and r5, or without Thumb-2 in r8 and r9 */
        void *arg;
        uint32_t others[6];
        void (*pc)(void);
    } *frame = (struct frame *)(void *)top - 1;
    frame->entry = entry;
    frame->arg = arg;
    frame->pc = weft_cortex_m_start;
    weft_block_of(fiber)->port.sp = frame;
    weft_cortex_m_init_errno(fiber);
}

WEFT_INLINE int weft_port_switch(struct weft_fiber *from, struct weft_fiber *to,
                                 struct weft_vcpu *vcpu)
{
    return weft_cortex_m_switch(from, to, vcpu);
}

WEFT_INLINE void weft_port_leave_idle(struct weft_fiber *idle, struct weft_fiber *to,
                                      struct weft_vcpu *vcpu)
{
    weft_cortex_m_leave_idle(idle, to, vcpu);
}

#else

WEFT_INLINE void weft_port_context_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                        void *arg)
{
    struct weft_exception_frame *frame = (struct weft_exception_frame *)(void *)top - 1;
    frame->r0 = arg;
    frame->lr = (uintptr_t)weft_cortex_m_start + 2U;
    frame->pc = (uintptr_t)entry & ~1U;
    frame->xpsr = WEFT_XPSR_THUMB;
    weft_block_of(fiber)->port.sp = frame;
    weft_block_of(fiber)->port.exc_return = 0xFFFFFFFDU; /* thread mode, PSP, no floats */
    weft_cortex_m_init_errno(fiber);
}

void weft_cortex_m_await_switch(void);

/* Returns once PendSV has been taken. Looking at it also does the work of a DSB, and the ISB makes
 * one look enough. */
WEFT_INLINE void weft_port_dispatch(void)
{
    uint32_t bits = WEFT_ICSR_PENDSVSET;
    __asm__ volatile("str %0, %1\n\tisb\n\tldr %0, %1" : "+&l"(bits), "+m"(WEFT_ICSR) : : "memory");
    weft_cortex_m_others_ran();
    if (WEFT_UNLIKELY((bits & WEFT_ICSR_PENDSVSET) != 0)) {
        weft_cortex_m_await_switch();
    }
}

#define WEFT_PORT_IS_LOCKED() (weft_cortex_m_lock_mask() != 0)

WEFT_INLINE void weft_port_request_switch(void)
{
    WEFT_ICSR = WEFT_ICSR_PENDSVSET;
    __asm__ volatile("dsb" ::: "memory");
}

WEFT_INLINE weft_key_t weft_port_mask(void)
{
#ifdef WEFT_BASEPRI
    __asm__ volatile("msr basepri, %0" : : "r"(WEFT_BASEPRI) : "memory");
#else
    __asm__ volatile("cpsid i" ::: "memory");
#endif
    return 0;
}

#endif

WEFT_INLINE void weft_port_context_exit(struct weft_fiber *fiber)
{
    (void)fiber;
}

/* An id comes round again after 2^31 spawns. Ids are even at first and turn odd for good before
 * they wrap, so none is 0, and an even one has only lower ones before it. No even one is above
 * 2^31, where weft_outsider_id lies. */
WEFT_INLINE uintptr_t weft_port_new_id(struct weft_vcpu *vcpu)
{
    (void)vcpu;
    weft_cortex_m_last_id = (weft_cortex_m_last_id + 2U) | weft_cortex_m_last_id >> 31U;
    return weft_cortex_m_last_id;
}

WEFT_INLINE int weft_port_vcpu_reserve(void)
{
    return 0;
}

WEFT_INLINE weft_stack_pool_t *weft_port_default_pool(void)
{
    return weft_cortex_m_default_pool;
}

WEFT_INLINE int weft_port_stack_guard(struct weft_fiber *fiber, char *memory)
{
#if WEFT_CHECKS
    memory = (char *)WEFT_ROUND_UP((uintptr_t)memory, WEFT_PORT_STACK_ALIGN);
    if (WEFT_STACK_SIZE(0) < WEFT_STACK_FITS_ANYWHERE &&
        memory + WEFT_PORT_GUARD_BYTES + WEFT_PORT_STACK_RESERVE > (char *)weft_block_of(fiber)) {
        return -WEFT_EINVAL;
    }
    uint32_t *guard = &weft_block_of(fiber)->port.guard;
#endif
#if WEFT_GUARD == WEFT_GUARD_MPU
    *guard = (uintptr_t)memory + (WEFT_MPU_RBAR_VALID | WEFT_MPU_REGION);
    memory += WEFT_GUARD_SIZE;
#elif WEFT_GUARD == WEFT_GUARD_CANARY
    /* Each word of the canary holds its own address. */
    *guard = (uintptr_t)memory;
    for (char *end = memory + WEFT_GUARD_SIZE; memory != end; memory += sizeof(uint32_t)) {
        *(uint32_t *)(void *)memory = (uintptr_t)memory;
    }
#elif WEFT_GUARD == WEFT_GUARD_PSPLIM
    *guard = (uintptr_t)memory;
#endif
    fiber->stack_base = memory;
    return 0;
}

/* A guard stops only writes. */
WEFT_INLINE bool weft_port_handle_is_readable(weft_fiber_t handle)
{
    (void)handle;
    return true;
}

/* True only if no spawn since the last reset can have made this control block. */
WEFT_INLINE bool weft_cortex_m_predates_reset(const struct weft_fiber *fiber)
{
#if WEFT_REGISTRY
    bool has_ended = (fiber->status & WEFT_STATUS_DONE) != 0;
    struct weft_block *const *link = has_ended ? &weft_the_vcpu.ended : &weft_the_vcpu.blocks;
    for (; *link != NULL; link = &(*link)->next) {
        if (&(*link)->fiber == fiber || (*link)->link != link) { /* found, or the list is broken */
            return false;
        }
    }
    return true;
#else
    return weft_cortex_m_last_id % 2U == 0 && fiber->id > weft_cortex_m_last_id;
#endif
}

/* RAM outlasts a reset, and start-up code clears neither the heap nor the main stack. */
WEFT_INLINE bool weft_port_stack_in_use(const struct weft_fiber *fiber)
{
    return weft_fiber_looks_alive(fiber) && !weft_cortex_m_predates_reset(fiber);
}

WEFT_INLINE void weft_port_stack_shelve(struct weft_fiber *fiber)
{
    (void)fiber;
}

WEFT_INLINE int weft_port_stack_unshelve(struct weft_fiber *fiber)
{
    (void)fiber;
    return 0;
}

/* Only the running fiber is guarded, so there is nothing to undo. */
WEFT_INLINE void weft_port_stack_unguard(struct weft_fiber *fiber)
{
    (void)fiber;
}

#if WEFT_CMSIS

/* How far the kernel's time is ahead of the firmware's clock. */
extern uint64_t weft_cortex_m_skipped_us;

WEFT_INLINE void weft_port_skip_time(uint64_t us)
{
    weft_key_t key = weft_port_lock(NULL);
    weft_cortex_m_skipped_us += us;
    weft_port_unlock(key);
}

/* Weak: only a program with the SysTick clock links it. */
uint64_t weft_cortex_m_last_tick(uint32_t period_us) __attribute__((weak));

WEFT_INLINE uint64_t weft_port_last_tick(uint32_t period_us)
{
    uint64_t tick = weft_cortex_m_last_tick != NULL ? weft_cortex_m_last_tick(period_us) : 0;
    return tick != 0 ? tick + weft_cortex_m_skipped_us : 0;
}

WEFT_INLINE void weft_port_context_discard(struct weft_fiber *fiber, bool ends)
{
    (void)fiber;
    (void)ends;
}

#endif

WEFT_INLINE uint64_t weft_port_now(void)
{
#if WEFT_CMSIS
    weft_key_t key = weft_port_lock(NULL);
    uint64_t skipped = weft_cortex_m_skipped_us;
    weft_port_unlock(key);
    return weft_clock_now() + skipped;
#else
    return weft_clock_now();
#endif
}

WEFT_INLINE void weft_port_alarm(uint64_t deadline)
{
#if WEFT_CMSIS
    if (deadline != UINT64_MAX) {
        deadline = deadline > weft_cortex_m_skipped_us ? deadline - weft_cortex_m_skipped_us : 1;
    }
#endif
    weft_clock_alarm(deadline);
}

WEFT_INLINE uint32_t weft_port_timeout_order(uint32_t arrival)
{
    return arrival;
}

#endif

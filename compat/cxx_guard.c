/* The guards of C++ function-local statics, in place of the C++ library's, which would block the
 * whole vCPU while a constructor waits. Each port's switch.S names this file, so that the linker
 * takes it wherever the C++ library stands on the command line.
 *
 * A guard is 0, BUILT, or while the constructor runs, the mark of whoever runs it. That one is not
 * preempted. Otherwise a static could cost a cooperative fiber its turn, keep an urgent one behind
 * a background one, and be found half built by a timer callback, which cannot wait. */
#include "../kernel/core/wait.h"

#include <weft/cond.h>
#include <weft/panic.h>

/* The bit that compilers test before they call: the Itanium and Arm C++ ABIs agree on it. */
#define BUILT 1U
/* In place of a fiber's address, which is aligned. */
#define NO_FIBER 2U

/* Whoever waits for any static. Only its queue is used. */
static weft_cond_t static_built;

#ifdef __linux__

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* musl has no header for these. */
#define WAIT_AT_FUTEX 0
#define WAKE_AT_FUTEX 1

/* Another copy of Weft, or libstdc++, may serve other code that shares a static. Neither wakes our
 * waiters, who therefore look again at times. The second byte and the futex are as libstdc++'s. */
#define MARK(owner) ((owner) << 16U | 0x100U)
#define LOOK_AGAIN_US 50000U
#define AS_FIBER_UNTIL (WEFT_PORT_HAS_THREADS ? weft_after(LOOK_AGAIN_US) : WEFT_FOREVER)

/* Sequentially consistent: a waiter sees the guard change, or its changer sees the waiter. */
static unsigned waiting_fibers;
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_SEQ_CST)
#define COUNT_WAITERS(change) __atomic_add_fetch(&waiting_fibers, change, __ATOMIC_SEQ_CST)

/* Returns what the guard was. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static uintptr_t claim(uintptr_t *guard, uintptr_t mark)
{
    uintptr_t seen = 0;
    __atomic_compare_exchange_n(guard, &seen, mark, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
    return seen;
}

/* The simulator's kernel belongs to one of the program's threads. */
static bool may_call_kernel(void)
{
#if WEFT_PORT_HAS_THREADS
    return true;
#else
    return weft_sim_is_cpu_thread();
#endif
}

static uintptr_t mark_of_thread(void)
{
    return MARK((uintptr_t)pthread_self() | NO_FIBER);
}

/* Whether the constructor can go on only if the caller's thread does. */
static bool is_built_here(uintptr_t mark)
{
    if (mark == mark_of_thread()) {
        return true;
    }
#if WEFT_PORT_MANY_VCPUS
    struct weft_vcpu *vcpu = weft_vcpu_here();
    if (vcpu == NULL) {
        return false;
    }
    weft_key_t key = weft_vcpu_lock(vcpu);
    const struct weft_block *block = vcpu->blocks;
    while (block != NULL && MARK((uintptr_t)&block->fiber) != mark) {
        block = block->next;
    }
    weft_port_unlock(key);
    return block != NULL;
#else
    return may_call_kernel() && mark >> 16U != 0 && (mark >> 16U & NO_FIBER) == 0;
#endif
}

static void wait_as_thread(uintptr_t *guard, uintptr_t seen)
{
    const struct timespec most = {.tv_nsec = LOOK_AGAIN_US * 1000L};
    (void)WEFT_SYS(syscall(SYS_futex, guard, WAIT_AT_FUTEX, (uint32_t)seen, &most));
}

static void wake_threads(uintptr_t *guard)
{
    (void)WEFT_SYS(syscall(SYS_futex, guard, WAKE_AT_FUTEX, INT32_MAX));
}

#if WEFT_PORT_HAS_THREADS
static void forget_waiters(void)
{
    weft_cond_t empty = WEFT_COND_INIT;
    static_built = empty;
    waiting_fibers = 0;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_waiters);
}
#endif

#else

/* One core, and no threads. */
#define MARK(owner) (owner)
#define AS_FIBER_UNTIL WEFT_FOREVER
#define LOAD(word) (word)
#define STORE(word, value) (__atomic_signal_fence(__ATOMIC_SEQ_CST), (word) = (value))
#define COUNT_WAITERS(change) 1U
#define may_call_kernel() true
#define mark_of_thread() NO_FIBER
#define is_built_here(mark) true
#define wait_as_thread(guard, seen) ((void)0)
#define wake_threads(guard) ((void)0)

static uintptr_t claim(uintptr_t *guard, uintptr_t mark)
{
    weft_key_t key = weft_port_lock(NULL);
    uintptr_t seen = *guard;
    *guard = seen == 0 ? mark : seen;
    weft_port_unlock(key);
    return seen;
}

#endif

static void set_preemption(bool on)
{
    if (WEFT_PORT_PREEMPTS && may_call_kernel()) {
        if (on) {
            weft_preempt_enable();
        } else {
            weft_preempt_disable();
        }
    }
}

static void wait_as_fiber(const uintptr_t *guard, uintptr_t seen)
{
    struct weft_waitq *queue = &static_built.queue_;
    weft_deadline_t deadline = AS_FIBER_UNTIL;
    (void)COUNT_WAITERS(1U);
    weft_key_t key = weft_port_lock(&queue->lock);
    if (LOAD(*guard) == seen) {
        queue->kind = WEFT_WAIT_COND;
        weft_wait_make_uninterruptible();
        weft_wait_until(queue, key, deadline, NULL);
    } else {
        weft_port_unlock(key);
    }
    (void)COUNT_WAITERS(-1U);
}

static void end_construction(uintptr_t *guard, uintptr_t outcome)
{
    struct weft_waitq *queue = &static_built.queue_;
    STORE(*guard, outcome);
    if (COUNT_WAITERS(0U) != 0 && may_call_kernel()) {
        weft_waitq_wake_all(queue, weft_port_lock(&queue->lock), WEFT_LOOK_AGAIN);
    }
    wake_threads(guard);
    set_preemption(true);
}

/* Returns 1 if the caller is to run the constructor, and then call one of the other two. */
int weft_cxx_guard_acquire(uintptr_t *guard);
void weft_cxx_guard_release(uintptr_t *guard);
void weft_cxx_guard_abort(uintptr_t *guard);

int weft_cxx_guard_acquire(uintptr_t *guard)
{
    struct weft_fiber *self = may_call_kernel() ? weft_fiber_here() : NULL;
    uintptr_t mark = self != NULL ? MARK((uintptr_t)self) : mark_of_thread();
    set_preemption(false);
    for (;;) {
        uintptr_t seen = claim(guard, mark);
        if (seen == 0) {
            return 1;
        }
        if ((seen & BUILT) != 0) {
            set_preemption(true);
            return 0;
        }
        if (self != NULL && seen == mark) {
            weft_panic("a local static's constructor needs that static");
        }
        if (self != NULL && weft_can_switch() && (WEFT_PORT_HAS_THREADS || is_built_here(seen))) {
            wait_as_fiber(guard, seen);
        } else if (is_built_here(seen)) {
            weft_panic("a local static is being built, and the caller cannot wait");
        } else {
            wait_as_thread(guard, seen);
        }
    }
}

void weft_cxx_guard_release(uintptr_t *guard)
{
    end_construction(guard, BUILT);
}

void weft_cxx_guard_abort(uintptr_t *guard)
{
    end_construction(guard, 0);
}

/* Weak, since a sanitizer's runtime or the program may have these names too. Protected, so that a
 * plug-in keeps to its own. */
#define EXPORT_AS(prefix, name)                                                                    \
    extern __typeof__(weft_cxx_guard_##name) prefix##name                                          \
        __attribute__((used, weak, visibility("protected"), alias("weft_cxx_guard_" #name)))

EXPORT_AS(__cxa_guard_, acquire);
EXPORT_AS(__cxa_guard_, release);
EXPORT_AS(__cxa_guard_, abort);

#ifdef __linux__
/* mk/flags/host.mk sends the program's calls here, past a runtime that the linker has met first. */
EXPORT_AS(__wrap___cxa_guard_, acquire);
EXPORT_AS(__wrap___cxa_guard_, release);
EXPORT_AS(__wrap___cxa_guard_, abort);
#endif

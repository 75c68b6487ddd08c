#include "system.h"

#include "../../kernel/core/vcpu.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From <linux/futex.h>, which a musl toolchain may lack. */
#define FUTEX_WAKE_PRIVATE 129
#define FUTEX_WAIT_BITSET_PRIVATE 137
#define FUTEX_BITSET_MATCH_ANY 0xffffffffU

/* Waking a thread takes longer than many answers do. */
#define BELL_POLL_US 20U

enum { SILENT, AWAITED, RUNG };

static _Thread_local pid_t thread_id;
static _Thread_local bool is_own_thread;

void *weft_system_resize(void *memory, size_t size)
{
    int saved = *weft_errno();
    void *resized = realloc(memory, size);
    *weft_errno() = saved;
    return resized;
}

void *weft_system_allocate_lines(size_t size)
{
    int saved = *weft_errno();
    void *memory = aligned_alloc(WEFT_CACHE_LINE, size);
    *weft_errno() = saved;
    return memory != NULL ? memset(memory, 0, size) : NULL;
}

int weft_system_start_thread(pthread_t *thread, void *(*run)(void *), void *arg)
{
    int saved = *weft_errno();
    int error = pthread_create(thread, NULL, run, arg);
    *weft_errno() = saved;
    return -error;
}

int weft_system_start_background(pthread_t *thread, void *(*run)(void *), void *arg)
{
    /* A fault with its signal blocked would bypass the program's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = weft_system_start_thread(thread, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

WEFT_NOINLINE pid_t weft_system_thread_id(void)
{
    if (thread_id == 0) {
        thread_id = (pid_t)syscall(SYS_gettid);
    }
    return thread_id;
}

void weft_system_name_thread(const char *name)
{
    is_own_thread = true;
    WEFT_SYS(prctl(PR_SET_NAME, name, 0, 0, 0));
}

WEFT_NOINLINE bool weft_system_is_own_thread(void)
{
    return is_own_thread;
}

WEFT_NOINLINE uintptr_t weft_port_thread_id(void)
{
    const pid_t *volatile address = &thread_id; /* so that no caller keeps it across a migration */
    return (uintptr_t)address & ~(uintptr_t)(_Alignof(struct weft_fiber) - 1U);
}

void weft_bell_ring(struct weft_bell *bell)
{
    /* A wake at an address that has been reused is one of the spurious ones that futexes have. */
    if (__atomic_exchange_n(&bell->state, RUNG, __ATOMIC_RELEASE) == AWAITED) {
        WEFT_SYS(syscall(SYS_futex, &bell->state, FUTEX_WAKE_PRIVATE, 1));
    }
}

bool weft_bell_wait(struct weft_bell *bell, uint64_t deadline)
{
    const struct timespec when = weft_system_timespec(deadline);
    for (bool late = deadline == 0;;) {
        uint32_t state = __atomic_load_n(&bell->state, __ATOMIC_ACQUIRE);
        if (state == RUNG) {
            __atomic_store_n(&bell->state, SILENT, __ATOMIC_RELAXED);
        }
        if (state == RUNG || late) {
            return state == RUNG;
        }
        if (__atomic_compare_exchange_n(&bell->state, &state, AWAITED, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            late = WEFT_SYS(syscall(SYS_futex, &bell->state, FUTEX_WAIT_BITSET_PRIVATE, AWAITED,
                                    deadline != UINT64_MAX ? &when : NULL, NULL,
                                    FUTEX_BITSET_MATCH_ANY)) == -ETIMEDOUT;
        }
    }
}

bool weft_bell_poll_and_wait(struct weft_bell *bell, uint64_t deadline)
{
    static _Thread_local struct weft_spin_history history;
    if (weft_bell_wait(bell, 0)) {
        return true; /* which says nothing about polling */
    }
    bool has_rung = false;
    if (weft_spin_is_due(&history)) {
        uint64_t end = weft_now() + BELL_POLL_US;
        while (weft_now() < end && !(has_rung = weft_bell_wait(bell, 0))) {
            __builtin_ia32_pause();
        }
        weft_spin_record(&history, has_rung);
    }
    return has_rung || weft_bell_wait(bell, deadline);
}

static void forget_id_in_child(void)
{
    thread_id = 0;
}

__attribute__((constructor(101))) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_id_in_child);
}

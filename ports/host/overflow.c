/* Tells a stack overflow from any other SIGSEGV, which goes on to the program's own handler. */
#include "../../kernel/core/vcpu.h"
#include "unload.h"

#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

#define SIGNAL_STACK_BYTES ((size_t)256 * 1024)
#define RED_ZONE 128U

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction previous;
static unsigned watchers;
/* Another handler was installed over this one, and may pass signals on to it at any later time. */
static bool covered;
static struct sigaction below_cover;
static size_t signal_frame_bytes;

static bool is_overflow(const struct weft_fiber *fiber, const siginfo_t *info,
                        const ucontext_t *context)
{
    uintptr_t base = (uintptr_t)fiber->stack_base;
    uintptr_t sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
    if (sp - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size) {
        return false; /* a handler on the signal stack has faulted */
    }
    if (info->si_code == SI_KERNEL) {
        /* No address comes with a failure to push the frame of another signal. */
        return sp + WEFT_BUILTIN_GUARD - base < WEFT_BUILTIN_GUARD + RED_ZONE + signal_frame_bytes;
    }
    /* Below the stack, and in its guard or in a frame that has jumped it. */
    uintptr_t address = (uintptr_t)info->si_addr;
    return info->si_code > 0 && address < base &&
           (base - address <= WEFT_PAGE || address + RED_ZONE >= sp);
}

/* Does what the kernel would have done with that action. */
static void pass_on(struct sigaction *earlier, int signal, siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = *earlier;
    bool was_sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent) {
        return;
    }
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent || info->si_code == SI_KERNEL) {
            (void)raise(signal); /* a fault comes again by itself */
        }
        return;
    }
    if (((unsigned)action.sa_flags & SA_RESETHAND) != 0) {
        *earlier = (struct sigaction){.sa_handler = SIG_DFL};
    }
    sigorset(&action.sa_mask, &action.sa_mask, &context->uc_sigmask);
    if ((action.sa_flags & SA_NODEFER) == 0) {
        sigaddset(&action.sa_mask, signal);
    }
    pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
    if ((action.sa_flags & SA_SIGINFO) != 0) {
        action.sa_sigaction(signal, info, context);
    } else {
        action.sa_handler(signal);
    }
}

/* A handler that was covered and then installed again is in the chain twice. To know its second
 * visit, each copy of Weft lists itself in uc_link, which Linux clears and never reads. */
struct visit {
    const void *copy;
    const struct visit *earlier;
};

static void pass_down_the_chain(int signal, siginfo_t *info, ucontext_t *context)
{
    struct visit visit = {&previous, (const struct visit *)(void *)context->uc_link};
    bool again = false;
    for (const struct visit *seen = visit.earlier; seen != NULL; seen = seen->earlier) {
        again = again || seen->copy == visit.copy;
    }
    context->uc_link = (ucontext_t *)(void *)&visit;
    pass_on(again ? &below_cover : &previous, signal, info, context);
    context->uc_link = (ucontext_t *)(void *)visit.earlier;
}

WEFT_SIGNAL_HANDLER static void on_segv(int signal, siginfo_t *info, void *context)
{
    const struct weft_vcpu *vcpu = weft_port_vcpu();
    const struct weft_fiber *fiber = vcpu->head.current;
    if (fiber != NULL && fiber != vcpu->head.idle && is_overflow(fiber, info, context)) {
        weft_checkers_use_spare();
        weft_panic_in(fiber, "stack overflow");
    }
    pass_down_the_chain(signal, info, context);
}

static int open_signal_stack(char **memory)
{
    char *guard = mmap(NULL, WEFT_PAGE + SIGNAL_STACK_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED) {
        return -ENOMEM;
    }
    stack_t stack = {.ss_sp = guard + WEFT_PAGE, .ss_size = SIGNAL_STACK_BYTES};
    int error = WEFT_SYS(mprotect(stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE));
    error = error != 0 ? error : WEFT_SYS(sigaltstack(&stack, NULL));
    if (error != 0) {
        munmap(guard, WEFT_PAGE + SIGNAL_STACK_BYTES);
        return error;
    }
    *memory = stack.ss_sp;
    return 0;
}

/* If the program has put another in its place, it may also put this one back, so that stays. */
static void close_signal_stack(char *memory)
{
    stack_t stack;
    if (memory != NULL && sigaltstack(NULL, &stack) == 0 && stack.ss_sp == memory &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0) {
        munmap(memory - WEFT_PAGE, WEFT_PAGE + SIGNAL_STACK_BYTES);
    }
}

int weft_overflow_watch(char **memory)
{
    *memory = NULL;
    stack_t stack;
    sigaltstack(NULL, &stack);
    int error = (stack.ss_flags & SS_DISABLE) != 0 ? open_signal_stack(memory) : 0;
    if (error != 0) {
        return error;
    }
    weft_unload_prepare();
    pthread_mutex_lock(&lock);
    if (watchers++ == 0) {
        weft_checkers_keep_spare(true);
        struct sigaction ours = {.sa_sigaction = on_segv, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        struct sigaction found;
        sigaction(SIGSEGV, NULL, &found);
        if (found.sa_sigaction != on_segv) {
            previous = found;
            sigaction(SIGSEGV, &ours, NULL);
        }
    }
    pthread_mutex_unlock(&lock);
    weft_checkers_enter_thread();
    return 0;
}

void weft_overflow_unwatch(char *memory)
{
    weft_checkers_leave_thread();
    pthread_mutex_lock(&lock);
    struct sigaction found;
    if (--watchers == 0 && sigaction(SIGSEGV, NULL, &found) == 0) {
        if (found.sa_sigaction == on_segv) {
            sigaction(SIGSEGV, &previous, NULL);
        } else if (!covered) {
            below_cover = previous;
            __atomic_store_n(&covered, true, __ATOMIC_RELAXED);
        }
    }
    weft_checkers_keep_spare(watchers != 0);
    pthread_mutex_unlock(&lock);
    close_signal_stack(memory);
}

void weft_overflow_stay_loaded_if_covered(void)
{
    static bool stays;
    if (__atomic_load_n(&covered, __ATOMIC_RELAXED) &&
        !__atomic_exchange_n(&stays, true, __ATOMIC_RELAXED)) {
        weft_unload_prevent();
    }
}

static void restart_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    watchers = 0;
}

__attribute__((constructor)) static void prepare_process(void)
{
    /* A kernel too old to say has no frame larger than a page. */
    int saved = errno;
    size_t bytes = getauxval(AT_MINSIGSTKSZ);
    signal_frame_bytes = bytes != 0 ? bytes : WEFT_PAGE;
    errno = saved;
    pthread_atfork(NULL, NULL, restart_in_child);
}

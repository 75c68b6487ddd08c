#include "../../kernel/core/port.h"

#include <locale.h>
#include <netdb.h>

#define DEFAULT_MXCSR 0x1F80U

struct rare_state {
    int host_error;
    locale_t locale; /* 0 for the global one */
    struct weft_x86_64_exceptions exceptions;
};

#if WEFT_LIBC_STATE

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* Weak, so that a C program needs no C++ runtime. */
struct weft_x86_64_exceptions *__cxa_get_globals(void) __attribute__((weak));
/* The other name that glibc and musl both give to uselocale. */
locale_t __uselocale(locale_t locale);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static _Thread_local struct weft_x86_64_thread this_thread;

/* Not inlined: a fiber may move, so no caller may keep the address of a thread-local variable. */
#define PER_THREAD WEFT_NOINLINE WEFT_X86_64_UNCHECKED

/* libc does not say where it keeps the locale, and asking at each switch would cost as much as all
 * the rest. Protected, so that a plug-in's own calls come here too. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((weak, visibility("protected"))) PER_THREAD locale_t uselocale(locale_t locale)
{
    if (locale != (locale_t)0) {
        this_thread.has_locale = locale != LC_GLOBAL_LOCALE;
    }
    return __uselocale(locale);
}

static PER_THREAD void take_off(struct rare_state *state)
{
    *state = (struct rare_state){.host_error = h_errno};
    h_errno = 0;
    if (this_thread.has_locale != 0) {
        state->locale = __uselocale(LC_GLOBAL_LOCALE);
        this_thread.has_locale = 0;
    }
    if (__cxa_get_globals != NULL) {
        struct weft_x86_64_exceptions *exceptions = __cxa_get_globals();
        state->exceptions = *exceptions;
        *exceptions = (struct weft_x86_64_exceptions){0};
    }
}

static PER_THREAD void put_back(const struct rare_state *state)
{
    h_errno = state->host_error;
    if (state->locale != (locale_t)0) {
        __uselocale(state->locale);
        this_thread.has_locale = 1;
    }
    if (__cxa_get_globals != NULL) {
        *__cxa_get_globals() = state->exceptions;
    }
}

/* Link-time optimisation does not see the jump in switch.S. */
__attribute__((used)) WEFT_X86_64_UNCHECKED int
weft_x86_64_switch_with_rare_state(struct weft_fiber *from, struct weft_fiber *to,
                                   struct weft_vcpu *vcpu)
{
    struct rare_state state;
    take_off(&state);
    int result = WEFT_X86_64_SWITCH(from, to, vcpu);
    put_back(&state);
    return result;
}

void weft_x86_64_adopt_thread(struct weft_vcpu *vcpu)
{
    static const struct weft_x86_64_exceptions none;
    struct weft_x86_64_thread *thread = &this_thread;
    thread->error = &errno;
    thread->host_error = &h_errno;
    thread->exceptions = __cxa_get_globals != NULL ? __cxa_get_globals() : &none;
    thread->has_locale = __uselocale((locale_t)0) != LC_GLOBAL_LOCALE;
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1"
                     : "=m"(thread->initial.mxcsr), "=m"(thread->initial.x87_control));
    vcpu->port = thread;
}

#else

#define take_off(state) ((void)(state))
#define put_back(state) ((void)(state))

void weft_x86_64_adopt_thread(struct weft_vcpu *vcpu)
{
    (void)vcpu;
}

#endif

#if WEFT_PORT_HAS_ISRS
void weft_x86_64_call_as_isr(void (*handler)(void))
{
    static const uint32_t default_mxcsr = DEFAULT_MXCSR;
    struct rare_state state;
    uint32_t x87_environment[7];
    uint32_t mxcsr;
    take_off(&state);
    __asm__ volatile("fnstenv %0\n\tfninit\n\tstmxcsr %1\n\tldmxcsr %2"
                     : "=m"(x87_environment), "=m"(mxcsr)
                     : "m"(default_mxcsr)
                     : "memory");
    handler();
    __asm__ volatile("fldenv %0\n\tldmxcsr %1" : : "m"(x87_environment), "m"(mxcsr) : "memory");
    put_back(&state);
}
#endif

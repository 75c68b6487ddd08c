/* What a thread has for itself, kept for each context.
 *
 * Every switch saves errno and the floating-point modes. The rest is rare: h_errno, a locale from
 * uselocale, and C++ exceptions. A context that has any of it takes it off the thread before it
 * leaves and puts it back afterwards, so the switch only tests for it, and a new fiber has none. */
#ifndef WEFT_X86_64_STATE_H
#define WEFT_X86_64_STATE_H

#include "../../kernel/core/records.h"
#include "layout.h"

/* For code that runs while a sanitizer's idea of the stack is out of date. Clang's no_sanitize
 * still has ThreadSanitizer note each call and return. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define WEFT_X86_64_UNCHECKED                                                                      \
    __attribute__((no_sanitize("address"), disable_sanitizer_instrumentation))
#else
#define WEFT_X86_64_UNCHECKED __attribute__((no_sanitize("address", "thread")))
#endif

struct weft_x86_64_state {
    _Alignas(8) uint32_t mxcsr;
    uint16_t x87_control;
    int error;
};

/* __cxa_eh_globals of the Itanium C++ ABI, which libstdc++ and libc++abi both follow. */
struct weft_x86_64_exceptions {
    void *caught;
    unsigned uncaught;
};

struct weft_x86_64_thread {
    int *error;
    const int *host_error;
    const struct weft_x86_64_exceptions *exceptions;
    uint32_t has_locale;
    struct weft_x86_64_state initial; /* of the fibers that it creates */
};

_Static_assert(offsetof(struct weft_x86_64_state, mxcsr) == WEFT_STATE_MXCSR &&
                   offsetof(struct weft_x86_64_state, x87_control) == WEFT_STATE_X87 &&
                   offsetof(struct weft_x86_64_state, error) == WEFT_STATE_ERRNO &&
                   sizeof(struct weft_x86_64_state) == WEFT_STATE_SIZE,
               "layout.h");
_Static_assert(offsetof(struct weft_x86_64_thread, error) == WEFT_THREAD_ERRNO &&
                   offsetof(struct weft_x86_64_thread, host_error) == WEFT_THREAD_H_ERRNO &&
                   offsetof(struct weft_x86_64_thread, exceptions) == WEFT_THREAD_EXCEPTIONS &&
                   offsetof(struct weft_x86_64_thread, has_locale) == WEFT_THREAD_HAS_LOCALE,
               "layout.h");
_Static_assert(offsetof(struct weft_x86_64_exceptions, caught) == WEFT_EXCEPTIONS_CAUGHT &&
                   offsetof(struct weft_x86_64_exceptions, uncaught) == WEFT_EXCEPTIONS_UNCAUGHT,
               "layout.h");

/* The calling thread is about to be this vCPU. */
void weft_x86_64_adopt_thread(struct weft_vcpu *vcpu);

/* switch.S goes here in place of switching. */
__attribute__((visibility("hidden"))) int
weft_x86_64_switch_with_rare_state(struct weft_fiber *from, struct weft_fiber *to,
                                   struct weft_vcpu *vcpu);

/* As a Cortex-M runs a handler: with the default floating-point modes and no flags, and without the
 * interrupted code's exceptions, all of which it puts back. errno is the interrupted code's. */
void weft_x86_64_call_as_isr(void (*handler)(void));

#endif

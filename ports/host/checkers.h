/* What AddressSanitizer and Valgrind's Memcheck are told about stacks. Memcheck runs the normal
 * build, so it is found at start-up. ports/x86_64/sanitized.c tells sanitizers of each switch. */
#ifndef WEFT_CHECKERS_H
#define WEFT_CHECKERS_H

#include "../../kernel/core/records.h"

#ifdef __has_feature
#define WEFT_HAS_FEATURE(name) __has_feature(name)
#else
#define WEFT_HAS_FEATURE(name) 0
#endif

#if defined __SANITIZE_ADDRESS__ || WEFT_HAS_FEATURE(address_sanitizer)
#define WEFT_ASAN 1
#else
#define WEFT_ASAN 0
#endif

#if defined __SANITIZE_THREAD__ || WEFT_HAS_FEATURE(thread_sanitizer)
#define WEFT_TSAN 1
#else
#define WEFT_TSAN 0
#endif

/* The bytes below its block that a free stack's pool may still use. */
#define WEFT_FREE_STACK_EXTENSION 32U

extern bool weft_under_memcheck __attribute__((visibility("hidden")));

WEFT_INLINE bool weft_memory_is_checked(void)
{
    return WEFT_ASAN || WEFT_UNLIKELY(weft_under_memcheck);
}

/* The memory from `base` to `top` is a stack. Returns an id for weft_checkers_remove_stack. */
uintptr_t weft_checkers_add_stack(const char *base, const char *top);

/* The stack is ordinary memory again. */
void weft_checkers_remove_stack(const struct weft_fiber *fiber, uintptr_t id);

/* Between these two the stack is free, and a pointer to a local of its last fiber dangles. */
void weft_checkers_close_stack(const struct weft_fiber *fiber);
void weft_checkers_open_stack(const struct weft_fiber *fiber);

/* Reading the block is intended, though it may never have been written. */
void weft_checkers_excuse_block(const struct weft_fiber *fiber);

/* Reads a word that may be poisoned, undefined or being written, and has no checker report it. */
uintptr_t weft_checkers_glance(const uintptr_t *word);

/* While muted, Memcheck reports nothing that the calling thread does. */
void weft_checkers_mute(bool muted);

/* A stack can overflow inside ThreadSanitizer, which then holds its own locks for that fiber. The
 * panic goes on in a spare one, which is kept while `needed`. */
void weft_checkers_keep_spare(bool needed);
void weft_checkers_use_spare(void);

/* Between these two, the calling thread may leave its own stack. */
void weft_checkers_enter_thread(void);
void weft_checkers_leave_thread(void);

#endif

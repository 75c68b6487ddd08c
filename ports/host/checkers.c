#include "checkers.h"

#include <pthread.h>

#if WEFT_ASAN
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#elif WEFT_TSAN
#include <sanitizer/tsan_interface.h>
void __tsan_func_entry(void *caller);
void AnnotateIgnoreReadsBegin(const char *file, int line);
#endif

/* Valgrind keeps these numbers stable, so its headers are not needed. */
enum request {
    STACK_REGISTER = 0x1501,
    STACK_DEREGISTER = 0x1502,
    CHANGE_ERROR_DISABLEMENT = 0x1801,
    MAKE_NOACCESS = 0x4d430000,
    MAKE_UNDEFINED = 0x4d430001,
    MAKE_DEFINED = 0x4d430002,
    MAKE_DEFINED_IF_ADDRESSABLE = 0x4d43000b,
};

/* Only this much of a free stack is poisoned, because poison commits shadow memory. */
#define POISONED_BYTES ((size_t)16 * 1024)

bool weft_under_memcheck;

/* The rotations add up to none. Valgrind knows the sequence; without it the result is 0. */
static uintptr_t ask_valgrind(enum request request, uintptr_t first, uintptr_t second)
{
    const uintptr_t words[6] = {request, first, second};
    uintptr_t result = 0;
    __asm__ volatile("rolq $3, %%rdi\n\trolq $13, %%rdi\n\trolq $61, %%rdi\n\trolq $51, %%rdi\n\t"
                     "xchgq %%rbx, %%rbx"
                     : "+d"(result)
                     : "a"(words)
                     : "cc", "memory");
    return result;
}

/* Valgrind's other tools ignore the request, so profiles show the usual paths. */
__attribute__((constructor(101))) static void look_for_memcheck(void)
{
    weft_under_memcheck = ask_valgrind(MAKE_DEFINED, (uintptr_t)&weft_under_memcheck, 1) != 0;
}

/* Marks the stack, but for the `spared` bytes below its block. */
static void mark(const struct weft_fiber *fiber, enum request state, size_t spared)
{
    char *top = (char *)weft_block_of(fiber) - spared;
    size_t size = (size_t)(top - fiber->stack_base);
    ask_valgrind(state, (uintptr_t)fiber->stack_base, size);
#if WEFT_ASAN
    size = size < POISONED_BYTES - spared ? size : POISONED_BYTES - spared;
    if (state == MAKE_NOACCESS) {
        __asan_poison_memory_region(top - size, size);
    } else {
        __asan_unpoison_memory_region(top - size, size);
    }
#endif
}

uintptr_t weft_checkers_add_stack(const char *base, const char *top)
{
    return ask_valgrind(STACK_REGISTER, (uintptr_t)base, (uintptr_t)top - 1);
}

void weft_checkers_remove_stack(const struct weft_fiber *fiber, uintptr_t id)
{
    ask_valgrind(STACK_DEREGISTER, id, 0);
    mark(fiber, MAKE_DEFINED, 0);
}

void weft_checkers_close_stack(const struct weft_fiber *fiber)
{
    mark(fiber, MAKE_NOACCESS, WEFT_FREE_STACK_EXTENSION);
}

void weft_checkers_open_stack(const struct weft_fiber *fiber)
{
    mark(fiber, MAKE_UNDEFINED, 0);
}

void weft_checkers_excuse_block(const struct weft_fiber *fiber)
{
    ask_valgrind(MAKE_DEFINED_IF_ADDRESSABLE, (uintptr_t)weft_block_of(fiber),
                 sizeof(struct weft_block));
}

void weft_checkers_mute(bool muted)
{
    ask_valgrind(CHANGE_ERROR_DISABLEMENT, muted ? 1 : UINTPTR_MAX, 0);
}

WEFT_NOINLINE __attribute__((no_sanitize("address", "thread"))) uintptr_t
weft_checkers_glance(const uintptr_t *word)
{
    weft_checkers_mute(true);
    uintptr_t value = *(const volatile uintptr_t *)word;
    weft_checkers_mute(false);
    ask_valgrind(MAKE_DEFINED, (uintptr_t)&value, sizeof value);
    return value;
}

#if WEFT_TSAN

static void *spare;

void weft_checkers_keep_spare(bool needed)
{
    if (needed && spare == NULL) {
        spare = __tsan_create_fiber(0);
    } else if (!needed && spare != NULL) {
        __tsan_destroy_fiber(spare);
        spare = NULL;
    }
}

/* Ordering the two would take those locks, so the spare's accesses go unchecked. Clang records the
 * return from here on the spare's call stack, which needs an entry for it. */
__attribute__((no_sanitize("thread"))) void weft_checkers_use_spare(void)
{
    __tsan_switch_to_fiber(spare, __tsan_switch_to_fiber_no_sync);
    __tsan_func_entry(__builtin_return_address(0));
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
}

#else

void weft_checkers_keep_spare(bool needed)
{
    (void)needed;
}

void weft_checkers_use_spare(void)
{
}

#endif

#if WEFT_ASAN

/* LeakSanitizer scans only the stack that a thread is on, so it is given the callers of weft_run.
 */
static _Thread_local struct {
    char *start;
    size_t size;
} callers;

void weft_checkers_enter_thread(void)
{
    pthread_attr_t attributes;
    void *base = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &base, &size);
        pthread_attr_destroy(&attributes);
    }
    callers.start = __builtin_frame_address(0);
    size_t unused = (uintptr_t)callers.start - (uintptr_t)base;
    callers.size = unused < size ? size - unused : 0;
    __lsan_register_root_region(callers.start, callers.size);
}

void weft_checkers_leave_thread(void)
{
    __lsan_unregister_root_region(callers.start, callers.size);
}

#else

void weft_checkers_enter_thread(void)
{
}

void weft_checkers_leave_thread(void)
{
}

#endif

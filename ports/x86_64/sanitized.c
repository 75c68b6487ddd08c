/* The switch of a build with AddressSanitizer or ThreadSanitizer, which must hear of each one. */
#include "../../kernel/core/fiber.h"

#if WEFT_ASAN || WEFT_TSAN

#if WEFT_ASAN
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#else
#include <sanitizer/tsan_interface.h>
#endif

/* This code runs while the sanitizer's idea of the stack is out of date. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

struct span {
    const void *start;
    size_t size;
};

/* It lies on its context's stack. While that is parked, the word below its frame points here. */
struct context {
    struct weft_fiber *fiber;
    weft_entry_t entry;
    void *arg;
    bool exiting;
    struct span stack;
    struct span locals; /* the part of the fake stack that LeakSanitizer has been given */
    void *state;        /* the fake stack, or ThreadSanitizer's fiber */
};

/* Only functions that do not span a switch use these, since a fiber may change thread. */
static _Thread_local struct context *running;
static _Thread_local struct context *leaving;

UNCHECKED static struct context **parked(const struct weft_fiber *fiber)
{
    return (struct context **)weft_block_of(fiber)->port.sp - 1;
}

#if WEFT_ASAN

static void announce(struct context *context)
{
    struct weft_fiber *fiber = context->fiber;
    /* Up to the end of the local slots, if there are any. */
    char *top = (char *)(weft_block_of(fiber) + 1);
    top += weft_local_destroy_all != NULL ? WEFT_PORT_LOCAL_KEYS * sizeof(void *) : 0;
    context->stack = (struct span){fiber->stack_base, (size_t)(top - fiber->stack_base)};
    __lsan_register_root_region(context->stack.start, context->stack.size);
}

static void forget_locals(const struct context *context)
{
    if (context->locals.size != 0) {
        __lsan_unregister_root_region(context->locals.start, context->locals.size);
    }
}

static void renounce(const struct context *context)
{
    forget_locals(context);
    __lsan_unregister_root_region(context->stack.start, context->stack.size);
    /* Frames that never returned have left their red zones. */
    char *sp = weft_block_of(context->fiber)->port.sp;
    __asan_unpoison_memory_region(sp, (size_t)((const char *)context - sp));
}

/* With detect_stack_use_after_return, locals live on a fake stack, and LeakSanitizer scans only the
 * running context's. The real stack points to each frame there. */
UNCHECKED static void expose_locals(struct context *context)
{
    uintptr_t low = context->locals.size != 0 ? (uintptr_t)context->locals.start : UINTPTR_MAX;
    uintptr_t high = (uintptr_t)context->locals.start + context->locals.size;
    const char *top = (const char *)context->stack.start + context->stack.size;
    for (void **word = weft_block_of(context->fiber)->port.sp; (char *)(word + 1) <= top; word++) {
        void *start;
        void *end;
        if (__asan_addr_is_in_fake_stack(context->state, *word, &start, &end) != NULL) {
            low = (uintptr_t)start < low ? (uintptr_t)start : low;
            high = (uintptr_t)end > high ? (uintptr_t)end : high;
        }
    }
    if (high > low && high - low != context->locals.size) {
        forget_locals(context);
        context->locals = (struct span){(void *)low, high - low};
        __lsan_register_root_region(context->locals.start, context->locals.size);
    }
}

UNCHECKED WEFT_INLINE void start_switch(struct context *from, const struct context *to)
{
    from->state = NULL;
    __sanitizer_start_switch_fiber(from->exiting ? NULL : &from->state, to->stack.start,
                                   to->stack.size);
}

UNCHECKED static void finish_switch(struct context *from, const struct context *to)
{
    __sanitizer_finish_switch_fiber(to->state, &from->stack.start, &from->stack.size);
    if (from->state != NULL) {
        expose_locals(from);
    }
}

static void begin_idle(struct context *context)
{
    (void)context;
}

#define end_idle forget_locals

#else

static void announce(struct context *context)
{
    context->state = __tsan_create_fiber(0);
}

static void renounce(const struct context *context)
{
    __tsan_destroy_fiber(context->state);
}

/* The switch orders the two, as it does on the CPU: fibers of one vCPU never race. */
UNCHECKED WEFT_INLINE void start_switch(struct context *from, const struct context *to)
{
    (void)from;
    __tsan_switch_to_fiber(to->state, 0);
}

static void finish_switch(struct context *from, struct context *to)
{
    (void)from;
    if (to->entry != NULL && to->fiber->name != NULL) {
        __tsan_set_fiber_name(to->state, to->fiber->name);
    }
}

static void begin_idle(struct context *context)
{
    context->state = __tsan_get_current_fiber();
}

static void end_idle(const struct context *context)
{
    (void)context;
}

#endif

UNCHECKED WEFT_NOINLINE static void arrive(struct context *self)
{
    *parked(leaving->fiber) = leaving;
    running = self;
    finish_switch(leaving, self);
    if (leaving->exiting) {
        renounce(leaving);
    }
    weft_x86_64_arrive();
}

UNCHECKED static void *begin(void *context)
{
    struct context *self = context;
    arrive(self);
    weft_entry_t entry = self->entry;
    self->entry = NULL;
    return entry(self->arg);
}

UNCHECKED void weft_sanitized_init(struct weft_fiber *fiber, char *top, weft_entry_t entry,
                                   void *arg)
{
    top -= WEFT_ROUND_UP(sizeof(struct context), WEFT_PORT_FRAME_ALIGN);
    struct context *context = (struct context *)(void *)top;
    *context = (struct context){.fiber = fiber, .entry = entry, .arg = arg};
    announce(context);
    weft_x86_64_lay_frame(fiber, top, begin, context);
    *parked(fiber) = context;
}

UNCHECKED void weft_sanitized_exit(void)
{
    running->exiting = true;
}

void weft_sanitized_destroy(struct weft_fiber *fiber)
{
    renounce(*parked(fiber));
}

UNCHECKED WEFT_NOINLINE int weft_sanitized_switch(struct weft_vcpu *vcpu, struct weft_fiber *to)
{
    struct context *self = running;
    leaving = self;
    start_switch(self, *parked(to));
    int result = WEFT_X86_64_SWITCH(self->fiber, to, vcpu);
    arrive(self);
    return result;
}

UNCHECKED void weft_sanitized_leave_idle(struct weft_vcpu *vcpu, struct weft_fiber *to)
{
    struct context idle = {.fiber = vcpu->head.idle};
    begin_idle(&idle);
    running = &idle;
    weft_sanitized_switch(vcpu, to);
    running = NULL;
    end_idle(&idle);
}

#endif

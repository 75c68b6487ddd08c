/* What the tests of ports/host and ports/x86_64 share. They run on Linux and in the simulator. */
#ifndef HOST_SUPPORT_H
#define HOST_SUPPORT_H

#include "harness.h"

enum stack_kind {
    BUILT_IN,
    BUILT_IN_LARGE,
    STATIC_POOL,
    STATIC_STACK,
    ODD_HEAP_STACK,
    STACK_KINDS
};

/* For a joinable fiber named "subject". */
weft_options_t host_stack(enum stack_kind kind);

/* Runs a fiber to its end. */
intptr_t host_call(weft_entry_t entry, void *arg, weft_options_t options);

/* Keeps the compiler from knowing a value, or what becomes of the memory that it points to. */
#define HIDE(variable) __asm__ volatile("" : "+r"(variable) : : "memory")

#endif

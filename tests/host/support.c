#include "support.h"

#include <stdlib.h>

WEFT_STACK(static_stack, 1024);
WEFT_STACK_POOL(static_pool, 2, 1024);

weft_options_t host_stack(enum stack_kind kind)
{
    static char *heap;
    weft_options_t options = {.name = "subject", .joinable = true};
    if (kind == BUILT_IN_LARGE) {
        options.stack_size = (size_t)1 << 20U;
    } else if (kind == STATIC_POOL) {
        options.pool = &static_pool;
    } else if (kind == STATIC_STACK) {
        options.stack = static_stack;
        options.stack_size = sizeof static_stack;
    } else if (kind == ODD_HEAP_STACK) {
        heap = heap != NULL ? heap : malloc(sizeof static_stack);
        CHECK(heap != NULL);
        options.stack = heap + 13;
        options.stack_size = sizeof static_stack - 20;
    }
    return options;
}

intptr_t host_call(weft_entry_t entry, void *arg, weft_options_t options)
{
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, entry, arg, &options));
    return test_join(fiber);
}

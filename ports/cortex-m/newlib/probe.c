/* The stack probe that stands in for those that newlib was not compiled with. */
#include "../layout.h"

#if WEFT_LIBC_STATE

#include "../../../kernel/core/fiber.h"
#include "hooks.h"

void weft_newlib_probe_stack(size_t bytes)
{
#if WEFT_GUARD == WEFT_GUARD_MPU || WEFT_GUARD == WEFT_GUARD_CANARY
    const char *sp;
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    struct weft_fiber *self = weft_fiber_here();
    if (self != NULL && sp - bytes < self->stack_base) {
        self->stack_base = (char *)self; /* a report from here would run on others' memory */
    }
#endif
    (void)bytes;
}

#endif

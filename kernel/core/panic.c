#include "vcpu.h"

#include <weft/panic.h>

static weft_panic_hook_t panic_hook;
bool weft_is_panicking;

weft_panic_hook_t weft_set_panic_hook(weft_panic_hook_t hook)
{
    weft_panic_hook_t previous = WEFT_PEEK(panic_hook);
    WEFT_PUBLISH(panic_hook, hook);
    return previous;
}

void weft_panic_in(const struct weft_fiber *fiber, const char *cause)
{
    const char *name = NULL;
    if (fiber != NULL && fiber != weft_vcpu_head()->idle) {
        name = fiber->name != NULL ? fiber->name : "unnamed";
    }
    weft_panic_hook_t hook = WEFT_PEEK(panic_hook);
    if (hook != NULL) {
        if (WEFT_LIBC_STATE) {
            WEFT_STORE_RELAXED(weft_is_panicking, true);
        }
        hook(name, cause);
    }
    weft_port_panic(name, cause);
}

void weft_refuse_switch(void)
{
    weft_panic("yield or exit where it cannot switch");
}

void weft_panic(const char *cause)
{
    weft_panic_in(weft_current(), cause);
}

/* Panics: misuse that a call cannot report, and stack overflow. */
#ifndef WEFT_PANIC_H
#define WEFT_PANIC_H

#include <weft/private/base.h>

WEFT_BEGIN_C

/* `fiber` is the fiber's name, or NULL outside a fiber. The hook may run in a fault or signal
 * handler. If it returns, the port reports the panic and stops the program. */
typedef void (*weft_panic_hook_t)(const char *fiber, const char *cause);

/* Anywhere. Returns the hook that it replaces; NULL is none. */
weft_panic_hook_t weft_set_panic_hook(weft_panic_hook_t hook);

/* Anywhere. Panics in the name of the running fiber. */
WEFT_NORETURN void weft_panic(const char *cause);

WEFT_END_C

#endif

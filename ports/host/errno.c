#include "../../kernel/core/vcpu.h"

WEFT_NOINLINE int *weft_errno(void)
{
    int *address = &errno;
    __asm__ volatile("" : "+r"(address)); /* or the compiler finds that the result never changes */
    return address;
}

WEFT_NOINLINE struct weft_sys weft_sys_begin(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    int *error = weft_errno();
    return (struct weft_sys){error, *error, state};
}

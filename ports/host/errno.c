#include "port.h"

WEFT_NOINLINE int *weft_errno(void)
{
    int *address = &errno;
    __asm__ volatile("" : "+r"(address)); /* or the compiler finds that the result never changes */
    return address;
}

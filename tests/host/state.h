/* Sets and checks the parts of a fiber's own state. A part that is not named has its default. */
#ifndef TESTS_HOST_STATE_H
#define TESTS_HOST_STATE_H

#include "harness.h"

#include <locale.h>
#include <netdb.h>

enum { ERRNO = 1, SSE_MODES = 2, X87_MODES = 4, H_ERRNO = 8, LOCALE = 16, ALL_PARTS = 31 };

#define DEFAULT_MXCSR 0x1F80U
#define OTHER_MXCSR 0xDF80U /* rounds up, and flushes to zero */
#define MXCSR_FLAGS 0x3FU
#define DEFAULT_X87 0x037F
#define OTHER_X87 0x067F /* rounds down, to double precision */

/* Not inlined, so that each call finds errno afresh. */
#define STATE_FUNCTION static __attribute__((noinline, unused))

STATE_FUNCTION locale_t locale_for(int parts)
{
    static locale_t other;
    if (other == (locale_t)0) {
        other = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    }
    return (parts & LOCALE) != 0 ? other : LC_GLOBAL_LOCALE;
}

STATE_FUNCTION void set_x87_control(uint16_t control)
{
    __asm__ volatile("fldcw %0" : : "m"(control));
}

STATE_FUNCTION void set_state(int parts)
{
    uselocale(locale_for(parts));
    __builtin_ia32_ldmxcsr((parts & SSE_MODES) != 0 ? OTHER_MXCSR : DEFAULT_MXCSR);
    set_x87_control((parts & X87_MODES) != 0 ? OTHER_X87 : DEFAULT_X87);
    h_errno = (parts & H_ERRNO) != 0 ? parts : 0;
    errno = (parts & ERRNO) != 0 ? parts : 0;
}

STATE_FUNCTION void check_state(int parts)
{
    CHECK_EQ(errno, (parts & ERRNO) != 0 ? parts : 0);
    CHECK_EQ(h_errno, (parts & H_ERRNO) != 0 ? parts : 0);
    CHECK_EQ(__builtin_ia32_stmxcsr() & ~MXCSR_FLAGS,
             (parts & SSE_MODES) != 0 ? OTHER_MXCSR : DEFAULT_MXCSR);
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    CHECK_EQ(control, (parts & X87_MODES) != 0 ? OTHER_X87 : DEFAULT_X87);
    CHECK(uselocale((locale_t)0) == locale_for(parts));
}

#endif

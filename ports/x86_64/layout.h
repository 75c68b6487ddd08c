/* What switch.S knows of the C structures. switch.h and state.h assert it. */
#ifndef WEFT_X86_64_LAYOUT_H
#define WEFT_X86_64_LAYOUT_H

/* Assembly cannot include the header that gives the option its default. */
#if !defined(WEFT_LIBC_STATE) || WEFT_LIBC_STATE
#define WEFT_X86_64_KEEPS_STATE 1
#else
#define WEFT_X86_64_KEEPS_STATE 0
#define weft_x86_64_switch weft_x86_64_switch_without_libc_state /* a mismatch does not link */
#endif

#define WEFT_FIBER_SP (-8)
#define WEFT_FIBER_RESULT 60

#define WEFT_STATE_MXCSR 0
#define WEFT_STATE_X87 4
#define WEFT_STATE_ERRNO 8
#define WEFT_STATE_SIZE 16

#define WEFT_THREAD_ERRNO 0
#define WEFT_THREAD_H_ERRNO 8
#define WEFT_THREAD_EXCEPTIONS 16
#define WEFT_THREAD_HAS_LOCALE 24

#define WEFT_EXCEPTIONS_CAUGHT 0
#define WEFT_EXCEPTIONS_UNCAUGHT 8

/* The exception flags, in MXCSR and in the x87 status word alike. */
#define WEFT_FLOAT_FLAGS 0x3f

#endif

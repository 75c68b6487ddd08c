/* Private: stack sizes on a Linux host. */
#ifndef WEFT_PRIVATE_PORT_STACK_H
#define WEFT_PRIVATE_PORT_STACK_H

#if !defined(__x86_64__) || !defined(__LP64__) || !defined(__linux__)
#error "this port is for x86-64 Linux"
#endif

/* A guard page, the control block, and room for glibc, signal frames and sanitizers, all of which
 * take far more than the same source does on a microcontroller. Untouched pages cost no memory. */
#define WEFT_PORT_STACK_OVERHEAD 65536U
#define WEFT_PORT_STACK_ALIGN 4096U
#define WEFT_PORT_LOCAL_KEYS 32U

#endif

/* Private: finding the calling thread's record. */
#ifndef WEFT_PRIVATE_PORT_THREAD_H
#define WEFT_PRIVATE_PORT_THREAD_H

#include <weft/private/base.h>

WEFT_BEGIN_C

/* How the record of a vCPU's thread begins. */
struct weft_thread {
    uintptr_t inside[3]; /* for each level, the biased lock that it holds, or 0 */
    uintptr_t pass;      /* its own address while it may take those with no fence; see lock.c */
};

/* Before 2.40, glibc does not keep these when it has to allocate a thread's variables. */
#define WEFT_LOW_VECTORS_                                                                          \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",       \
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"
#if defined(__AVX512F__)
#define WEFT_TLS_CLOBBERS_                                                                         \
    "cc", WEFT_LOW_VECTORS_, "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22",        \
        "xmm23", "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0",     \
        "k1", "k2", "k3", "k4", "k5", "k6", "k7"
#elif defined(__SSE__)
#define WEFT_TLS_CLOBBERS_ "cc", WEFT_LOW_VECTORS_
#else
#define WEFT_TLS_CLOBBERS_ "cc"
#endif

/* Never NULL: plain threads share a record that has no vCPU. The read is volatile assembly because
 * a compiler keeps the address of a thread-local variable across calls, and a fiber can move. */
WEFT_INLINE struct weft_thread *weft_this_thread(void)
{
    struct weft_thread *thread;
#if !defined(__PIC__) || defined(__PIE__)
    __asm__ volatile("movq weft_thread_tls@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0"
                     : "=r"(thread));
#else
    /* That form would need all of a plug-in's TLS to fit in the loader's small static block, so
     * this takes a TLS descriptor. In a program the linker puts the offset in its place. In a
     * shared object its second word is the offset if there was room in that block, and otherwise
     * its first is a function that finds it. An offset is negative, and an address is not. */
    __asm__ volatile __inline__("leaq weft_thread_tls@tlsdesc(%%rip), %%rax\n\t"
                                "testq %%rax, %%rax\n\t"
                                "jns 2f\n"
                                "1:\tmovq %%fs:(%%rax), %%rax\n\t"
                                ".subsection 1\n"
                                "2:\tcmpq $0, 8(%%rax)\n\t"
                                "jns 3f\n\t"
                                "movq 8(%%rax), %%rax\n\t"
                                "jmp 1b\n"
                                "3:\tleaq -128(%%rsp), %%rsp\n\t" /* past the red zone */
                                "pushq %%rbp\n\t"
                                "movq %%rsp, %%rbp\n\t"
                                "andq $-16, %%rsp\n\t"
                                "call *(%%rax)\n\t"
                                "leave\n\t"
                                "leaq 128(%%rsp), %%rsp\n\t"
                                "jmp 1b\n\t"
                                ".subsection 0"
                                : "=a"(thread)
                                :
                                : WEFT_TLS_CLOBBERS_);
#endif
    return thread;
}

WEFT_END_C

#endif

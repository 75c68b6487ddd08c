/* A boot loader's jump to another image. */
#include "firmware.h"

/* The image expects the core as a reset leaves it. */
static void quieten(void)
{
    WEFT_SYST_CSR = 0;
    for (uint32_t word = 0; word < WEFT_NVIC_WORDS; word++) {
        WEFT_NVIC_ICER(word) = UINT32_MAX;
        WEFT_NVIC_ICPR(word) = UINT32_MAX;
    }
    WEFT_ICSR = WEFT_ICSR_PENDSTCLR | WEFT_ICSR_PENDSVCLR;
#if WEFT_GUARD == WEFT_GUARD_MPU
    weft_cortex_m_free_guards();
#endif
#if __ARM_ARCH >= 8
    __asm__ volatile("msr psplim, %0\n\tmsr msplim, %0" : : "r"(0) : "memory");
#endif
#if WEFT_MAINLINE
    __asm__ volatile("msr basepri, %0\n\tcpsie f" : : "r"(0) : "memory");
#endif
}

void weft_start_image(const void *vectors)
{
    if (weft_cortex_m_ipsr() != 0) {
        weft_panic("weft_start_image in an ISR"); /* the image would never leave the handler */
    }
    __asm__ volatile("cpsid i" ::: "memory");
    quieten();
    WEFT_VTOR = (uintptr_t)vectors;
    weft_cortex_m_synchronise();
    uint32_t stack;
    uint32_t entry;
    __asm__ volatile("ldr %0, [%2]\n\tldr %1, [%2, #4]\n\t"
                     "msr msp, %0\n\tmsr control, %3\n\tisb\n\tcpsie i\n\tbx %1"
                     : "=&l"(stack), "=&l"(entry)
                     : "l"(vectors), "r"(0)
                     : "memory");
    __builtin_unreachable();
}

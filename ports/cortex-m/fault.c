/* The fault report. It reads the fault status, and never memory that may have caused the fault. */
#include "port.h"

#define EXC_RETURN_PREFIX 0xFF000000U
#define EXC_RETURN_TO_THREAD 8U
#define EXC_RETURN_ON_PSP 4U
#define EXC_RETURN_NO_CALLEE_REGISTERS 0x20U
#define CALLEE_CONTEXT_BYTES 40U
#define XPSR_EXCEPTION 0x1FFU
#define HARD_FAULT 3U
#define SECURE_FAULT 7U

/* The frame could not be written or read: MUNSTKERR, MSTKERR, UNSTKERR, STKERR and STKOF. */
#define CFSR_NO_FRAME (0x1818U | WEFT_CFSR_STKOF)

static const struct {
    uint32_t status;
    const char *text;
} causes[] = {
#if WEFT_MAINLINE
    {WEFT_CFSR_STKOF, "main stack overflow"},
    {1U << 0U, "jump to non-executable memory"},
    {0xFFU, "memory protection fault"},
    {1U << 10U, "imprecise bus fault"},
    {0xFF00U, "bus fault"},
    {1U << 16U, "undefined instruction"},
    {1U << 17U, "jump to an even address"},
    {1U << 18U, "bad exception return"},
    {1U << 19U, "FPU is off"},
    {1U << 24U, "unaligned access"},
    {1U << 25U, "division by zero"},
#endif
    {0, "hard fault"},
};

static char *append(char *end, const char *text)
{
    while ((*end = *text++) != '\0') {
        end++;
    }
    return end;
}

static char *append_hex(char *end, const char *label, uint32_t number)
{
    end = append(append(end, label), " 0x");
    for (unsigned shift = 32; shift != 0;) {
        shift -= 4;
        *end++ = "0123456789abcdef"[number >> shift & 0xFU];
    }
    *end = '\0';
    return end;
}

static char *append_cause(char *end, uint32_t status)
{
    uint32_t exception = weft_cortex_m_ipsr();
    if (exception < HARD_FAULT || exception > SECURE_FAULT) {
        return append_hex(end, "unexpected exception", exception);
    }
    size_t i = 0;
    while (causes[i].status != 0 && (causes[i].status & status) == 0) {
        i++;
    }
    end = append(end, causes[i].text);
    if ((status & (WEFT_CFSR_MMARVALID | WEFT_CFSR_BFARVALID)) != 0) {
        end = append_hex(end, " at", (status & WEFT_CFSR_MMARVALID) != 0 ? WEFT_MMFAR : WEFT_BFAR);
    }
    return end;
}

static bool has_overflowed(const struct weft_fiber *fiber, const char *psp, uint32_t status)
{
    if (fiber == NULL) {
        return false;
    }
#if WEFT_GUARD == WEFT_GUARD_MPU
    uint32_t below = (uintptr_t)fiber->stack_base - 1U - WEFT_MMFAR;
    if ((status & WEFT_CFSR_MMARVALID) != 0 && below < WEFT_GUARD_SIZE) {
        return true;
    }
#endif
    /* PSPLIM leaves the stack pointer at the limit. */
    return psp < fiber->stack_base || (psp == fiber->stack_base && (status & WEFT_CFSR_STKOF) != 0);
}

void weft_fault_at(uint32_t exc_return, const void *msp)
{
    uint32_t status = WEFT_MAINLINE ? WEFT_CFSR : 0;
#if WEFT_FPU
    /* Or the hook's first float would save the FPU to the stack that may have overflowed. */
    WEFT_FPCCR &= ~WEFT_FPCCR_LSPACT;
    weft_cortex_m_synchronise();
#endif
    const char *psp;
    __asm__ volatile("mrs %0, psp" : "=r"(psp));
    const struct weft_fiber *fiber = weft_the_vcpu.head.current;
    bool overflow = has_overflowed(fiber, psp, status);

    char text[112];
    char *end = overflow ? append(text, "stack overflow") : append_cause(text, status);
    if (exc_return >= EXC_RETURN_PREFIX) {
        bool in_isr = (exc_return & EXC_RETURN_TO_THREAD) == 0;
        const char *stack = (exc_return & EXC_RETURN_ON_PSP) != 0 && !in_isr ? psp : msp;
        if ((exc_return & EXC_RETURN_NO_CALLEE_REGISTERS) == 0) {
            stack += CALLEE_CONTEXT_BYTES;
        }
        const struct weft_exception_frame *frame = (const void *)stack;
        if ((status & CFSR_NO_FRAME) == 0) {
            end = append_hex(append_hex(end, ", pc", frame->pc), ", lr", frame->lr);
            if (in_isr) {
                append_hex(end, ", in exception", frame->xpsr & XPSR_EXCEPTION);
            }
        }
        fiber = in_isr && !overflow ? NULL : fiber;
    }
    weft_panic_in(fiber, text);
}

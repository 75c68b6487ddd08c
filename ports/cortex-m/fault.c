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

/* The frame could not be written or read: MUNSTKERR, MSTKERR, UNSTKERR and STKERR. */
#define CFSR_NO_FRAME 0x1818U

static const struct {
    uint32_t status;
    const char *text;
} causes[] = {
#if WEFT_MAINLINE
    {WEFT_CFSR_STKOF, "overflow of the main stack"},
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

/* What the exception stacked at `stack`, or NULL if it could not. */
static const struct weft_exception_frame *find_frame(const char *stack, bool on_psp,
                                                     uint32_t exc_return, uint32_t status)
{
    uintptr_t limit = 0;
#if WEFT_MAINLINE && __ARM_ARCH >= 8
    /* A frame that would cross a limit is dropped, and leaves the stack pointer there. */
    if (on_psp) {
        __asm__ volatile("mrs %0, psplim" : "=r"(limit));
    } else {
        __asm__ volatile("mrs %0, msplim" : "=r"(limit));
    }
#endif
    (void)on_psp;
    if (exc_return < EXC_RETURN_PREFIX || (status & CFSR_NO_FRAME) != 0 ||
        (uintptr_t)stack <= limit) {
        return NULL;
    }
    bool has_callee_context = (exc_return & EXC_RETURN_NO_CALLEE_REGISTERS) == 0;
    return (const void *)(stack + (has_callee_context ? CALLEE_CONTEXT_BYTES : 0));
}

static bool has_overflowed(const struct weft_fiber *fiber, const char *psp, bool on_psp,
                           uint32_t status)
{
    uint32_t depth =
        (uintptr_t)fiber->stack_base - 1U - (WEFT_GUARD == WEFT_GUARD_MPU ? WEFT_MMFAR : 0);
    bool in_region = WEFT_GUARD == WEFT_GUARD_MPU && (status & WEFT_CFSR_MMARVALID) != 0 &&
                     depth < WEFT_GUARD_SIZE;
    return in_region || psp < fiber->stack_base || (on_psp && (status & WEFT_CFSR_STKOF) != 0);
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
    /* Without EXC_RETURN, the running fiber is the best guess. */
    bool known = exc_return >= EXC_RETURN_PREFIX;
    bool in_isr = known && (exc_return & EXC_RETURN_TO_THREAD) == 0;
    bool on_psp = !known || (!in_isr && (exc_return & EXC_RETURN_ON_PSP) != 0);
    const struct weft_fiber *fiber = weft_the_vcpu.head.current;
    bool overflow = fiber != NULL && has_overflowed(fiber, psp, on_psp, status);

    char text[112];
    char *end = overflow ? append(text, "stack overflow") : append_cause(text, status);
    const struct weft_exception_frame *frame =
        find_frame(on_psp ? psp : msp, on_psp, exc_return, status);
    if (frame != NULL) {
        end = append_hex(append_hex(end, ", pc", frame->pc), ", lr", frame->lr);
        if (in_isr) {
            append_hex(end, ", in exception", frame->xpsr & XPSR_EXCEPTION);
        }
    }
    weft_panic_in(in_isr && !overflow ? NULL : fiber, text);
}

/* The fault report. It reads the fault status, and never memory that may have caused the fault. */
#include "firmware.h"

#define EXC_RETURN_PREFIX 0xFF000000U
#define EXC_RETURN_TO_THREAD 8U
#define EXC_RETURN_ON_PSP 4U
#define EXC_RETURN_NO_CALLEE_REGISTERS 0x20U
#define CALLEE_CONTEXT_BYTES 40U
#define XPSR_EXCEPTION 0x1FFU
#define HARD_FAULT 3U
#define MEM_MANAGE 4U
#define SECURE_FAULT 7U
#define RESET_VECTOR 1U

/* The frame could not be written or read: MUNSTKERR, MSTKERR, UNSTKERR and STKERR. */
#define CFSR_NO_FRAME 0x1818U

static const struct {
    uint32_t status;
    const char *text;
} causes[] = {
#if WEFT_MAINLINE
    {1U << 0U, "jump to non-executable memory"},
    {WEFT_CFSR_MPU, "memory protection fault"},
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
static const struct weft_exception_frame *find_frame(const char *stack, uintptr_t base,
                                                     uint32_t exc_return, uint32_t status)
{
    /* A frame that would cross a limit register is dropped, and leaves the stack pointer there.
     * Only that pointer tells ARMv6-M of a frame that a guard has refused. */
    if (exc_return < EXC_RETURN_PREFIX || (status & CFSR_NO_FRAME) != 0 ||
        (uintptr_t)stack <= base) {
        return NULL;
    }
    bool has_callee_context = (exc_return & EXC_RETURN_NO_CALLEE_REGISTERS) == 0;
    return (const void *)(stack + (has_callee_context ? CALLEE_CONTEXT_BYTES : 0));
}

/* Whether the guard that ends at `base` has been hit, by what the core and the canary tell. */
WEFT_INLINE bool has_overflowed(uintptr_t base, const void *sp, const uint32_t *canary,
                                uint32_t status)
{
    if (base == 0) {
        return false;
    }
    if (WEFT_GUARD == WEFT_GUARD_CANARY && *canary != (uintptr_t)canary) {
        return true;
    }
    if (WEFT_GUARD == WEFT_GUARD_MPU && (status & WEFT_CFSR_MMARVALID) != 0 &&
        base - 1U - WEFT_MMFAR < WEFT_GUARD_SIZE) {
        return true;
    }
    /* Without a fault status: the largest push is one word longer than the frame that follows it.
     */
    return (uintptr_t)sp < base + (WEFT_MAINLINE ? 0U : 8U);
}

/* The fibers and the main stack that Weft knows of are one core's. */
WEFT_INLINE bool is_own_core(void)
{
#ifdef WEFT_CORE_ID
    return weft_cortex_m_core() == weft_cortex_m_owner;
#else
    return true;
#endif
}

WEFT_INLINE bool is_on_psp(uint32_t exc_return)
{
    /* Without EXC_RETURN, the running fiber is the best guess. */
    uint32_t both = EXC_RETURN_TO_THREAD | EXC_RETURN_ON_PSP;
    return exc_return < EXC_RETURN_PREFIX || (exc_return & both) == both;
}

/* `msp` is NULL if the main stack has overflowed. */
static __attribute__((noinline)) WEFT_NORETURN void report(uint32_t exc_return, const void *msp)
{
    uint32_t status = WEFT_MAINLINE ? WEFT_CFSR : 0;
#if WEFT_FPU
    /* Or the hook's first float would save the FPU to the stack that may have overflowed. */
    WEFT_FPCCR &= ~WEFT_FPCCR_LSPACT;
#endif
#if WEFT_GUARD == WEFT_GUARD_MPU
    weft_cortex_m_free_guards(); /* with HFNMIENA they apply here too, and a fault would lock up */
#endif
    weft_cortex_m_synchronise();
    if (msp == NULL) {
        weft_panic_in(NULL, WEFT_MAIN_OVERFLOW);
    }

    const char *psp;
    __asm__ volatile("mrs %0, psp" : "=r"(psp));
    bool in_isr = exc_return >= EXC_RETURN_PREFIX && (exc_return & EXC_RETURN_TO_THREAD) == 0;
    bool on_psp = is_on_psp(exc_return);
    const struct weft_fiber *fiber =
        is_own_core() && weft_current() != weft_vcpu_head()->idle ? weft_current() : NULL;
    uintptr_t base = fiber != NULL ? (uintptr_t)fiber->stack_base : 0;
    bool overflow = (status & WEFT_CFSR_STKOF) != 0 ||
                    has_overflowed(base, psp, (const uint32_t *)base - 1, status);

    char text[112];
    char *end = overflow ? append(text, "stack overflow") : append_cause(text, status);
    const struct weft_exception_frame *frame =
        find_frame(on_psp ? psp : msp, on_psp ? base : 0, exc_return, status);
    if (frame != NULL) {
        end = append_hex(append_hex(end, ", pc", frame->pc), ", lr", frame->lr);
        if (in_isr) {
            append_hex(end, ", in exception", frame->xpsr & XPSR_EXCEPTION);
        }
    }
    weft_panic_in(in_isr && !overflow ? NULL : fiber, text);
}

#if WEFT_GUARD == WEFT_GUARD_MPU && WEFT_CHECK_VECTOR

/* A boot loader that jumps here from a fiber leaves its guards in what is now this image's RAM, and
 * the start-up code runs into one. This returns from that fault to the reset handler. Nothing in
 * RAM can be trusted yet, but while thread mode uses the main stack, this image guards nothing
 * else. */
static __attribute__((noinline)) void start_again_without_foreign_guard(uint32_t exc_return)
{
    uint32_t status = WEFT_MAINLINE ? WEFT_CFSR : WEFT_CFSR_MPU;
    if ((status & WEFT_CFSR_MPU) == 0 || weft_cortex_m_ipsr() > MEM_MANAGE ||
        !weft_cortex_m_has_guard_besides(weft_cortex_m_main_limit() - WEFT_GUARD_SIZE)) {
        return;
    }
    weft_cortex_m_free_guards();
#if WEFT_MAINLINE
    WEFT_CFSR = status;
    WEFT_HFSR = UINT32_MAX;
#endif
#if WEFT_FPU
    WEFT_FPCCR &= ~WEFT_FPCCR_LSPACT;
#endif
    weft_cortex_m_synchronise();
    struct weft_exception_frame *frame = (struct weft_exception_frame *)WEFT_VECTOR(0) - 1;
    __asm__ volatile("msr msp, %0\n\tstr %1, [%0, #24]\n\tstr %2, [%0, #28]\n\tbx %3"
                     :
                     : "l"(frame), "l"(WEFT_VECTOR(RESET_VECTOR) & ~1U), "l"(WEFT_XPSR_THUMB),
                       "r"(exc_return | WEFT_EXC_RETURN_BASIC)
                     : "memory");
}

#endif

#if __ARM_ARCH >= 8
#define FAULT_AT weft_cortex_m_fault_without_limit
WEFT_NORETURN void FAULT_AT(uint32_t exc_return, const void *msp);

/* The stack pointer may be at MSPLIM, where a push would fault again. */
__attribute__((naked)) void weft_fault_at(__attribute__((unused)) uint32_t exc_return,
                                          __attribute__((unused)) const void *msp)
{
    __asm__(".syntax unified\n\tmovs r2, #0\n\tmsr msplim, r2\n\tb.w %c0" : : "i"(FAULT_AT));
}
#else
#define FAULT_AT weft_fault_at
#endif

#if WEFT_GUARD == WEFT_GUARD_CANARY

/* Whether something has written over the kernel's variables. Zeros look like a kernel that is not
 * running, but for a process stack that reaches down to there. */
WEFT_INLINE bool is_kernel_ruined(uint32_t exc_return)
{
    uintptr_t idle = (uintptr_t)weft_the_vcpu.head.idle;
    if (idle != 0) {
        return idle - weft_cortex_m_main_stack.spare != offsetof(struct weft_block, fiber);
    }
    uintptr_t psp;
    __asm__ volatile("mrs %0, psp" : "=r"(psp));
    return exc_return >= EXC_RETURN_PREFIX && is_on_psp(exc_return) &&
           psp < (uintptr_t)(&weft_the_vcpu + 1);
}

/* Nothing stops an overflow before the kernel's variables, and the panic hook is one of them. The
 * first control block above them that has been spared is that of the fiber that came down. */
static __attribute__((noinline)) WEFT_NORETURN void report_from_ruins(void)
{
    const char *name = NULL;
    uintptr_t end = WEFT_VECTOR(0) - sizeof(struct weft_fiber);
    for (uintptr_t at = (uintptr_t)&weft_the_vcpu; at < end; at += sizeof(uint32_t)) {
        const struct weft_fiber *fiber = (const struct weft_fiber *)at;
        if (weft_fiber_looks_alive(fiber)) {
            name = fiber->name != NULL ? fiber->name : "unnamed";
            break;
        }
    }
    weft_port_panic(name, "stack overflow");
}

#endif

/* It keeps to a small frame until it knows that the main stack has room. */
void FAULT_AT(uint32_t exc_return, const void *msp)
{
    uint32_t status = WEFT_MAINLINE ? WEFT_CFSR : 0;
    struct weft_main_stack *stack = &weft_cortex_m_main_stack;
#if WEFT_GUARD == WEFT_GUARD_MPU && WEFT_CHECK_VECTOR
    if (!is_on_psp(exc_return) && (exc_return & EXC_RETURN_TO_THREAD) != 0) {
        start_again_without_foreign_guard(exc_return);
    }
#endif
    if (!is_own_core()) {
        report(exc_return, msp);
    }
#if WEFT_GUARD == WEFT_GUARD_CANARY
    if (is_kernel_ruined(exc_return)) {
        report_from_ruins();
    }
#endif
    if (((status & WEFT_CFSR_STKOF) != 0 && !is_on_psp(exc_return)) ||
        has_overflowed(stack->limit, msp, (const uint32_t *)stack->limit, status)) {
        if (stack->spare == 0) {
            report(exc_return, NULL);
        }
        register uint32_t r0 __asm__("r0") = exc_return;
        register const void *r1 __asm__("r1") = NULL;
        __asm__ volatile("msr msp, %2\n\tbl %c3"
                         :
                         : "r"(r0), "r"(r1), "r"(stack->spare & ~7U), "i"(report)
                         : "memory");
    }
    report(exc_return, msp);
}

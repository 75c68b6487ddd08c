/* Reset, the vector table, and interrupts. */
#include "system_registers.h"

#include <stdlib.h>
#include <string.h>
#include <weft/cortex_m.h>
#include <weft/trace.h>

#define IRQ_COUNT 32U

extern char board_data_image[], board_data_start[], board_data_end[];
extern char board_bss_start[], board_bss_end[], board_stack_top[];

int main(int argc, char **argv);
void __libc_init_array(void);
void Reset_Handler(void);

static board_handler_t irq_handlers[IRQ_COUNT];

static void unexpected(void)
{
    weft_fault();
}

static void dispatch(void)
{
    uint32_t exception;
    __asm__("mrs %0, ipsr" : "=r"(exception));
    board_handler_t handler = irq_handlers[exception - 16U];
    weft_trace_interrupt_begin((uint16_t)(exception - 16U));
    (handler != NULL ? handler : unexpected)();
    weft_trace_interrupt_end((uint16_t)(exception - 16U));
}

static void synchronise(void)
{
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    weft_cortex_m_others_ran();
}

static void on_nmi(void)
{
    board_nmi();
}

void NMI_Handler(void) __attribute__((weak, alias("on_nmi")));
void HardFault_Handler(void) __attribute__((weak));
void SVC_Handler(void) __attribute__((weak, alias("unexpected")));
void PendSV_Handler(void) __attribute__((weak, alias("unexpected")));
void SysTick_Handler(void) __attribute__((weak, alias("unexpected")));
void Software_IRQHandler(void) __attribute__((weak, alias("dispatch")));

WEFT_FAULT_HANDLER(HardFault_Handler)

#define TIMES_5(entry) entry, entry, entry, entry, entry

__attribute__((used, section(".vectors"))) static const struct {
    void *stack_top;
    board_handler_t system[15];
    board_handler_t irq[IRQ_COUNT];
} vectors = {
    board_stack_top,
    {Reset_Handler, NMI_Handler, HardFault_Handler, unexpected, unexpected, unexpected, unexpected,
     NULL, NULL, NULL, SVC_Handler, unexpected, NULL, PendSV_Handler, SysTick_Handler},
    {TIMES_5(dispatch), TIMES_5(dispatch), TIMES_5(dispatch), TIMES_5(dispatch), TIMES_5(dispatch),
     TIMES_5(dispatch), dispatch, Software_IRQHandler},
};

/* Not inlined, since its prologue may already use the FPU. */
__attribute__((noinline)) static _Noreturn void start(void)
{
    memcpy(board_data_start, board_data_image, (size_t)(board_data_end - board_data_start));
    memset(board_bss_start, 0, (size_t)(board_bss_end - board_bss_start));
#ifdef WEFT_BASEPRI
    for (unsigned irq = 0; irq < IRQ_COUNT; irq++) {
        board_irq_prioritise(irq, WEFT_BASEPRI);
    }
#endif
    board_init();
    board_clock_start();
    __libc_init_array();
    char *no_arguments = NULL;
    exit(main(0, &no_arguments));
}

void Reset_Handler(void)
{
    if (WEFT_FPU) {
        CPACR |= CPACR_FPU;
        synchronise();
    }
    start();
}

void board_irq_attach(unsigned irq, board_handler_t handler)
{
    irq_handlers[irq] = handler;
    synchronise();
    NVIC_ISER = 1U << irq;
}

void board_irq_prioritise(unsigned irq, uint8_t priority)
{
    unsigned shift = irq % 4U * 8U; /* ARMv6-M takes only whole words */
    NVIC_IPR(irq) = (NVIC_IPR(irq) & ~(0xFFU << shift)) | (uint32_t)priority << shift;
    synchronise();
}

void board_irq_pend(unsigned irq)
{
    NVIC_ISPR = 1U << irq;
    synchronise();
}

void board_irq_cancel(unsigned irq)
{
    synchronise();
    NVIC_ICPR = 1U << irq;
    synchronise();
}

void board_interrupt(board_handler_t handler)
{
    board_irq_attach(BOARD_SOFTWARE_IRQ, handler);
    board_irq_pend(BOARD_SOFTWARE_IRQ);
}

void board_reset(void)
{
    synchronise();
    AIRCR = AIRCR_SYSRESETREQ;
    synchronise();
    for (;;) {
    }
}

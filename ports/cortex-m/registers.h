/* The system registers that the port uses. */
#ifndef WEFT_CORTEX_M_REGISTERS_H
#define WEFT_CORTEX_M_REGISTERS_H

#include "layout.h"

#include <weft/private/port.h>

#define WEFT_SCS_WORD(offset) (*(volatile uint32_t *)(WEFT_SCS + (offset)))

#define WEFT_SYST_CSR WEFT_SCS_WORD(0x010U)
#define WEFT_SYST_CSR_RUNS_AND_INTERRUPTS 3U
#define WEFT_SYST_RVR WEFT_SCS_WORD(0x014U)
#define WEFT_SYST_CVR WEFT_SCS_WORD(0x018U)

#define WEFT_NVIC_ICER(word) WEFT_SCS_WORD(0x180U + 4U * (word))
#define WEFT_NVIC_ICPR(word) WEFT_SCS_WORD(0x280U + 4U * (word))
#define WEFT_NVIC_IPR(irq) (((volatile uint8_t *)(WEFT_SCS + 0x400U))[irq])
#define WEFT_NVIC_WORDS (__ARM_ARCH > 6 ? (WEFT_SCS_WORD(0x004U) & 0xFU) + 1U : 1U)

#define WEFT_ICSR WEFT_SCS_WORD(WEFT_SCS_ICSR)
#define WEFT_ICSR_PENDSTSET (1U << 26U)
#define WEFT_ICSR_PENDSTCLR (1U << 25U)
#define WEFT_ICSR_PENDSVCLR (1U << 27U)
#define WEFT_VTOR WEFT_SCS_WORD(0xD08U) /* reads as 0 where the table cannot move */
#define WEFT_CCR WEFT_SCS_WORD(0xD14U)
#define WEFT_CCR_STKOFHFNMIGN (1U << 10U)
#define WEFT_SHPR(exception)                                                                       \
    (((volatile uint8_t *)(WEFT_SCS + 0xD14U))[exception]) /* from 4 on                            \
                                                            */
#define WEFT_SHPR3 WEFT_SCS_WORD(0xD20U)
#define WEFT_SHPR3_PENDSV_LOWEST (0xFFU << 16U)
#define WEFT_SHCSR WEFT_SCS_WORD(0xD24U) /* on ARMv6-M, only for a debugger */
#define WEFT_SHCSR_SYSTICKACT (1U << 11U)

#define WEFT_CFSR WEFT_SCS_WORD(0xD28U)
#define WEFT_CFSR_MPU 0xFFU
#define WEFT_CFSR_MMARVALID (1U << 7U)
#define WEFT_CFSR_BFARVALID (1U << 15U)
#define WEFT_CFSR_STKOF (1U << 20U)
#define WEFT_HFSR WEFT_SCS_WORD(0xD2CU)
#define WEFT_MMFAR WEFT_SCS_WORD(0xD34U)
#define WEFT_BFAR WEFT_SCS_WORD(0xD38U)

#define WEFT_SCS_MPU 0xD90U
#define WEFT_MPU_CTRL_ENABLE (1U << 0U)
#define WEFT_MPU_CTRL_PRIVDEFENA (1U << 2U)
#define WEFT_MPU_RBAR_VALID (1U << 4U)
#define WEFT_MPU_RASR_ENABLE (1U << 0U)
#define WEFT_MPU_RASR_SIZE 0x3EU

/* The MPU never applies to the private peripheral bus, so there a region guards nothing. */
#define WEFT_MPU_NOWHERE 0xE0000000U

#define WEFT_FPCCR WEFT_SCS_WORD(0xF34U)
#define WEFT_FPCCR_LSPACT (1U << 0U)
#define WEFT_FPCCR_ASPEN (1U << 31U)

/* Where regions overlap the highest wins, and every MPU has at least eight. */
#ifndef WEFT_MPU_REGION
#define WEFT_MPU_REGION 7U
#endif
_Static_assert(WEFT_MPU_REGION < 16, "MPU_RBAR can select regions 0 to 15");

#define WEFT_VECTOR(number) (*(const volatile uint32_t *)(WEFT_VTOR + 4U * (number)))

/* What an exception stacks. */
struct weft_exception_frame {
    void *r0;
    uint32_t r1, r2, r3, r12, lr, pc, xpsr;
};

#define WEFT_XPSR_THUMB (1U << 24U)

/* The instructions that follow see the effect of earlier writes to these registers. */
WEFT_INLINE void weft_cortex_m_synchronise(void)
{
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

#endif

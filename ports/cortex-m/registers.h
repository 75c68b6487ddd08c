/* The system registers that the port uses. */
#ifndef WEFT_CORTEX_M_REGISTERS_H
#define WEFT_CORTEX_M_REGISTERS_H

#include "layout.h"

#include <stdint.h>

#define WEFT_SCS_WORD(offset) (*(volatile uint32_t *)(WEFT_SCS + (offset)))

#define WEFT_ICSR_PENDSVSET (1U << 28U)
#define WEFT_CCR WEFT_SCS_WORD(0xD14U)
#define WEFT_CCR_STKALIGN (1U << 9U)
#define WEFT_SHPR3 WEFT_SCS_WORD(0xD20U)
#define WEFT_SHPR3_PENDSV_LOWEST (0xFFU << 16U)
#define WEFT_CFSR WEFT_SCS_WORD(0xD28U)
#define WEFT_CFSR_MSTKERR (1U << 4U)
#define WEFT_CFSR_MMARVALID (1U << 7U)
#define WEFT_MMFAR WEFT_SCS_WORD(0xD34U)
#define WEFT_MPU_CTRL WEFT_SCS_WORD(0xD94U)
#define WEFT_MPU_CTRL_ENABLE (1U << 0U)
#define WEFT_MPU_CTRL_PRIVDEFENA (1U << 2U)
#define WEFT_MPU_RBAR WEFT_SCS_WORD(WEFT_SCS_MPU_RBAR)
#define WEFT_MPU_RBAR_VALID (1U << 4U)
#define WEFT_MPU_RASR WEFT_SCS_WORD(0xDA0U)
#define WEFT_MPU_RASR_ENABLE (1U << 0U)
#define WEFT_MPU_RASR_XN (1U << 28U)

#ifndef WEFT_MPU_REGION
#define WEFT_MPU_REGION 7U
#endif

#endif

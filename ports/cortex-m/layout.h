/* What the assembly knows of the C structures, and the build options of both. */
#ifndef WEFT_CORTEX_M_LAYOUT_H
#define WEFT_CORTEX_M_LAYOUT_H

/* By a relative path, because an IDE keeps separate include paths for its assembler. */
#include "include/weft/private/port_options.h"

#ifndef WEFT_SWITCH_BY_CALL
#define WEFT_SWITCH_BY_CALL 0
#endif

#ifndef WEFT_LIBC_STATE
#define WEFT_LIBC_STATE 1
#endif

#ifndef WEFT_CMSIS
#define WEFT_CMSIS 0
#endif

#ifndef WEFT_PENDSV_HANDLER
#define WEFT_PENDSV_HANDLER PendSV_Handler
#endif

/* It keeps separate definitions too. With these in a name, C and assembly that disagree do not
 * link. */
#if WEFT_SWITCH_BY_CALL
#define weft_cortex_m_leave_idle WEFT_PASTE(weft_cortex_m_leave_idle_call_guard, WEFT_GUARD)
#elif WEFT_CMSIS
#define weft_cortex_m_leave_idle WEFT_PASTE(weft_cortex_m_leave_idle_cmsis_guard, WEFT_GUARD)
#else
#define weft_cortex_m_leave_idle WEFT_PASTE(weft_cortex_m_leave_idle_pendsv_guard, WEFT_GUARD)
#endif

#define WEFT_VCPU_PORT_MARK 11
#define WEFT_VCPU_BANDS (120 + WEFT_CMSIS * 200)
#define WEFT_FIBER_RESULT 32
#define WEFT_FIBER_STACK_BASE 64

#define WEFT_CONTROL_NPRIV 1
#define WEFT_CONTROL_SPSEL 2
#define WEFT_CONTROL_FPCA 4

/* Set in EXC_RETURN when the frame has no floating-point registers. */
#define WEFT_EXC_RETURN_BASIC 0x10
/* Set when it lies on the process stack. */
#define WEFT_EXC_RETURN_PSP 0x04

#endif

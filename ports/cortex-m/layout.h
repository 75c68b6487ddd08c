/* What the assembly knows of the C structures, and the build options of both. */
#ifndef WEFT_CORTEX_M_LAYOUT_H
#define WEFT_CORTEX_M_LAYOUT_H

#ifndef WEFT_CHECKS
#define WEFT_CHECKS 1
#endif

#ifndef WEFT_SWITCH_BY_CALL
#define WEFT_SWITCH_BY_CALL 0
#endif

#define WEFT_FIBER_RESULT 8
#define WEFT_FIBER_STACK_BASE 48

/* The System Control Space, and offsets into it. */
#define WEFT_SCS 0xE000E000
#define WEFT_SCS_ICSR 0xD04
#define WEFT_SCS_MPU_RBAR 0xD9C

#endif

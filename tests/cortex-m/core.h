/* What the tests of the Cortex-M port need of the core. */
#ifndef CORE_H
#define CORE_H

#include "harness.h"

#include <system_registers.h>
#include <weft/cortex_m.h>

#define MPU_REGIONS (BOARD_WORD(0xE000ED90U) >> 8U & 0xFFU)
#define MPU_CTRL BOARD_WORD(0xE000ED94U)
#define MPU_RNR BOARD_WORD(0xE000ED98U)
#define MPU_RBAR BOARD_WORD(0xE000ED9CU)
#define MPU_RASR BOARD_WORD(0xE000EDA0U)
#define MPU_ON_WITH_BACKGROUND 5U
#define MPU_HFNMIENA 2U
#define MPU_READ_WRITE (3U << 24U | 1U << 17U)
#define MPU_READ_ONLY (6U << 24U | 1U << 17U)

#ifndef WEFT_MPU_REGION
#define WEFT_MPU_REGION 7U
#endif

#define CONTROL_SPSEL 2U
#define CONTROL_FPCA 4U

#define READ_SPECIAL(name)                                                                         \
    __extension__({                                                                                \
        uint32_t value_;                                                                           \
        __asm__ volatile("mrs %0, " #name : "=r"(value_) : : "memory");                            \
        value_;                                                                                    \
    })
#define WRITE_SPECIAL(name, value)                                                                 \
    __asm__ volatile("dsb\n\tmsr " #name ", %0\n\tisb" : : "r"(value) : "memory")

static inline __attribute__((always_inline)) uintptr_t stack_pointer(void)
{
    uintptr_t sp;
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    return sp;
}

static inline void synchronise(void)
{
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

static inline void core_set_region(uint32_t region, uintptr_t base, uint32_t log_size,
                                   uint32_t access)
{
    MPU_RNR = region;
    MPU_RBAR = base;
    MPU_RASR = access | (log_size - 1) << 1U | 1U;
    synchronise();
}

/* Calls `function` with values made from `seed` in r4 to r11, and returns whether they survived. */
bool core_keeps_registers(void (*function)(void), uint32_t seed);

/* The same for s16 to s31, in a build that uses the FPU. */
bool core_keeps_floats(void (*function)(void), uint32_t seed);

/* Runs exactly `instructions` more than it does for 0. */
void core_delay(uint32_t instructions);

/* Moves the vector table to RAM, with another PendSV handler. */
void core_move_vectors(void (*pendsv)(void));

/* NULL with the call switch. */
#pragma weak weft_pendsv_handler

/* Runs `entry` to its end in a fiber with that name and stack. */
void core_run_on(const char *name, void *stack, size_t size, weft_entry_t entry, void *arg);

#endif

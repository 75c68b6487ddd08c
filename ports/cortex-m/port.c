/* The one vCPU of a Cortex-M: opening it, and sleeping. */
#include "port.h"

/* 0 for a chip whose vector table is a boot loader's, which forwards to the application's. */
#ifndef WEFT_CHECK_VECTOR
#define WEFT_CHECK_VECTOR 1
#endif

#define PENDSV_VECTOR (14U * 4U)

struct weft_vcpu weft_the_vcpu;
weft_stack_pool_t *weft_cortex_m_default_pool;
uintptr_t weft_cortex_m_last_id;

_Static_assert(offsetof(struct weft_block, fiber) == sizeof(weft_port_fiber_t), "switch.S");

static void open_switch(void)
{
#if !WEFT_SWITCH_BY_CALL
    uint32_t handler = *(const volatile uint32_t *)(WEFT_VTOR + PENDSV_VECTOR);
    if (WEFT_CHECK_VECTOR && handler != (uintptr_t)weft_pendsv_handler) {
        weft_panic("the PendSV vector is not Weft's");
    }
    WEFT_SHPR3 |= WEFT_SHPR3_PENDSV_LOWEST;
#endif
#if WEFT_FPU
    /* The reset value, which makes CONTROL.FPCA tell who has used the FPU. */
    WEFT_FPCCR |= WEFT_FPCCR_ASPEN;
#endif
}

#if WEFT_GUARD == WEFT_GUARD_MPU

/* Returns the guard of the idle context. A core without an MPU ignores all of this. */
static uint32_t open_mpu(void)
{
    bool missing = WEFT_MPU_REGION >= 8 && WEFT_MPU_REGIONS - 1U < WEFT_MPU_REGION;
    if (!missing) {
        WEFT_MPU_RNR = WEFT_MPU_REGION;
    }
    if (missing || (WEFT_MPU_RASR & WEFT_MPU_RASR_ENABLE) != 0) {
        weft_panic("WEFT_MPU_REGION is not free");
    }
    /* The MPU never applies to the private peripheral bus, so there the region guards nothing. */
    uint32_t nowhere = 0xE0000000U | WEFT_MPU_RBAR_VALID | WEFT_MPU_REGION;
    WEFT_MPU_RBAR = nowhere;
    WEFT_MPU_RASR = WEFT_MPU_RASR_XN | (uint32_t)(__builtin_ctz(WEFT_GUARD_SIZE) - 1) << 1U |
                    WEFT_MPU_RASR_ENABLE;
    if ((WEFT_MPU_CTRL & WEFT_MPU_CTRL_ENABLE) == 0) {
        WEFT_MPU_CTRL = WEFT_MPU_CTRL_PRIVDEFENA | WEFT_MPU_CTRL_ENABLE;
    }
    weft_cortex_m_synchronise();
    return nowhere;
}

#endif

/* The idle context gets a guard that never trips, so the switch need not tell it from a fiber. */
static void open_guard(struct weft_block *idle)
{
#if WEFT_MAINLINE && __ARM_ARCH >= 8
    __asm__ volatile("msr psplim, %0" : : "r"(0) : "memory"); /* a boot loader may have left one */
#endif
#if WEFT_GUARD == WEFT_GUARD_MPU
    idle->port.guard = open_mpu();
#elif WEFT_GUARD == WEFT_GUARD_CANARY
    idle->port.guard = (uintptr_t)&idle->port.guard;
#elif WEFT_GUARD == WEFT_GUARD_PSPLIM
    idle->port.guard = 0;
#endif
    idle->fiber.stack_base = NULL;
}

int weft_port_vcpu_open(struct weft_fiber *idle)
{
    /* Fibers need the process stack, and without privilege CPSID does nothing. */
    uint32_t control;
    __asm__ volatile("mrs %0, control" : "=r"(control));
    if ((control & (WEFT_CONTROL_NPRIV | WEFT_CONTROL_SPSEL)) != 0) {
        return -EPERM;
    }
    open_switch();
    open_guard(weft_block_of(idle));
    return 0;
}

void weft_port_vcpu_close(struct weft_vcpu *vcpu)
{
    (void)vcpu;
#if WEFT_GUARD == WEFT_GUARD_MPU
    WEFT_MPU_RNR = WEFT_MPU_REGION;
    WEFT_MPU_RASR = 0;
#endif
}

int weft_port_idle(struct weft_vcpu *vcpu)
{
    if (weft_cortex_m_idle_with_hook == NULL || !weft_cortex_m_idle_with_hook(vcpu)) {
        weft_cortex_m_sleep(vcpu, NULL, 0);
    }
    return 0;
}

void weft_clock_interrupt(void)
{
    weft_vcpu_alarm(&weft_the_vcpu);
}

void weft_stack_pool_set_default(weft_stack_pool_t *pool)
{
    weft_cortex_m_default_pool = pool;
}

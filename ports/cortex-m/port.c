/* The one vCPU of a Cortex-M: opening it, and sleeping. */
#include "port.h"

struct weft_vcpu weft_the_vcpu;
weft_stack_pool_t *weft_cortex_m_default_pool;
uintptr_t weft_cortex_m_ids;

_Static_assert(offsetof(struct weft_block, fiber) == sizeof(weft_port_fiber_t), "switch.S");

static void synchronise(void)
{
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

static void open_guard(struct weft_fiber *idle)
{
#if WEFT_CHECKS
    /* The MPU never applies to the system space, so there the region guards nothing. */
    uint32_t nowhere = WEFT_SCS | WEFT_MPU_RBAR_VALID | WEFT_MPU_REGION;
    weft_block_of(idle)->port.guard = nowhere;
    idle->stack_base = NULL;
    WEFT_MPU_RBAR = nowhere;
    WEFT_MPU_RASR = WEFT_MPU_RASR_XN | (uint32_t)(__builtin_ctz(WEFT_GUARD_SIZE) - 1) << 1U |
                    WEFT_MPU_RASR_ENABLE;
    if ((WEFT_MPU_CTRL & WEFT_MPU_CTRL_ENABLE) == 0) {
        WEFT_MPU_CTRL = WEFT_MPU_CTRL_PRIVDEFENA | WEFT_MPU_CTRL_ENABLE;
    }
    synchronise();
#else
    (void)idle;
    (void)synchronise;
#endif
}

int weft_port_vcpu_open(struct weft_fiber *idle)
{
    if (weft_port_in_fiber()) {
        return -EPERM; /* the caller is on the process stack, which fibers need */
    }
    if (!WEFT_SWITCH_BY_CALL) {
        WEFT_SHPR3 |= WEFT_SHPR3_PENDSV_LOWEST;
    }
    open_guard(idle);
    return 0;
}

void weft_port_vcpu_close(struct weft_vcpu *vcpu)
{
    (void)vcpu;
}

/* WFI ends on a pending interrupt even while PRIMASK keeps it out, so none can slip in between the
 * test and the sleep. */
int weft_port_idle(struct weft_vcpu *vcpu)
{
    __asm__ volatile("cpsid i" ::: "memory");
    if (weft_vcpu_is_calm(vcpu)) {
        __asm__ volatile("dsb\n\twfi" ::: "memory");
    }
    __asm__ volatile("cpsie i\n\tisb" ::: "memory");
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

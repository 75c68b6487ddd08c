/* The one vCPU of a Cortex-M: opening it, and sleeping. */
#include "firmware.h"

#define PENDSV_VECTOR 14U

struct weft_vcpu weft_the_vcpu;
weft_stack_pool_t *weft_cortex_m_default_pool;
uintptr_t weft_cortex_m_last_id;
#if WEFT_CMSIS
uint64_t weft_cortex_m_skipped_us;
#endif
struct weft_main_stack weft_cortex_m_main_stack;

_Static_assert(offsetof(struct weft_block, fiber) == sizeof(weft_port_fiber_t), "switch.S");
_Static_assert(sizeof(struct weft_block) <= WEFT_PORT_BLOCK_BYTES, "port_stack.h");
#if WEFT_PORT_PREEMPTS
_Static_assert(offsetof(struct weft_vcpu, head.port_mark) == WEFT_VCPU_PORT_MARK, "layout.h");
_Static_assert(offsetof(struct weft_vcpu, bands) == WEFT_VCPU_BANDS, "layout.h");
#endif

static void open_switch(void)
{
#if !WEFT_SWITCH_BY_CALL
    if (WEFT_CHECK_VECTOR && WEFT_VECTOR(PENDSV_VECTOR) != (uintptr_t)weft_pendsv_handler) {
        weft_panic("the PendSV vector is not Weft's");
    }
    WEFT_SHPR3 |= WEFT_SHPR3_PENDSV_LOWEST;
    __asm__ volatile(".reloc ., R_ARM_NONE, %c0" : : "i"(weft_cortex_m_leave_idle)); /* layout.h */
#endif
#ifdef WEFT_BASEPRI
    /* A chip drops the low bits of a priority, and what is left may mask nothing. */
    weft_key_t key = weft_port_lock(NULL);
    uint32_t ceiling;
    __asm__ volatile("mrs %0, basepri" : "=r"(ceiling));
    weft_port_unlock(key);
    if (ceiling != WEFT_BASEPRI) {
        weft_panic("WEFT_BASEPRI is no priority of this chip");
    }
#endif
#if WEFT_FPU
    /* ASPEN makes CONTROL.FPCA tell who has used the FPU. A lazy save that is due in thread mode is
     * a boot loader's, and would go to a stack that is no more. */
    WEFT_FPCCR = (WEFT_FPCCR | WEFT_FPCCR_ASPEN) & ~WEFT_FPCCR_LSPACT;
#endif
}

/* The idle context runs on the main stack, so the switch guards that as it does a fiber's. */
static void open_guard(struct weft_block *idle)
{
#if __ARM_ARCH >= 8
    __asm__ volatile("msr psplim, %0" : : "r"(0) : "memory"); /* start-up code may have set one */
#endif
    idle->fiber.stack_base = NULL;
#if WEFT_CHECKS
    /* A stack that is past its declared size already lies in memory that nobody else uses. */
    uintptr_t limit = weft_cortex_m_main_limit();
    limit = limit < (uintptr_t)idle ? limit : 0;
    weft_cortex_m_main_stack = (struct weft_main_stack){limit, (uintptr_t)idle};
#if __ARM_ARCH >= 8
    WEFT_CCR |= WEFT_CCR_STKOFHFNMIGN; /* or the HardFault handler's first push would lock up */
    if (limit != 0) {
        __asm__ volatile("msr msplim, %0" : : "r"(limit) : "memory");
    }
#endif
#endif
#if WEFT_GUARD == WEFT_GUARD_MPU
    uint32_t base = limit != 0 ? limit - WEFT_GUARD_SIZE : WEFT_MPU_NOWHERE;
    idle->port.guard = base + (WEFT_MPU_RBAR_VALID | WEFT_MPU_REGION);
    weft_cortex_m_open_mpu(base);
#elif WEFT_GUARD == WEFT_GUARD_CANARY
    uint32_t *canary = limit != 0 ? (uint32_t *)limit : &idle->port.guard;
    idle->port.guard = *canary = (uintptr_t)canary;
#elif WEFT_GUARD == WEFT_GUARD_PSPLIM
    idle->port.guard = 0;
#endif
}

int weft_port_vcpu_open(struct weft_fiber *idle)
{
    /* Fibers need the process stack, and without privilege CPSID does nothing. */
    uint32_t control;
    __asm__ volatile("mrs %0, control" : "=r"(control));
    if ((control & (WEFT_CONTROL_NPRIV | WEFT_CONTROL_SPSEL)) != 0) {
        return -WEFT_EPERM;
    }
    open_switch();
    open_guard(weft_block_of(idle));
    /* The first fiber may mask interrupts and poll the time. */
    if (weft_cortex_m_await_first_tick != NULL) {
        weft_cortex_m_await_first_tick();
    }
    return 0;
}

void weft_port_vcpu_close(struct weft_vcpu *vcpu)
{
    (void)vcpu;
#if WEFT_GUARD == WEFT_GUARD_MPU
    weft_cortex_m_free_guards();
#endif
}

int weft_port_idle(struct weft_vcpu *vcpu, uint64_t deadline)
{
    if ((weft_cortex_m_idle_with_hook == NULL || !weft_cortex_m_idle_with_hook(deadline)) &&
        (weft_cortex_m_idle_awake == NULL || !weft_cortex_m_idle_awake(vcpu))) {
        weft_cortex_m_sleep(NULL, 0);
    }
    return 0;
}

#if !WEFT_SWITCH_BY_CALL
/* PendSV is held off by a mask, or by a debugger that steps. */
void weft_cortex_m_await_switch(void)
{
    if (WEFT_CHECKS && weft_port_was_masked(0)) {
        weft_refuse_switch();
    }
    uint32_t bits;
    __asm__ volatile(".syntax unified\n"
                     "1:\tbl weft_cortex_m_end_stepping\n\t"
                     "ldr %0, %1\n\t"
                     "lsls %0, %0, #3\n\t" /* PENDSVSET */
                     "bmi 1b"
                     : "=&l"(bits)
                     : "m"(WEFT_ICSR)
                     : "lr", "cc", "memory");
    weft_cortex_m_others_ran();
}
#endif

void weft_clock_interrupt(void)
{
    weft_vcpu_alarm(&weft_the_vcpu);
}

void weft_stack_pool_set_default(weft_stack_pool_t *pool)
{
    weft_cortex_m_default_pool = pool;
}

/* The guards' regions in an MPU that is the firmware's too, and may have been a boot loader's. A
 * core without an MPU reads 0 and ignores writes. */
#include "firmware.h"

#if WEFT_GUARD == WEFT_GUARD_MPU

/* Write-back memory that may only be read, as the control block of a stale handle may lie in it. Of
 * the two codes for that access, this has the one that vendors' headers do not offer: it tells a
 * guard from the firmware's own regions. */
#define GUARD (1U << 28U | 7U << 24U | 1U << 17U | 1U << 16U | WEFT_MPU_RASR_ENABLE)
#define GUARD_SIZE ((uint32_t)(__builtin_ctz(WEFT_GUARD_SIZE) - 1) << 1U)

struct mpu {
    uint32_t type, ctrl, rnr, rbar, rasr;
};

/* Hidden from the compiler, which would otherwise reach each register by a longer instruction. */
WEFT_INLINE volatile struct mpu *registers(void)
{
    volatile struct mpu *mpu = (volatile struct mpu *)(WEFT_SCS + WEFT_SCS_MPU);
    __asm__("" : "+r"(mpu));
    return mpu;
}

WEFT_INLINE uint32_t regions(volatile struct mpu *mpu)
{
    return (uint8_t)(mpu->type >> 8U);
}

WEFT_INLINE uint32_t select_region(volatile struct mpu *mpu, uint32_t region)
{
    mpu->rnr = region;
    return mpu->rasr;
}

void weft_cortex_m_free_guards(void)
{
    volatile struct mpu *mpu = registers();
    for (uint32_t region = regions(mpu); region-- != 0;) {
        if ((select_region(mpu, region) & ~WEFT_MPU_RASR_SIZE) == GUARD ||
            (mpu->ctrl & WEFT_MPU_CTRL_ENABLE) == 0) {
            mpu->rasr = 0;
        }
    }
}

bool weft_cortex_m_has_guard_besides(uint32_t base)
{
    volatile struct mpu *mpu = registers();
    for (uint32_t region = regions(mpu); region-- != 0;) {
        if ((select_region(mpu, region) & ~WEFT_MPU_RASR_SIZE) == GUARD &&
            mpu->rbar - region != base && mpu->rbar - region != WEFT_MPU_NOWHERE) {
            return true;
        }
    }
    return false;
}

void weft_cortex_m_open_mpu(uint32_t base)
{
    weft_cortex_m_free_guards();
    volatile struct mpu *mpu = registers();
    uint32_t region = WEFT_MPU_REGION;
    bool missing = WEFT_MPU_REGION >= 8 && regions(mpu) - 1U < WEFT_MPU_REGION;
    while (missing || (select_region(mpu, region) & WEFT_MPU_RASR_ENABLE) != 0) {
        if (region-- == 0) {
            weft_panic("no WEFT_MPU_REGION");
        }
    }
    /* Those in the way move down. They keep their order, and each is in force at every step. */
    uint32_t below = region;
    while (region++ != WEFT_MPU_REGION) {
        uint32_t attributes = select_region(mpu, region);
        mpu->rbar += WEFT_MPU_RBAR_VALID - 1U; /* it reads with the region's number at its end */
        mpu->rasr = attributes;
        mpu->rnr = region;
        mpu->rasr = 0;
    }
    /* The fibers' region, and if the next is free, one that stays on the main stack for ISRs. */
    do {
        mpu->rbar = base;
        mpu->rasr = GUARD | GUARD_SIZE;
    } while (below-- == WEFT_MPU_REGION && WEFT_MPU_REGION != 0 &&
             (select_region(mpu, below) & WEFT_MPU_RASR_ENABLE) == 0);
    if ((mpu->ctrl & WEFT_MPU_CTRL_ENABLE) == 0) {
        mpu->ctrl = WEFT_MPU_CTRL_PRIVDEFENA | WEFT_MPU_CTRL_ENABLE;
    }
    weft_cortex_m_synchronise();
}

#endif

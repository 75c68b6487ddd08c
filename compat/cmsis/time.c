/* Ticks and delays. A tick is only a unit: the count comes from weft_now. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

#define TICK WEFT_CMSIS_TICK_US
#define TICKS_IN_A_WORD ((uint32_t)((UINT64_C(1) << 32U) / TICK))
#define REST_OF_A_WORD ((uint32_t)((UINT64_C(1) << 32U) % TICK))

/* Less than `us` by whole ticks. A 64-bit division is larger and slower than all this file, and 32
 * bits hold this for 58 years. */
WEFT_INLINE uint32_t fold(uint64_t us)
{
    return (uint32_t)(us >> 32U) * REST_OF_A_WORD + (uint32_t)us % TICK;
}

static uint32_t ticks_in(uint64_t us)
{
    return (uint32_t)(us >> 32U) * TICKS_IN_A_WORD + (uint32_t)us / TICK + fold(us) / TICK;
}

WEFT_INLINE uint64_t tick_after(uint64_t now, uint32_t ticks)
{
    return now - fold(now) % TICK + (uint64_t)ticks * TICK;
}

static WEFT_NOINLINE uint64_t start_of_tick(void)
{
    return tick_after(weft_now(), 0);
}

uint64_t weft_cmsis_deadline(uint32_t ticks)
{
    weft_key_t key = weft_port_lock(NULL);
    uint64_t last_tick = weft_port_last_tick(TICK);
    weft_port_unlock(key);
    return (WEFT_LIKELY(last_tick != 0) ? last_tick : start_of_tick()) + (uint64_t)ticks * TICK;
}

uint32_t osKernelGetTickCount(void)
{
    return ticks_in(weft_now());
}

uint32_t osKernelGetTickFreq(void)
{
    return WEFT_CMSIS_TICK_HZ;
}

uint32_t osKernelGetSysTimerCount(void)
{
    return (uint32_t)weft_now();
}

uint32_t osKernelGetSysTimerFreq(void)
{
    return 1000000U;
}

uint32_t weft_cmsis_ticks_until(uint64_t deadline)
{
    uint64_t tick_began = start_of_tick();
    if (deadline <= tick_began) {
        return 0;
    }
    uint64_t us = deadline - tick_began;
    return us < (uint64_t)osWaitForever * TICK ? ticks_in(us) : osWaitForever;
}

/* A deadline of 0 stands for a bad parameter. */
static osStatus_t delay_until(uint64_t deadline)
{
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    if (deadline == 0) {
        return osErrorParameter;
    }
    if (!weft_cmsis_may_block()) {
        return osError;
    }
    int error = weft_sleep_until(weft_at(deadline));
    return error == 0 || error == -WEFT_ETIMEDOUT ? osOK : osError; /* osThreadResume ends it */
}

osStatus_t osDelay(uint32_t ticks)
{
    if (ticks == 0) {
        return delay_until(0);
    }
    return delay_until(ticks != osWaitForever ? weft_cmsis_deadline(ticks) : UINT64_MAX);
}

osStatus_t osDelayUntil(uint32_t ticks)
{
    uint64_t now = weft_now();
    uint32_t delay = ticks - ticks_in(now);
    return delay_until(delay != 0 && delay <= INT32_MAX ? tick_after(now, delay) : 0);
}

#endif

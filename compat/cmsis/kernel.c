/* Starting, locking and suspending the kernel. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

#include <weft/version.h>

/* Whether osKernelStart starts SysTick, and the layer has its handler. */
#ifndef WEFT_CMSIS_SYSTICK
#ifdef __arm__
#define WEFT_CMSIS_SYSTICK 1
#else
#define WEFT_CMSIS_SYSTICK 0
#endif
#endif

const struct weft_fiber *weft_cmsis_locker;
static osKernelState_t state_of_locker;
static bool is_initialised;
static uint32_t suspended_at;

#if WEFT_CMSIS_SYSTICK

#define SYSTICK_RUNS_FROM_THE_CORE_CLOCK 7U
#define SYSTICK_MOST_CYCLES 0x1000000U
#define SHPR3_SYSTICK_LOWEST 0xFF000000U

extern uint32_t SystemCoreClock;
void SysTick_Handler(void);

void SysTick_Handler(void)
{
    weft_clock_tick(WEFT_CMSIS_TICK_US);
}

static bool start_tick(void)
{
    uint32_t cycles = SystemCoreClock / WEFT_CMSIS_TICK_HZ;
    if (cycles < 2 || cycles > SYSTICK_MOST_CYCLES) {
        return false;
    }
    WEFT_SHPR3 |= SHPR3_SYSTICK_LOWEST;
    WEFT_SYST_RVR = cycles - 1U;
    WEFT_SYST_CVR = 0;
    WEFT_SYST_CSR = SYSTICK_RUNS_FROM_THE_CORE_CLOCK;
    return true;
}

#else

static bool start_tick(void)
{
    return true;
}

#endif

osStatus_t osKernelInitialize(void)
{
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    is_initialised = true;
    return weft_cmsis_has_started() ? osError : osOK;
}

osStatus_t osKernelGetInfo(osVersion_t *version, char *id_buf, uint32_t id_size)
{
    static const char id[] = "Weft " WEFT_VERSION_STRING;
    if (version != NULL) {
        version->api = 20010003;
        version->kernel =
            WEFT_VERSION_MAJOR * 10000000U + WEFT_VERSION_MINOR * 10000U + WEFT_VERSION_PATCH;
    }
    if (id_buf != NULL && id_size != 0) {
        size_t length = (id_size < sizeof id ? id_size : sizeof id) - 1U;
        __builtin_memcpy(id_buf, id, length);
        id_buf[length] = '\0';
    }
    return osOK;
}

osKernelState_t osKernelGetState(void)
{
    if (!weft_cmsis_has_started()) {
        return is_initialised ? osKernelReady : osKernelInactive;
    }
    return weft_cmsis_locker != NULL ? state_of_locker : osKernelRunning;
}

osStatus_t osKernelStart(void)
{
    WEFT_STACK(stack, 64);
    static const weft_options_t options = {.name = "osKernelStart",
                                           .stack = stack,
                                           .stack_size = sizeof stack,
                                           .priority = WEFT_CMSIS_PRIORITY_KERNEL};
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    if (osKernelGetState() != osKernelReady || !start_tick()) {
        return osError;
    }
#ifdef __arm__
    __asm__ volatile("cpsie i" ::: "memory"); /* start-up code may leave that to the kernel */
#endif
    return weft_run(weft_cmsis_start_threads, NULL, &options) == 0 ? osOK : osError;
}

/* Goes from one of the states that `from` has as bits to `to`. Returns the state as it was, or
 * osKernelError. The lock is its holder's: if that blocks in a native call, others run. */
static osKernelState_t change_state(unsigned from, osKernelState_t to)
{
    const struct weft_fiber *self = weft_current();
    weft_preempt_disable();
    osKernelState_t state = osKernelGetState();
    if ((from >> (unsigned)state & 1U) == 0 ||
        (state != osKernelRunning && weft_cmsis_locker != self)) {
        weft_preempt_enable();
        return osKernelError;
    }
    state_of_locker = to;
    weft_cmsis_locker = to != osKernelRunning ? self : NULL;
    if (state != osKernelRunning) {
        weft_preempt_enable();
    }
    if (to == osKernelRunning) {
        weft_preempt_enable();
    }
    return state;
}

#define RUNNING_OR_LOCKED (1U << osKernelRunning | 1U << osKernelLocked)

static int32_t set_lock(osKernelState_t to)
{
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    osKernelState_t earlier = change_state(RUNNING_OR_LOCKED, to);
    return earlier != osKernelError ? earlier == osKernelLocked : osError;
}

int32_t osKernelLock(void)
{
    return set_lock(osKernelLocked);
}

int32_t osKernelUnlock(void)
{
    return set_lock(osKernelRunning);
}

int32_t osKernelRestoreLock(int32_t lock)
{
    if (lock != 0 && lock != 1) {
        return weft_cmsis_in_isr() ? osErrorISR : osError;
    }
    int32_t earlier = set_lock(lock != 0 ? osKernelLocked : osKernelRunning);
    return earlier < 0 ? earlier : lock;
}

/* These two also work with interrupts masked, as they are in an idle hook. */

uint32_t osKernelSuspend(void)
{
    if (weft_port_in_isr() ||
        change_state(1U << osKernelRunning, osKernelSuspended) == osKernelError) {
        return 0;
    }
    suspended_at = osKernelGetTickCount();
    return weft_cmsis_ticks_until(weft_next_deadline());
}

void osKernelResume(uint32_t sleep_ticks)
{
    if (weft_port_in_isr() || osKernelGetState() != osKernelSuspended) {
        return;
    }
    /* Only what the clock has not counted by itself. */
    uint32_t counted = osKernelGetTickCount() - suspended_at;
    if (sleep_ticks > counted) {
        weft_time_skip((uint64_t)(sleep_ticks - counted) * WEFT_CMSIS_TICK_US);
    }
    change_state(1U << osKernelSuspended, osKernelRunning);
}

#endif

/* Takes the kernel down its paths for masked.py. The clock is the library's own, on SysTick. */
#include "workloads.h"

#include <system_registers.h>
#include <weft/cortex_m.h>
#include <weft/hog.h>

WEFT_STACK_POOL(stacks, MANY + 3, 512);

void SysTick_Handler(void);

void board_clock_start(void)
{
    SYST_RVR = TICK_US * BOARD_TICKS_PER_US - 1U;
    SYST_CSR = SYST_CSR_RUN_AND_INTERRUPT;
    weft_clock_tick(TICK_US);          /* time begins at the first tick */
    weft_set_idle_hook(weft_idle_wfi); /* or the trace would follow the idle loop */
}

void SysTick_Handler(void)
{
    weft_clock_tick(TICK_US);
}

static uint64_t on_timer(void *unused)
{
    (void)unused;
    static weft_sem_t fired;
    weft_sem_give(&fired);
    return 0;
}

static void sleep_lightly(uint64_t us)
{
    (void)us;
    __asm__ volatile("dsb\n\twfi" ::: "memory");
}

static void use_time(void)
{
    weft_timer_t timers[2];
    weft_timer_init(&timers[0], on_timer, NULL, NULL);
    weft_timer_init(&timers[1], on_timer, NULL, &(weft_options_t){0});
    for (size_t i = 0; i < 2; i++) {
        EXPECT(weft_timer_start(&timers[i], TICK_US, true) == 0);
        weft_sleep(3U * TICK_US);
        EXPECT(weft_timer_stop(&timers[i]) == 0);
        weft_set_idle_hook(i == 0 ? sleep_lightly : weft_idle_wfi);
    }
    weft_clock_skip(TICK_US);
}

static weft_timer_t shared_timer;

static void change_timer(void)
{
    EXPECT(weft_timer_start_at(&shared_timer, WEFT_NO_WAIT, TICK_US) == 0);
    EXPECT(weft_timer_is_armed(&shared_timer));
    EXPECT(weft_timer_cancel(&shared_timer) == 0);
    weft_timer_stop(&shared_timer);
    EXPECT(weft_timer_reset(&shared_timer, TICK_US) == 0);
}

static uint64_t stop_own_timer(void *unused)
{
    (void)unused;
    EXPECT(weft_timer_stop(&shared_timer) == 0);
    return 0;
}

static void use_timer_from_everywhere(void)
{
    for (size_t i = 0; i < 2; i++) {
        weft_timer_init(&shared_timer, stop_own_timer, NULL, i == 0 ? NULL : &(weft_options_t){0});
        board_interrupt(change_timer);
        weft_sleep(3U * TICK_US);
        change_timer();
        weft_yield();
        board_interrupt(change_timer);
        weft_yield();
        EXPECT(weft_timer_stop(&shared_timer) == 0);
    }
}

static void *await_shutdown(void *unused)
{
    static weft_sem_t never;
    weft_sem_take(&never, WEFT_FOREVER);
    return unused;
}

static void use_handles(void)
{
    weft_group_t group;
    weft_fiber_t fiber;
    weft_fiber_info_t info;
    int priority;
    weft_group_init(&group);
    for (size_t i = 0; i < MANY; i++) {
        EXPECT(weft_group_spawn(&group, &fiber, await_shutdown, NULL, NULL) == 0);
    }
    weft_set_joinable(fiber, true);
    weft_yield_to(fiber);
    weft_join_until(fiber, NULL, weft_after(TICK_US));
    weft_fiber_name(fiber);
    weft_fiber_state(fiber);
    weft_fiber_info(fiber, &info);
    weft_get_priority(fiber, &priority);
    weft_migrate(weft_self(), weft_vcpu_of(fiber));
    weft_group_count(&group);
    weft_group_shutdown(&group);
    weft_group_spawn(&group, NULL, await_shutdown, NULL, NULL);
    weft_group_join(&group);
    weft_set_joinable(fiber, false);
    weft_shutdown(fiber, true);
}

static void check_for_hogs(void)
{
    EXPECT(weft_hog_check(1, NULL, NULL) == 0);
    for (uint64_t end = weft_now() + 3; weft_now() < end;) {
    }
    EXPECT(weft_hog_check(1, NULL, NULL) == 1);
}

static void use_everything(void)
{
    run_every_wait(0);
    use_time();
    use_timer_from_everywhere();
    use_handles();
    use_without_blocking();
    board_interrupt(check_for_hogs);
}

static void *run_all(void *unused)
{
    use_everything();
    if (!WEFT_SWITCH_BY_CALL) {
        /* From the first urgent waiter on, each wake asks whether it should preempt. */
        run_every_wait(WEFT_PRIORITY_URGENT(3));
        use_everything();
    }
    return unused;
}

int main(void)
{
    weft_stack_pool_set_default(&stacks);
    weft_options_t options = {.name = "a name that takes a while to copy",
                              .priority = WEFT_PRIORITY_MIN};
    return weft_run(run_all, NULL, &options) != 0;
}

#include "timer_probe.h"

uint64_t probe_on_timer(void *arg)
{
    struct probe *probe = arg;
    probe->calls++;
    probe->called_at = weft_now();
    CHECK_OK(give_sem(&probe->fired));
    return probe->action != NULL ? probe->action(probe) : 0;
}

void probe_set_up(struct probe *probe, weft_timer_fn_t action, bool with_fiber)
{
    *probe = (struct probe){.action = action};
    weft_options_t options = {.name = "timer", .pool = test_pool, .priority = 1};
    weft_timer_init(&probe->timer, probe_on_timer, probe, with_fiber ? &options : NULL);
    poison(&options, sizeof options);
}

void probe_await_calls(struct probe *probe, unsigned calls)
{
    while (probe->calls < calls) {
        CHECK_OK(take_sem(&probe->fired));
    }
}

void probe_check_no_more_calls(const struct probe *probe)
{
    unsigned calls = probe->calls;
    CHECK_OK(weft_sleep(3 * SHORT_US));
    CHECK_EQ(probe->calls, calls);
}

void check_all_stacks_free(void)
{
    for (int i = 0; i < TEST_FIBERS; i++) {
        CHECK_OK(weft_spawn(NULL, return_argument, NULL, POOLED));
    }
    weft_yield();
}

void probe_try_both_kinds(weft_timer_fn_t action, void (*trial)(struct probe *probe))
{
    for (int with_fiber = 0; with_fiber < 2; with_fiber++) {
        struct probe probe;
        probe_set_up(&probe, action, with_fiber);
        trial(&probe);
        test_settle();
        check_all_stacks_free();
    }
}

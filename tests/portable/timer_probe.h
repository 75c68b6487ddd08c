/* What the tests of timers share. */
#ifndef PORTABLE_TIMER_PROBE_H
#define PORTABLE_TIMER_PROBE_H

#include "support.h"

/* A timer whose callback counts its calls and gives `fired`, after doing `action`. */
struct probe {
    weft_timer_t timer;
    weft_timer_fn_t action;
    weft_sem_t fired;
    weft_sem_t gate;
    unsigned calls;
    uint64_t called_at;
    uint64_t finished_at;
    void *other;
};

uint64_t probe_on_timer(void *arg);
void probe_set_up(struct probe *probe, weft_timer_fn_t action, bool with_fiber);
void probe_await_calls(struct probe *probe, unsigned calls);
void probe_check_no_more_calls(const struct probe *probe);
void check_all_stacks_free(void);
void probe_try_both_kinds(weft_timer_fn_t action, void (*trial)(struct probe *probe));

/* Runs with a timer that has no fiber, and then with one that has. */
#define TEST_BOTH_KINDS(name, action)                                                              \
    static void name(struct probe *probe);                                                         \
    TEST(timer_##name)                                                                             \
    {                                                                                              \
        probe_try_both_kinds(action, name);                                                        \
    }                                                                                              \
    static void name(struct probe *probe)

#endif

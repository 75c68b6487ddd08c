/* Statistics: the turns that fibers take. */
#include "trace.h"

#if WEFT_INSIGHT

uint64_t weft_insight_now(void)
{
    static uint64_t last;
    uint64_t now = weft_port_now_ns();
    if (!WEFT_PORT_MANY_VCPUS) {
        now = now > last ? now : last + 1;
        last = now;
    }
    return now;
}

static void add_time(uint64_t *cpu_ns, uint64_t *longest_ns, uint64_t turn_ns)
{
    *cpu_ns += turn_ns;
    *longest_ns = turn_ns > *longest_ns ? turn_ns : *longest_ns;
}

void weft_usage_hand_over(struct weft_vcpu *vcpu, struct weft_fiber *to, bool exiting)
{
    weft_key_t key = weft_vcpu_lock(vcpu);
    struct weft_fiber *from = vcpu->turn.fiber;
    uint64_t began = vcpu->turn.began_ns;
    uint64_t now = weft_insight_now();
    const char *waits_for = NULL;
    if (from != NULL) {
        struct weft_usage *usage = &weft_block_of(from)->usage;
        add_time(&usage->cpu_ns, &usage->longest_turn_ns, now - began);
        waits_for = weft_wait_kind(from);
        WEFT_PUBLISH(usage->waits_for, waits_for);
        vcpu->turn.last_id = waits_for == NULL ? from->id : 0;
    }
    if (to != NULL) {
        weft_block_of(to)->usage.switches += to->id != vcpu->turn.last_id;
        vcpu->turn.last_id = to->id;
        WEFT_PUBLISH(weft_block_of(to)->usage.waits_for, NULL);
    }
    vcpu->turn.fiber = to;
    vcpu->turn.began_ns = now;
    weft_port_unlock(key);
    if (from != NULL) {
        const char *then = exiting ? "exit" : "ready";
        weft_trace_turn(vcpu, from, began, now, waits_for != NULL ? waits_for : then);
    }
}

void weft_usage_describe(struct weft_vcpu *vcpu, const struct weft_fiber *fiber,
                         weft_fiber_info_t *info)
{
    /* The caller's lock may keep out only other threads. */
    weft_key_t key = WEFT_PORT_MANY_VCPUS ? 0 : weft_vcpu_lock(vcpu);
    const struct weft_usage *usage = &weft_block_of(fiber)->usage;
    info->switches = usage->switches;
    info->cpu_ns = usage->cpu_ns;
    info->longest_turn_ns = usage->longest_turn_ns;
    if (vcpu->turn.fiber == fiber) {
        add_time(&info->cpu_ns, &info->longest_turn_ns, weft_insight_now() - vcpu->turn.began_ns);
    }
    if (!WEFT_PORT_MANY_VCPUS) {
        weft_port_unlock(key);
    }
}

#endif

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

#if WEFT_PORT_PREEMPTS
#define earlier_ns(usage) ((usage)->turn_ns)
#define set_earlier_ns(usage, ns) ((usage)->turn_ns = (ns))
#else
#define earlier_ns(usage) UINT64_C(0)
#define set_earlier_ns(usage, ns) ((void)0)
#endif

/* Adds a stretch on the CPU, and returns the length of its turn so far. */
static uint64_t add_time(struct weft_usage *usage, uint64_t ns)
{
    uint64_t turn_ns = earlier_ns(usage) + ns;
    usage->cpu_ns += ns;
    usage->longest_turn_ns = turn_ns > usage->longest_turn_ns ? turn_ns : usage->longest_turn_ns;
    return turn_ns;
}

void weft_usage_hand_over(struct weft_vcpu *vcpu, struct weft_fiber *to, enum weft_leaving how)
{
    static const char *const sequels[] = {
        [WEFT_ENDS_TURN] = "ready", [WEFT_EXITS] = "exit", [WEFT_IS_PREEMPTED] = "preempted"};
    if (how == WEFT_IS_PREEMPTED && to == vcpu->turn.fiber) {
        return;
    }
    weft_key_t key = weft_vcpu_lock(vcpu);
    struct weft_fiber *from = vcpu->turn.fiber;
    uint64_t began = vcpu->turn.began_ns;
    uint64_t now = weft_insight_now();
    const char *then = NULL;
    if (from != NULL) {
        struct weft_usage *usage = &weft_block_of(from)->usage;
        uint64_t turn_ns = add_time(usage, now - began);
        set_earlier_ns(usage, how == WEFT_IS_PREEMPTED ? turn_ns : 0);
        (void)turn_ns;
        then = weft_wait_kind(from);
        WEFT_PUBLISH(usage->waits_for, then);
        if (then == NULL && weft_fiber_is_parked(vcpu, from)) {
            then = "suspended";
        }
        vcpu->turn.last_id = then == NULL ? from->id : 0;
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
        weft_trace_turn(vcpu, from, began, now, then != NULL ? then : sequels[how]);
    }
}

void weft_usage_describe(struct weft_vcpu *vcpu, const struct weft_fiber *fiber,
                         weft_fiber_info_t *info)
{
    /* The caller's lock may keep out only other threads. */
    weft_key_t key = WEFT_PORT_MANY_VCPUS ? 0 : weft_vcpu_lock(vcpu);
    struct weft_usage usage = weft_block_of(fiber)->usage;
    if (vcpu->turn.fiber == fiber) {
        add_time(&usage, weft_insight_now() - vcpu->turn.began_ns);
    }
    info->preempted = info->preempted || earlier_ns(&usage) != 0;
    info->switches = usage.switches;
    info->cpu_ns = usage.cpu_ns;
    info->longest_turn_ns = usage.longest_turn_ns;
    if (!WEFT_PORT_MANY_VCPUS) {
        weft_port_unlock(key);
    }
}

#endif

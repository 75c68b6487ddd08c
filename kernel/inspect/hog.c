/* A probe is a call for the vCPU's attention, which every yield and wait looks for anyway. */
#include "hog.h"

#include "text.h"

#include <weft/hog.h>

static struct {
    weft_lock_t lock;
    bool busy;
} check;

void weft_hog_forget_check(void)
{
    check.lock = (weft_lock_t){0};
    check.busy = false;
}

/* Returns what it was. */
static bool set_busy(bool busy)
{
    weft_key_t key = weft_port_lock(&check.lock);
    bool was_busy = check.busy;
    check.busy = busy;
    weft_port_unlock(key);
    return was_busy;
}

/* 0 unless it is open and awake. Taking its lock at every check would slow its own use of it. */
static WEFT_UNLOCKED_READS uintptr_t id_if_working(const struct weft_vcpu *vcpu)
{
    return WEFT_PORT_MANY_VCPUS && weft_port_vcpu_sleeps(vcpu) ? 0 : WEFT_GLANCE(vcpu->id);
}

static WEFT_UNLOCKED_READS bool is_idle(const struct weft_vcpu *vcpu,
                                        const struct weft_fiber *context)
{
    return context == WEFT_GLANCE(vcpu->head.idle);
}

static bool is_unanswered(const struct weft_vcpu *vcpu, const struct weft_probe *probe)
{
    return (weft_vcpu_attention(vcpu) & WEFT_ATTENTION_PROBE) != 0 &&
           WEFT_PEEK(vcpu->head.current) == probe->context;
}

/* Returns how long the running context is known to have kept the vCPU. The clock is read before
 * each look and after each probe, so that is never too long. */
static uint64_t sample(struct weft_vcpu *vcpu, struct weft_probe *probe)
{
    uint64_t now = weft_now();
    uintptr_t id = id_if_working(vcpu);
    if (id == 0) {
        probe->vcpu_id = 0;
        return 0;
    }
    bool unanswered = id == probe->vcpu_id && is_unanswered(vcpu, probe);
    if (unanswered && !probe->doubtful) {
        return now - probe->since;
    }
    const struct weft_fiber *context = WEFT_PEEK(vcpu->head.current);
    weft_vcpu_notify(vcpu, WEFT_ATTENTION_PROBE | WEFT_ATTENTION_ALARM);
    /* An idle thread may fall asleep on a probe and be just waking at the next check. */
    bool doubtful = WEFT_PORT_MANY_VCPUS && is_idle(vcpu, context) && !unanswered;
    *probe = (struct weft_probe){weft_now(), id, context, doubtful, false};
    return 0;
}

static void name_hog(const struct weft_vcpu *vcpu, const struct weft_fiber *context,
                     weft_hog_t *hog)
{
    if (is_idle(vcpu, context)) {
        weft_name_copy(hog->name, "timer callback");
    } else {
        hog->fiber = weft_fiber_handle((struct weft_fiber *)context);
        weft_name_copy(hog->name, context->name);
    }
}

/* Fails if the turn has ended meanwhile. The lock keeps other threads from freeing the running
 * fiber. No ISR can, so the long copy of the name needs no mask. */
static bool identify(struct weft_vcpu *vcpu, const struct weft_probe *probe, weft_hog_t *hog)
{
    weft_key_t key = weft_vcpu_lock_threads(vcpu);
    bool still = vcpu->id == probe->vcpu_id && is_unanswered(vcpu, probe);
    if (still) {
        name_hog(vcpu, probe->context, hog);
    }
    weft_vcpu_unlock_threads(key);
    return still;
}

/* Under a hold. Fills in `hog` and returns its probe's `reported`, or returns NULL for no hog. */
static bool *find_hog(struct weft_vcpu *vcpu, uint64_t budget_us, weft_hog_t *hog)
{
    static struct weft_probe only_probe;
    if (weft_is_banded(vcpu) && vcpu->id != 0) { /* a band may be in use before weft_run */
        struct weft_turn_probe *turn = weft_hog_sample_bands(vcpu);
        if (turn == NULL || turn->us <= budget_us) {
            return NULL;
        }
        hog->us = turn->us;
        name_hog(vcpu, turn->context, hog);
        return &turn->reported;
    }
    struct weft_probe *probe = WEFT_PORT_MANY_VCPUS ? weft_port_probe(vcpu) : &only_probe;
    hog->us = sample(vcpu, probe);
    return hog->us > budget_us && identify(vcpu, probe, hog) ? &probe->reported : NULL;
}

int weft_hog_check(uint64_t budget_us, weft_hog_hook_t hook, void *context)
{
    if (set_busy(true)) {
        return -WEFT_EBUSY;
    }
    int begun = weft_callback_begin();
    int count = 0;
    for (struct weft_vcpu *vcpu = NULL; (vcpu = weft_vcpu_next(vcpu)) != NULL;) {
        weft_hog_t hog = {.vcpu = weft_vcpu_number(vcpu)};
        weft_preempt_hold();
        bool *reported = find_hog(vcpu, budget_us, &hog);
        weft_preempt_release();
        if (reported != NULL) {
            hog.is_new = !*reported;
            *reported = true;
            count++;
            if (hook != NULL) {
                hook(context, &hog);
            }
        }
    }
    if (count == 0 && hook != NULL) {
        hook(context, NULL);
    }
    set_busy(false);
    weft_callback_end(begun);
    return count;
}

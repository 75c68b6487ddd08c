#include "vcpu.h"

#include "fiber.h"
#include "serve.h"

void weft_vcpu_drain(struct weft_vcpu *vcpu)
{
    weft_drain(vcpu);
    weft_vcpu_stir(vcpu);
}

void weft_vcpu_serve(struct weft_vcpu *vcpu)
{
    weft_serve(vcpu);
}

int weft_vcpu_reschedule(struct weft_vcpu *vcpu, struct weft_fiber *self)
{
    if (!weft_vcpu_is_calm(vcpu)) {
        weft_vcpu_serve(vcpu);
    }
    return weft_switch(vcpu, self, weft_ready_first(vcpu));
}

int weft_switch_to(struct weft_fiber *from, struct weft_fiber *to)
{
    return weft_switch(weft_port_vcpu(), from, to);
}

int weft_switch_from_lone(struct weft_fiber *self)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_ready_unlink_lone(vcpu, self);
    return weft_switch(vcpu, self, weft_ready_first(vcpu));
}

/* With nothing left, stops taking fibers in the same step, so none can arrive unserved. */
static bool try_to_end(struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    bool ended = vcpu->live == 0 && vcpu->timeouts == NULL;
    if (ended) {
        vcpu->id = 0;
    }
    weft_port_unlock_among_fibers(key);
    return ended;
}

WEFT_HOT struct weft_fiber *run_errand(struct weft_vcpu *vcpu)
{
    if (vcpu->errand.run == NULL) {
        return NULL;
    }
    vcpu->errand.run(vcpu->errand.arg);
    struct weft_fiber *resume = vcpu->errand.resume;
    vcpu->errand.run = NULL;
    vcpu->errand.resume = NULL;
    return resume;
}

static int idle_loop(struct weft_vcpu *vcpu)
{
    for (;;) {
        struct weft_fiber *next = run_errand(vcpu);
        if (next == NULL) {
            if (!weft_vcpu_is_calm(vcpu)) {
                weft_vcpu_serve(vcpu);
            }
            next = weft_ready_first(vcpu);
        }
        if (next != vcpu->idle) {
            weft_observe_switch(vcpu, next);
            weft_port_leave_idle(vcpu, next);
            WEFT_PUBLISH(vcpu->head.current, NULL);
            continue;
        }
        if (try_to_end(vcpu)) {
            return 0;
        }
        int error = weft_port_idle(vcpu);
        if (error != 0) {
            return error;
        }
    }
}

int weft_run(weft_entry_t first, void *arg, const weft_options_t *options)
{
    if (weft_vcpu_here() != NULL) {
        return -EBUSY;
    }
    if (weft_port_cannot_switch()) {
        return -EPERM;
    }
    struct weft_block idle;
    idle.fiber.name = "idle";
    idle.fiber.result = 0;
    int result = weft_port_vcpu_open(&idle.fiber);
    if (result != 0) {
        return result;
    }
    struct weft_vcpu *vcpu = weft_port_vcpu();
    vcpu->idle = &idle.fiber;
    vcpu->ranks = WEFT_IDLE_ONLY;
    vcpu->armed = UINT64_MAX;
    weft_key_t key = weft_port_lock_vcpu_inner(vcpu);
    vcpu->id = weft_port_new_id(vcpu);
    weft_port_unlock_among_fibers(key);

    result = weft_spawn(NULL, first, arg, options);
    int ending = idle_loop(vcpu);

    vcpu->idle = NULL;
    weft_vcpu_stir(vcpu);
    weft_port_vcpu_close(vcpu);
    return result != 0 ? result : ending;
}

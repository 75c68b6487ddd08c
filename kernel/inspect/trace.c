/* Recording a trace. */
#include "trace.h"

#include "../core/wait.h"

#if WEFT_INSIGHT

struct weft_trace weft_trace;

/* Under the trace's lock. */
static struct weft_event *add_event(enum weft_event_type type, const struct weft_vcpu *vcpu,
                                    const struct weft_fiber *subject)
{
    struct weft_event *event = &weft_trace.events[weft_trace.next];
    weft_trace.next = weft_trace.next + 1 < weft_trace.capacity ? weft_trace.next + 1 : 0;
    weft_trace.recorded++;
    event->type = (uint8_t)type;
    event->vcpu = vcpu != NULL ? (uint16_t)weft_vcpu_number(vcpu) : 0;
    if (subject != NULL) {
        event->subject = (uint32_t)subject->id;
        weft_name_copy(event->text, subject->name);
    }
    return event;
}

/* Returns whether a trace is being recorded, and then holds its lock. */
static bool lock_if_recording(weft_key_t *key)
{
    if (!WEFT_PEEK(weft_trace.recording)) {
        return false;
    }
    *key = weft_trace_lock();
    if (weft_trace.recording) {
        return true;
    }
    weft_port_unlock(*key);
    return false;
}

/* Under the trace's lock. An event of here and now. */
static struct weft_event *add_moment(enum weft_event_type type, const struct weft_fiber *subject)
{
    const struct weft_vcpu *vcpu = weft_vcpu_here();
    struct weft_event *event = add_event(type, vcpu, subject);
    event->ns = weft_insight_now();
    if (vcpu == NULL) {
        event->origin = weft_port_in_isr() ? WEFT_IN_ISR : WEFT_IN_THREAD;
    } else if (vcpu->turn.fiber != NULL) {
        event->origin = WEFT_IN_FIBER;
        event->actor = (uint32_t)vcpu->turn.fiber->id;
    } else {
        event->origin = vcpu->turn.in_timer ? WEFT_IN_TIMER : WEFT_IN_KERNEL;
    }
    return event;
}

static void add_turn(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber,
                     uint64_t began_ns, uint64_t ended_ns, const char *then)
{
    if (ended_ns >= weft_trace.started_ns) {
        struct weft_event *event = add_event(WEFT_EVENT_TURN, vcpu, fiber);
        event->ns = ended_ns;
        event->began_ns = began_ns > weft_trace.started_ns ? began_ns : weft_trace.started_ns;
        event->reason = then;
    }
}

void weft_trace_turn(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber,
                     uint64_t began_ns, uint64_t ended_ns, const char *then)
{
    weft_key_t key;
    if (lock_if_recording(&key)) {
        add_turn(vcpu, fiber, began_ns, ended_ns, then);
        weft_port_unlock(key);
    }
}

static const char *cause_of_wake(const struct weft_fiber *fiber, int result,
                                 enum weft_wake_cause cause)
{
    const char *kind = WEFT_PEEK(weft_block_of(fiber)->usage.waits_for);
    if (cause != WEFT_WOKEN_BY_OBJECT) {
        return cause == WEFT_WOKEN_BY_SPAWN ? "spawn" : "interruption";
    }
    if (result == WEFT_EXPIRED) {
        return "deadline";
    }
    if (result == -WEFT_ECANCELED) {
        return "shutdown";
    }
    return kind != NULL ? kind : "object"; /* it has not even switched away yet */
}

void weft_trace_wake(const struct weft_fiber *fiber, int result, enum weft_wake_cause cause)
{
    weft_key_t key;
    if (lock_if_recording(&key)) {
        struct weft_event *event = add_moment(WEFT_EVENT_WAKE, fiber);
        event->reason = cause_of_wake(fiber, result, cause);
        event->value = result;
        /* Whoever happens to notice a deadline or a ready descriptor is not its cause. */
        if (result == WEFT_EXPIRED || result > 0) {
            event->origin = WEFT_IN_KERNEL;
            event->value = 0;
        }
        weft_port_unlock(key);
    }
}

void weft_trace_timer(const void *timer, bool begins)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    if (vcpu->turn.fiber == NULL) {
        vcpu->turn.in_timer = begins;
    }
    weft_key_t key;
    if (lock_if_recording(&key)) {
        struct weft_event *event =
            add_moment(begins ? WEFT_EVENT_TIMER_BEGIN : WEFT_EVENT_TIMER_END, vcpu->turn.fiber);
        event->timer = (uintptr_t)timer;
        weft_port_unlock(key);
    }
}

void weft_trace_mark_(const char *text, int32_t value)
{
    weft_key_t key;
    if (lock_if_recording(&key)) {
        struct weft_event *event = add_moment(WEFT_EVENT_MARK, NULL);
        event->value = value;
        weft_name_copy(event->text, text);
        weft_port_unlock(key);
    }
}

void weft_trace_interrupt_(uint16_t number, bool begins)
{
    weft_key_t key;
    if (lock_if_recording(&key)) {
        add_moment(begins ? WEFT_EVENT_INTERRUPT_BEGIN : WEFT_EVENT_INTERRUPT_END, NULL)->subject =
            number;
        weft_port_unlock(key);
    }
}

int weft_trace_start(void *memory, size_t size)
{
    size_t skipped = -(uintptr_t)memory % _Alignof(struct weft_event);
    if (memory == NULL || size < skipped + sizeof(struct weft_event)) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_trace_lock();
    bool busy = weft_trace.recording || weft_trace.exports != 0;
    if (!busy) {
        weft_trace.events = (struct weft_event *)(void *)((char *)memory + skipped);
        weft_trace.capacity = (size - skipped) / sizeof(struct weft_event);
        weft_trace.next = 0;
        weft_trace.recorded = 0;
        weft_trace.started_ns = weft_insight_now();
        WEFT_PUBLISH(weft_trace.recording, true);
    }
    weft_port_unlock(key);
    return busy ? -WEFT_EBUSY : 0;
}

int weft_trace_stop(void)
{
    weft_key_t key;
    for (struct weft_vcpu *vcpu = NULL; (vcpu = weft_vcpu_next(vcpu)) != NULL;) {
        weft_key_t outer = weft_vcpu_lock(vcpu);
        if (vcpu->id != 0 && vcpu->turn.fiber != NULL) {
            weft_trace_turn(vcpu, vcpu->turn.fiber, vcpu->turn.began_ns, weft_insight_now(),
                            "running");
        }
        weft_port_unlock(outer);
    }
    if (lock_if_recording(&key)) {
        weft_trace.stopped_ns = weft_insight_now();
        WEFT_PUBLISH(weft_trace.recording, false);
        weft_port_unlock(key);
    }
    return 0;
}

#else

int weft_trace_start(void *memory, size_t size)
{
    (void)memory;
    (void)size;
    return -WEFT_ENOTSUP;
}

int weft_trace_stop(void)
{
    return -WEFT_ENOTSUP;
}

#endif

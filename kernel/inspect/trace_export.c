/* A trace as Chrome trace JSON, one event a line. Every span is a complete event, so a ring that
 * has wrapped leaves no end without its beginning. */
#include "trace.h"

#if WEFT_INSIGHT

#define TRACKS_REMEMBERED 16U
#define ACTORS_REMEMBERED 8U
#define DEEPEST_NESTING 8U

/* A track is a thread to the viewer. Its number is made of its group and a key. */
enum group { FIBERS, TIMER_FIBERS, INTERRUPTS, VCPUS, GROUPS };
#define NO_KEY 0U /* an unannounced interrupt, or a plain thread; the others count from 1 */

struct writer {
    struct weft_text text;
    size_t count;
    size_t index;
    uint32_t named[TRACKS_REMEMBERED];
    uint32_t interrupts[DEEPEST_NESTING]; /* the keys of those under way */
    size_t depth;
    size_t actor_at[ACTORS_REMEMBERED]; /* by vCPU, where the last search for an actor ended */
};

static const struct weft_event *event_at(const struct writer *writer, size_t index)
{
    size_t slot = weft_trace.next + weft_trace.capacity - writer->count + index;
    return &weft_trace.events[slot % weft_trace.capacity];
}

static void put(struct writer *writer, const char *string)
{
    weft_text_put(&writer->text, string);
}

static void put_number(struct writer *writer, const char *before, int64_t number)
{
    put(writer, before);
    put(writer, number < 0 ? "-" : "");
    weft_text_number(&writer->text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void put_string(struct writer *writer, const char *before, const char *string)
{
    put(writer, before);
    weft_text_json(&writer->text, string);
}

static uint32_t track_of(enum group group, uint32_t key)
{
    return ((key + 1U) * GROUPS + group) & INT32_MAX;
}

static void open_event(struct writer *writer, const char *phase, const char *category,
                       const char *name, uint32_t track, uint64_t ns)
{
    put_string(writer, ",\n{\"ph\":", phase);
    put_string(writer, ",\"cat\":", category);
    put_string(writer, ",\"name\":", name);
    put_number(writer, ",\"pid\":1,\"tid\":", track);
    put(writer, ",\"ts\":");
    weft_text_thousandths(&writer->text, ns);
}

static void open_span(struct writer *writer, const char *category, const char *name, uint32_t track,
                      uint64_t began_ns, uint64_t ended_ns)
{
    open_event(writer, "X", category, name, track, began_ns);
    put(writer, ",\"dur\":");
    weft_text_thousandths(&writer->text, ended_ns - began_ns);
}

/* Names the track, unless that was done lately. Only fibers' tracks use `name`. */
static uint32_t open_track(struct writer *writer, enum group group, uint32_t key, const char *name)
{
    uint32_t track = track_of(group, key);
    uint32_t *named = &writer->named[track * 0x9e3779b1U / (UINT32_MAX / TRACKS_REMEMBERED + 1U)];
    if (*named == track) {
        return track;
    }
    *named = track;
    open_event(writer, "M", "__metadata", "thread_name", track, 0);
    put(writer, ",\"args\":{\"name\":");
    if (group == FIBERS || group == TIMER_FIBERS) {
        weft_text_json(&writer->text, name);
    } else if (key == NO_KEY) {
        put(writer, group == INTERRUPTS ? "\"interrupts\"" : "\"threads\"");
    } else {
        put_number(writer, group == INTERRUPTS ? "\"interrupt " : "\"timers of vCPU ", key - 1U);
        put(writer, "\"");
    }
    put(writer, "}}");
    return track;
}

/* The track of whoever recorded the event. A fiber's is named by its turn. */
static uint32_t actor_track(struct writer *writer, const struct weft_event *event)
{
    if (event->origin == WEFT_IN_FIBER) {
        return track_of(FIBERS, event->actor);
    }
    if (event->origin == WEFT_IN_ISR) {
        bool known = writer->depth != 0 && writer->depth <= DEEPEST_NESTING;
        return open_track(writer, INTERRUPTS,
                          known ? writer->interrupts[writer->depth - 1] : NO_KEY, NULL);
    }
    return open_track(writer, VCPUS, event->origin == WEFT_IN_THREAD ? NO_KEY : event->vcpu + 1U,
                      NULL);
}

static bool is_turn_of(const struct weft_event *event, uint32_t fiber)
{
    return event->type == WEFT_EVENT_TURN && event->subject == fiber;
}

static const char *actor_name(struct writer *writer, const struct weft_event *event)
{
    static const char *const names[] = {"fiber", "timer", "kernel", "interrupt", "thread"};
    if (event->origin != WEFT_IN_FIBER) {
        return names[event->origin];
    }
    size_t *at = &writer->actor_at[event->vcpu % ACTORS_REMEMBERED];
    if (*at == writer->count || !is_turn_of(event_at(writer, *at), event->actor)) {
        for (*at = writer->index;
             *at < writer->count && !is_turn_of(event_at(writer, *at), event->actor); ++*at) {
        }
    }
    return *at < writer->count ? event_at(writer, *at)->text : names[WEFT_IN_FIBER];
}

static void put_turn(struct writer *writer, const struct weft_event *event)
{
    open_span(writer, "fiber", event->text, open_track(writer, FIBERS, event->subject, event->text),
              event->began_ns, event->ns);
    put_number(writer, ",\"args\":{\"id\":", event->subject);
    put_number(writer, ",\"vcpu\":", event->vcpu);
    put_string(writer, ",\"then\":", event->reason);
    put(writer, "}}");
}

static void put_wake(struct writer *writer, const struct weft_event *event)
{
    uint32_t track = open_track(writer, FIBERS, event->subject, event->text);
    open_event(writer, "i", "wake", "wake", track, event->ns);
    put_string(writer, ",\"s\":\"t\",\"args\":{\"cause\":", event->reason);
    put_string(writer, ",\"by\":", actor_name(writer, event));
    put_number(writer, ",\"result\":", event->value);
    put(writer, "}}");
    /* An arrow, from the span that woke it to its next turn. */
    if (event->origin == WEFT_IN_FIBER || event->origin == WEFT_IN_TIMER ||
        (event->origin == WEFT_IN_ISR && writer->depth != 0)) {
        open_event(writer, "s", "wake", "wake", actor_track(writer, event), event->ns);
        put_number(writer, ",\"id\":", (int64_t)writer->index + 1);
        put(writer, "}");
        open_event(writer, "f", "wake", "wake", track, event->ns);
        put_number(writer, ",\"id\":", (int64_t)writer->index + 1);
        put(writer, "}");
    }
}

static void put_mark(struct writer *writer, const struct weft_event *event)
{
    open_event(writer, "i", "mark", event->text, actor_track(writer, event), event->ns);
    put_number(writer, ",\"s\":\"t\",\"args\":{\"value\":", event->value);
    put(writer, "}}");
}

/* The span that `begin` opens lasts until its end, its next beginning or the trace's end. */
static uint64_t end_of(const struct writer *writer, const struct weft_event *begin)
{
    for (size_t i = writer->index + 1; i < writer->count; i++) {
        const struct weft_event *event = event_at(writer, i);
        if ((event->type == begin->type || event->type == begin->type + 1) &&
            (begin->type == WEFT_EVENT_TIMER_BEGIN ? event->timer == begin->timer
                                                   : event->subject == begin->subject)) {
            return event->ns;
        }
    }
    return weft_trace.stopped_ns;
}

static void put_timer(struct writer *writer, const struct weft_event *event)
{
    /* A callback that blocks spans several turns, so it cannot share its fiber's track. */
    uint32_t track = event->origin == WEFT_IN_FIBER
                         ? open_track(writer, TIMER_FIBERS, event->subject, event->text)
                         : actor_track(writer, event);
    open_span(writer, "timer", "timer", track, event->ns, end_of(writer, event));
    put(writer, ",\"args\":{\"timer\":\"");
    weft_text_address(&writer->text, event->timer);
    put(writer, "\"}}");
}

static void put_interrupt(struct writer *writer, const struct weft_event *event)
{
    if (writer->depth < DEEPEST_NESTING) {
        writer->interrupts[writer->depth] = event->subject + 1U;
    }
    writer->depth++;
    open_span(writer, "interrupt", "interrupt",
              open_track(writer, INTERRUPTS, event->subject + 1U, NULL), event->ns,
              end_of(writer, event));
    put_number(writer, ",\"args\":{\"number\":", event->subject);
    put(writer, "}}");
}

static void put_event(struct writer *writer, const struct weft_event *event)
{
    switch (event->type) {
    case WEFT_EVENT_TURN:
        put_turn(writer, event);
        break;
    case WEFT_EVENT_WAKE:
        put_wake(writer, event);
        break;
    case WEFT_EVENT_MARK:
        put_mark(writer, event);
        break;
    case WEFT_EVENT_TIMER_BEGIN:
        put_timer(writer, event);
        break;
    case WEFT_EVENT_INTERRUPT_BEGIN:
        put_interrupt(writer, event);
        break;
    case WEFT_EVENT_INTERRUPT_END:
        writer->depth -= writer->depth != 0;
        break;
    default:
        break;
    }
}

/* While any export is counted, nobody writes to the ring. */
static int begin_export(void)
{
    weft_trace_stop();
    weft_key_t key = weft_trace_lock();
    int error = weft_trace.recording ? -WEFT_EBUSY : 0;
    error = weft_trace.events == NULL ? -WEFT_ENODATA : error;
    weft_trace.exports += error == 0;
    weft_port_unlock(key);
    return error;
}

static void end_export(void)
{
    weft_key_t key = weft_trace_lock();
    weft_trace.exports--;
    weft_port_unlock(key);
}

int weft_trace_export(weft_write_t write, void *context)
{
    int error = write != NULL ? begin_export() : -WEFT_EINVAL;
    if (error != 0) {
        return error;
    }
    struct writer writer = {.text = {.write = write, .context = context}};
    bool wrapped = weft_trace.recorded > weft_trace.capacity;
    writer.count = wrapped ? weft_trace.capacity : (size_t)weft_trace.recorded;
    put_number(&writer, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"overwritten\":",
               (int64_t)(weft_trace.recorded - writer.count));
    put(&writer, "},\"traceEvents\":[\n"
                 "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,\"args\":{\"name\":\"weft\"}}");
    for (; writer.index < writer.count && writer.text.error == 0; writer.index++) {
        put_event(&writer, event_at(&writer, writer.index));
    }
    put(&writer, "\n]}\n");
    error = weft_text_flush(&writer.text);
    end_export();
    return error;
}

#else

int weft_trace_export(weft_write_t write, void *context)
{
    (void)write;
    (void)context;
    return -WEFT_ENOTSUP;
}

#endif

/* The fiber table. */
#include "snapshot.h"

enum column { ID, VCPU, STATE, PRIORITY, STACK, SWITCHES, CPU, LONGEST, DEADLINE, NAME, WAITS };

/* A column of no width is left out. */
static const struct {
    const char *heading;
    uint8_t width;
} columns[] = {
    [ID] = {"ID", 7},
    [VCPU] = {"VCPU", WEFT_PORT_MANY_VCPUS * 5},
    [STATE] = {"STATE", 10},
    [PRIORITY] = {"PRI", 13},
    [STACK] = {"STACK", 14},
    [SWITCHES] = {"SWITCHES", WEFT_INSIGHT * 10},
    [CPU] = {"CPU ms", WEFT_INSIGHT * 11},
    [LONGEST] = {"LONGEST ms", WEFT_INSIGHT * 11},
    [DEADLINE] = {"DUE IN ms", 11},
    [NAME] = {"NAME", 16},
    [WAITS] = {"WAITS FOR", 1},
};

static void print_deadline(struct weft_text *text, uint64_t deadline)
{
    if (deadline == UINT64_MAX) {
        weft_text_put(text, "-");
        return;
    }
    uint64_t now = weft_now();
    weft_text_put(text, deadline < now ? "-" : "");
    weft_text_thousandths(text, deadline < now ? now - deadline : deadline - now);
}

static void print_priority(struct weft_text *text, int priority)
{
    if (priority > WEFT_PRIORITY_MAX) {
        weft_text_put(text, "urgent:");
        priority -= WEFT_PRIORITY_URGENT(0);
    } else if (priority < WEFT_PRIORITY_MIN) {
        weft_text_put(text, "background:");
        priority -= WEFT_PRIORITY_BACKGROUND(0);
    } else if (priority < 0) {
        weft_text_put(text, "-");
        priority = -priority;
    }
    weft_text_number(text, (unsigned)priority);
}

static void print_cell(struct weft_text *text, const weft_fiber_info_t *info, enum column column)
{
    static const char *const states[] = {[WEFT_RUNNING] = "running",
                                         [WEFT_READY] = "ready",
                                         [WEFT_WAITING] = "waiting",
                                         [WEFT_DONE] = "done",
                                         [WEFT_SUSPENDED] = "suspended"};
    switch (column) {
    case ID:
        weft_text_number(text, (uint32_t)-info->fiber.id_); /* a handle holds it negated */
        break;
    case VCPU:
        weft_text_number(text, info->vcpu);
        break;
    case STATE:
        weft_text_put(text, info->preempted ? "preempted" : states[info->state]);
        break;
    case PRIORITY:
        print_priority(text, info->priority);
        break;
    case STACK:
        weft_text_number(text, info->stack_used);
        weft_text_put(text, "/");
        weft_text_number(text, info->stack_size);
        break;
    case SWITCHES:
        weft_text_number(text, info->switches);
        break;
    case CPU:
        weft_text_thousandths(text, info->cpu_ns / 1000U);
        break;
    case LONGEST:
        weft_text_thousandths(text, info->longest_turn_ns / 1000U);
        break;
    case DEADLINE:
        print_deadline(text, info->deadline);
        break;
    case NAME:
        weft_text_quoted(text, info->name);
        break;
    case WAITS:
        weft_text_put(text, info->wait_count == 0 ? "-" : "");
        weft_wait_print(text, info, true);
        break;
    }
}

/* The heading, if `info` is NULL. */
static int print_row(void *context, const weft_fiber_info_t *info)
{
    struct weft_text *text = context;
    size_t start = 0;
    for (enum column column = ID; column <= WAITS; column++) {
        if (columns[column].width == 0) {
            continue;
        }
        if (start != 0) {
            weft_text_tab(text, start);
        }
        if (info != NULL) {
            print_cell(text, info, column);
        } else {
            weft_text_put(text, columns[column].heading);
        }
        start += columns[column].width;
    }
    weft_text_put(text, "\n");
    return weft_text_flush(text);
}

void weft_observe_paint(char *base, char *top)
{
    weft_port_stack_paint(base, top);
}

int weft_fiber_info(weft_fiber_t fiber, weft_fiber_info_t *info)
{
    return info != NULL ? weft_snapshot_one(fiber, weft_port_stack_lowest, info) : -WEFT_EINVAL;
}

int weft_fibers_visit(int (*visit)(void *context, const weft_fiber_info_t *info), void *context)
{
    return visit != NULL ? weft_snapshot_all(weft_port_stack_lowest, visit, context) : -WEFT_EINVAL;
}

int weft_fibers_print(weft_write_t write, void *context)
{
    if (write == NULL) {
        return -WEFT_EINVAL;
    }
    struct weft_text text = {.write = write, .context = context};
    int error = WEFT_REGISTRY ? print_row(&text, NULL) : -WEFT_ENOTSUP;
    return error != 0 ? error : weft_fibers_visit(print_row, &text);
}

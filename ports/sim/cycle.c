/* A deadlock among some fibers: each waits, with no deadline, for a mutex, a write lock or the end
 * of the next. If nothing else can run either, deadlock.c reports it. So a cycle is only noted as
 * it closes, and is reported once the run turns out to go on. */
#include "../../kernel/core/wait.h"
#include "../../kernel/inspect/snapshot.h"
#include "steps.h"

#include <stdio.h>
#include <weft/panic.h>

/* For a run that goes on with no interrupt at all. */
#define PATIENCE_IN_SWITCHES 10000U

static weft_fiber_t suspect;
static unsigned switches_left; /* 0 if there is no suspect */

static bool is_blocked(weft_fiber_t fiber, weft_fiber_info_t *info)
{
    return weft_snapshot_one(fiber, NULL, info) == 0 && info->deadline == UINT64_MAX &&
           info->blocker.id_ != 0;
}

static bool is_in_cycle(weft_fiber_t first)
{
    weft_fiber_t fiber = first;
    weft_fiber_t mark = first; /* moves at powers of two, to get out of a cycle of others */
    weft_fiber_info_t info;
    for (size_t length = 1; is_blocked(fiber, &info); length++) {
        fiber = info.blocker;
        if (weft_fiber_equal(fiber, first) || weft_fiber_equal(fiber, mark)) {
            return weft_fiber_equal(fiber, first);
        }
        mark = (length & (length - 1)) == 0 ? fiber : mark;
    }
    return false;
}

/* Returns whether weft_interrupt could still end it. */
static bool report(void)
{
    struct weft_text text = {.write = weft_sim_write, .context = stderr};
    bool can_end = false;
    weft_fiber_t fiber = suspect;
    weft_fiber_info_t info;
    (void)fflush(stdout);
    weft_text_put(&text, "weft: deadlock: these fibers wait for each other\n");
    do {
        is_blocked(fiber, &info);
        can_end |= !weft_wait_is_uninterruptible(fiber.private_);
        weft_text_quoted(&text, info.name);
        weft_text_put(&text, " waits for ");
        weft_wait_print(&text, &info, false);
        weft_text_put(&text, "\n");
        fiber = info.blocker;
    } while (!weft_fiber_equal(fiber, suspect));
    weft_text_flush(&text);
    return can_end;
}

void weft_sim_report_cycle(void)
{
    if (switches_left == 0) {
        return;
    }
    switches_left = 0;
    weft_sim_freeze(true);
    int saved = *weft_errno();
    if (is_in_cycle(suspect) && !report()) {
        weft_sim_freeze(false);
        weft_panic_in(NULL, "deadlock in a cycle of fibers");
    }
    *weft_errno() = saved;
    weft_sim_freeze(false);
}

/* Rules out most waits without is_in_cycle's search of all fibers for each link: the fiber must
 * wait for another with no deadline, and have something that another could wait for. */
static bool may_close_cycle(const struct weft_fiber *fiber)
{
    static bool any_waited_for_writer; /* a fiber does not know which write locks it holds */
    weft_fiber_info_t info;
    info.wait_count = 0;
    struct weft_blocker_key blocker = weft_wait_describe(fiber, &info);
    any_waited_for_writer |= info.wait_count != 0 && fiber->wait->kind == WEFT_WAIT_RWLOCK;
    return weft_has_blocker(blocker) && info.deadline == UINT64_MAX &&
           (fiber->held != NULL || fiber->joiner != NULL || any_waited_for_writer);
}

void weft_sim_look_for_cycle(struct weft_fiber *leaving)
{
    if (switches_left == 1) {
        weft_sim_report_cycle();
    } else if (switches_left != 0) {
        switches_left--;
    }
    weft_sim_freeze(true);
    if (may_close_cycle(leaving) && is_in_cycle(weft_fiber_handle(leaving))) {
        suspect = weft_fiber_handle(leaving);
        switches_left = PATIENCE_IN_SWITCHES;
    }
    weft_sim_freeze(false);
}

void weft_sim_forget_cycle(void)
{
    switches_left = 0;
}

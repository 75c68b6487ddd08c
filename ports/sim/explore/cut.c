/* Cuts a failing run down by delta debugging: it takes away halves of the preemptions, then
 * quarters and so on, until no single one can go. */
#include "explore.h"

#include <string.h>

/* The search stops after this many times the limit of one run. */
#define PATIENCE 3

static const struct weft_sim_run *original;
static struct weft_sim_run *best;
static struct weft_sim_run *spare;

/* If so, that run becomes the best. */
static bool fails_alike(const struct weft_sim_plan *plan)
{
    weft_sim_run(spare, original->seed, plan, &original->seed);
    if (spare->status != original->status) {
        return false;
    }
    struct weft_sim_run *earlier = best;
    best = spare;
    spare = earlier;
    return true;
}

static bool can_drop(struct weft_sim_plan *plan, size_t from, size_t count)
{
    static struct weft_sim_plan trial;
    size_t rest = from + count < plan->count ? plan->count - from - count : 0;
    trial.exclusive = plan->exclusive;
    trial.count = from + rest;
    memcpy(trial.points, plan->points, from * sizeof trial.points[0]);
    memcpy(trial.points + from, plan->points + plan->count - rest, rest * sizeof trial.points[0]);
    if (!fails_alike(&trial)) {
        return false;
    }
    *plan = trial;
    return true;
}

static void shrink(struct weft_sim_plan *plan)
{
    double limit = weft_sim_real_seconds() + PATIENCE * (double)weft_sim_run_seconds;
    for (size_t chunk = plan->count; plan->count != 0;) {
        size_t before = plan->count;
        for (size_t from = 0; from < plan->count && weft_sim_real_seconds() < limit;) {
            from += can_drop(plan, from, chunk) ? 0 : chunk;
        }
        if (chunk == 1 && plan->count == before) {
            break;
        }
        chunk = (chunk + 1) / 2;
    }
}

const struct weft_sim_run *weft_sim_cut(const struct weft_sim_run *failed,
                                        struct weft_sim_plan *plan)
{
    plan->exclusive = false;
    plan->count = failed->stall_count;
    memcpy(plan->points, failed->stalls, sizeof failed->stalls);
    /* Each try would take the whole limit. */
    if (failed->status == WEFT_SIM_TIMED_OUT) {
        return failed;
    }
    original = failed;
    best = weft_sim_run_new();
    spare = weft_sim_run_new();
    if (!fails_alike(plan)) {
        return NULL;
    }
    /* First the stalls, so that a failure which needs none is shown with none. */
    shrink(plan);
    if (best->count <= WEFT_SIM_MOST_POINTS) {
        static struct weft_sim_plan all = {.exclusive = true};
        for (all.count = 0; all.count < best->count; all.count++) {
            all.points[all.count] = best->preemptions[all.count].point;
        }
        if (fails_alike(&all)) {
            *plan = all;
            shrink(plan);
        }
    }
    return best;
}

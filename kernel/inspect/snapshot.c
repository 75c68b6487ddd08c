#include "snapshot.h"

#if WEFT_REGISTRY

/* Finding a blocker means a search, so a walk stops looking once it has searched this many fibers.
 * Otherwise it could take time in the square of their number. */
#define SEARCH_STEPS (1UL << 22U)

/* A walk holds no lock between steps. It keeps its place with a block of its own in the vCPU's
 * list, which others tell from a fiber's by its `waiter.fiber`. */
struct walk {
    struct weft_vcpu *vcpu;
    struct weft_block *place; /* NULL until the walk has entered the list of `vcpu` */
    struct weft_block bookmark;
};

/* Keeps out all who could start, end or run a fiber of the vCPU, and leaves interrupts on. */
static weft_key_t lock_fibers(struct weft_vcpu *vcpu)
{
    weft_preempt_hold();
    return weft_vcpu_lock_threads(vcpu);
}

static void unlock_fibers(weft_key_t key)
{
    weft_vcpu_unlock_threads(key);
    weft_preempt_release();
}

/* An ISR may follow `next` at any point of these two. */
static void lift_bookmark(struct walk *walk)
{
    struct weft_block *mark = &walk->bookmark;
    if (walk->place == mark) {
        *mark->link = mark->next;
        if (mark->next != NULL) {
            mark->next->link = mark->link;
        }
        __atomic_signal_fence(__ATOMIC_RELEASE);
    }
    walk->place = NULL;
}

static void lay_bookmark(struct walk *walk, struct weft_block *after)
{
    /* An ISR may have caught the list in mid-change, and no fiber can end under it anyway. */
    if (weft_port_in_isr()) {
        walk->place = after;
        return;
    }
    struct weft_block *mark = &walk->bookmark;
    mark->fiber.waiter.fiber = NULL;
    mark->next = after->next;
    mark->link = &after->next;
    if (mark->next != NULL) {
        mark->next->link = &mark->next;
    }
    __atomic_signal_fence(__ATOMIC_RELEASE);
    after->next = mark;
    walk->place = mark;
}

static void begin_walk(struct walk *walk)
{
    walk->vcpu = weft_vcpu_next(NULL);
    walk->place = NULL;
}

/* Returns the next fiber under lock_fibers, or NULL. */
static struct weft_fiber *step(struct walk *walk, weft_key_t *key)
{
    for (; walk->vcpu != NULL; walk->vcpu = weft_vcpu_next(walk->vcpu)) {
        *key = lock_fibers(walk->vcpu);
        struct weft_block *block = walk->place != NULL ? walk->place->next : walk->vcpu->blocks;
        lift_bookmark(walk);
        block = walk->vcpu->id != 0 ? block : NULL; /* a fork leaves its parent's fibers listed */
        while (block != NULL && block->fiber.waiter.fiber == NULL) {
            block = block->next;
        }
        if (block != NULL) {
            lay_bookmark(walk, block);
            return &block->fiber;
        }
        unlock_fibers(*key);
    }
    return NULL;
}

static void end_walk(struct walk *walk)
{
    if (walk->vcpu != NULL) {
        weft_key_t key = lock_fibers(walk->vcpu);
        lift_bookmark(walk);
        unlock_fibers(key);
    }
}

/* A search, because a fiber may be read only while it is seen in a list. */
static WEFT_NOINLINE void find_blocker(struct weft_blocker_key blocker, weft_fiber_info_t *info,
                                       unsigned long *steps)
{
    if (!weft_has_blocker(blocker)) {
        return;
    }
    struct walk walk;
    begin_walk(&walk);
    weft_key_t key;
    struct weft_fiber *fiber;
    for (; *steps != 0 && info->blocker.id_ == 0 && (fiber = step(&walk, &key)) != NULL; --*steps) {
        if (fiber == blocker.owner || fiber->id == blocker.id ||
            (blocker.joiner != NULL && fiber->joiner == blocker.joiner)) {
            info->blocker = weft_fiber_handle(fiber);
            weft_name_copy(info->blocker_name, fiber->name);
        }
        unlock_fibers(key);
    }
    end_walk(&walk);
}

/* Releases the lock of `key`. */
static void describe(struct weft_vcpu *vcpu, struct weft_fiber *fiber, weft_key_t key,
                     weft_measure_t measure, weft_fiber_info_t *info, unsigned long *steps)
{
    *info = (weft_fiber_info_t){.fiber = weft_fiber_handle(fiber),
                                .vcpu = weft_vcpu_number(vcpu),
                                .state = weft_fiber_state_locked(vcpu, fiber),
                                .priority = weft_fiber_priority(fiber)};
    weft_name_copy(info->name, fiber->name);
    struct weft_blocker_key blocker = weft_wait_describe(fiber, info);
    if (info->state == WEFT_WAITING && info->wait_count == 0) {
        info->state = WEFT_READY; /* an ISR has just woken it */
    }
    info->preempted = fiber == weft_preempted_turn(vcpu);
    if (WEFT_INSIGHT) {
        weft_usage_describe(vcpu, fiber, info);
    }
    info->preempted = info->preempted && info->state == WEFT_READY;
    const char *top = (const char *)weft_block_of(fiber);
    info->stack_size = (size_t)(top - fiber->stack_base);
    if (measure != NULL) {
        info->stack_used = (size_t)(top - measure(fiber->stack_base, top));
    }
    unlock_fibers(key);
    find_blocker(blocker, info, steps);
}

int weft_snapshot_one(weft_fiber_t fiber, weft_measure_t measure, weft_fiber_info_t *info)
{
    weft_key_t key;
    struct weft_vcpu *vcpu = weft_handle_lock(fiber, &key);
    if (vcpu == NULL) {
        return -WEFT_ESRCH;
    }
    if (!WEFT_PORT_MANY_VCPUS) { /* measuring is too long a time to keep interrupts out */
        weft_preempt_hold();
        weft_port_unlock(key);
    }
    unsigned long steps = SEARCH_STEPS;
    describe(vcpu, fiber.private_, key, measure, info, &steps);
    return 0;
}

int weft_snapshot_all(weft_measure_t measure, int (*visit)(void *, const weft_fiber_info_t *),
                      void *context)
{
    struct walk walk;
    begin_walk(&walk);
    unsigned long steps = SEARCH_STEPS;
    int result = 0;
    weft_key_t key;
    struct weft_fiber *fiber;
    while (result == 0 && (fiber = step(&walk, &key)) != NULL) {
        weft_fiber_info_t info;
        describe(walk.vcpu, fiber, key, measure, &info, &steps);
        int begun = weft_callback_begin();
        result = visit(context, &info);
        weft_callback_end(begun);
    }
    end_walk(&walk);
    return result;
}

#else

int weft_snapshot_one(weft_fiber_t fiber, weft_measure_t measure, weft_fiber_info_t *info)
{
    (void)fiber;
    (void)measure;
    (void)info;
    return -WEFT_ENOTSUP;
}

int weft_snapshot_all(weft_measure_t measure, int (*visit)(void *, const weft_fiber_info_t *),
                      void *context)
{
    (void)measure;
    (void)visit;
    (void)context;
    return -WEFT_ENOTSUP;
}

#endif

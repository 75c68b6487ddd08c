#include "draft.h"
#include "interrupt.h"

#include <weft/group.h>

/* The extension of a member. The members form a ring, which the group knows by the oldest. */
struct weft_member {
    weft_group_t *group;
    struct weft_fiber *fiber;
    struct weft_member *next;
    struct weft_member *prev;
    weft_exit_hook_t hook; /* last */
};

static struct weft_member *member_of(const struct weft_fiber *fiber)
{
    return weft_fiber_extension(fiber, sizeof(struct weft_member));
}

/* The member leaves the ring before its stack is freed, and the count only afterwards. */
static void leave(struct weft_fiber *fiber)
{
    const struct weft_member *member = member_of(fiber);
    weft_group_t *group = member->group;
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    member->prev->next = member->next;
    member->next->prev = member->prev;
    if (group->members_ == member) {
        group->members_ = member->next != member ? member->next : NULL;
    }
    weft_port_unlock(key);

    weft_fiber_finish(fiber);

    key = weft_port_lock(&group->queue_.lock);
    if (--group->count_ == 0) {
        weft_waitq_wake_all(&group->queue_, key, 0);
    } else {
        weft_port_unlock(key);
    }
}

void weft_group_init(weft_group_t *group)
{
    *group = (weft_group_t)WEFT_GROUP_INIT;
}

static void admit(weft_group_t *group, struct weft_fiber *fiber)
{
    struct weft_member *member = member_of(fiber);
    member->group = group;
    member->fiber = fiber;

    weft_key_t key = weft_port_lock(&group->queue_.lock);
    struct weft_member *oldest = group->members_ != NULL ? group->members_ : member;
    member->prev = oldest != member ? oldest->prev : member;
    member->next = oldest;
    member->prev->next = member;
    oldest->prev = member;
    group->members_ = oldest;
    group->count_++;
    if (group->shut_down_) {
        weft_fiber_shut_down(fiber);
    }
    weft_port_unlock(key);
}

int weft_group_spawn_(weft_group_t *group, weft_fiber_t *out, weft_entry_t entry, void *arg,
                      const weft_options_t *options)
{
    if (group == NULL) {
        return -WEFT_EINVAL;
    }
    int error = weft_prepare_spawn();
    if (error != 0) {
        return error;
    }
    weft_preempt_hold();
    struct weft_fiber *fiber;
    error = weft_fiber_create(&fiber, entry, arg, options, sizeof(struct weft_member));
    if (error == 0) {
        admit(group, fiber);
        weft_fiber_start(fiber, leave, out);
    }
    weft_preempt_release();
    return error;
}

_Static_assert(sizeof(struct weft_member) <= WEFT_DRAFT_EXTENSION, "any draft can be a member");

/* Flattened, so that `admit` keeps one caller and a program with no drafts pays nothing. */
__attribute__((flatten)) void weft_draft_start_in(weft_draft_t *draft, weft_group_t *group,
                                                  weft_fiber_t *out, weft_entry_t entry)
{
    weft_preempt_hold();
    struct weft_fiber *fiber = weft_draft_create(draft, entry);
    admit(group, fiber);
    weft_fiber_start(fiber, leave, out);
    weft_preempt_release();
}

static bool is_member(const struct weft_fiber *fiber, const weft_group_t *group)
{
    return fiber != NULL && weft_fiber_exit_hook(fiber) == leave &&
           member_of(fiber)->group == group;
}

static int await_members(weft_group_t *group, weft_deadline_t deadline, bool interruptible)
{
    if (group == NULL) {
        return -WEFT_EINVAL;
    }
    if (is_member(weft_fiber_here(), group)) {
        return -WEFT_EDEADLK;
    }
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    if (group->count_ == 0) {
        weft_port_unlock(key);
        return 0;
    }
    group->queue_.kind = WEFT_WAIT_GROUP;
    return interruptible ? weft_wait_until(&group->queue_, key, deadline, NULL)
                         : weft_wait_uninterruptibly(&group->queue_, key);
}

int weft_group_wait(weft_group_t *group, weft_deadline_t deadline)
{
    return weft_deadline_misplaced(deadline) ? -WEFT_EPERM : await_members(group, deadline, true);
}

int weft_group_join(weft_group_t *group)
{
    return weft_in_fiber() ? await_members(group, WEFT_FOREVER, false) : -WEFT_EPERM;
}

void weft_group_shutdown(weft_group_t *group)
{
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    group->shut_down_ = true;
    for (const struct weft_member *member = group->members_; member != NULL;
         member = member->next != group->members_ ? member->next : NULL) {
        weft_fiber_shut_down(member->fiber);
        weft_waitq_pause(key); /* no ISR changes the ring */
    }
    weft_port_unlock(key);
    weft_port_take_request();
    if (weft_vcpu_here() != NULL) {
        weft_remote_flush(weft_port_vcpu());
    }
}

size_t weft_group_count(weft_group_t *group)
{
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    size_t count = group->count_;
    weft_port_unlock(key);
    return count;
}

#include "wait.h"

#include <weft/group.h>

/* The annex of a member. */
struct weft_member {
    weft_group_t *group;
    struct weft_fiber *fiber;
    struct weft_member *next;
    struct weft_member **link;
    struct weft_exit_hook hook; /* last */
};

static struct weft_member *member_of(const struct weft_fiber *fiber)
{
    return weft_fiber_annex(fiber, sizeof(struct weft_member));
}

/* The member leaves the list before its stack is freed, and the count only afterwards. */
static void leave(struct weft_fiber *fiber)
{
    const struct weft_member *member = member_of(fiber);
    weft_group_t *group = member->group;
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    *member->link = member->next;
    if (member->next != NULL) {
        member->next->link = member->link;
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

/* Under the group's lock. */
static bool shut_down(struct weft_fiber *fiber)
{
    weft_key_t key;
    bool claimed = weft_shutdown_locked(weft_fiber_lock_inner(fiber, &key), fiber);
    weft_port_unlock_among_fibers(key);
    return claimed;
}

void weft_group_init(weft_group_t *group)
{
    *group = (weft_group_t)WEFT_GROUP_INIT;
}

int weft_group_spawn(weft_group_t *group, weft_fiber_t *out, weft_entry_t entry, void *arg,
                     const weft_options_t *options)
{
    struct weft_fiber *fiber;
    int error = group != NULL
                    ? weft_fiber_create(&fiber, entry, arg, options, sizeof(struct weft_member))
                    : -EINVAL;
    if (error != 0) {
        return error;
    }
    struct weft_member *member = member_of(fiber);
    member->group = group;
    member->fiber = fiber;
    member->link = &group->members_;
    weft_fiber_set_hook(fiber, leave);

    weft_key_t key = weft_port_lock(&group->queue_.lock);
    member->next = group->members_;
    if (member->next != NULL) {
        member->next->link = &member->next;
    }
    group->members_ = member;
    group->count_++;
    if (group->shut_down_) {
        shut_down(fiber);
    }
    weft_port_unlock(key);
    if (out != NULL) {
        *out = weft_fiber_handle(fiber);
    }
    return 0;
}

static bool is_member(const struct weft_fiber *fiber, const weft_group_t *group)
{
    return fiber != NULL && (fiber->traits & WEFT_TRAIT_HOOKED) != 0 &&
           member_of(fiber)->hook.run == leave && member_of(fiber)->group == group;
}

int weft_group_wait(weft_group_t *group, weft_deadline_t deadline)
{
    if (weft_deadline_misplaced(deadline)) {
        return -EPERM;
    }
    if (group == NULL) {
        return -EINVAL;
    }
    if (is_member(weft_fiber_here(), group)) {
        return -EDEADLK;
    }
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    if (group->count_ == 0) {
        weft_port_unlock(key);
        return 0;
    }
    group->queue_.kind = WEFT_WAIT_GROUP;
    return weft_wait(&group->queue_, key, deadline, NULL);
}

int weft_group_join(weft_group_t *group)
{
    if (!weft_port_in_fiber()) {
        return -EPERM;
    }
    struct weft_fiber *self = weft_wait_steadfastly();
    int result = weft_group_wait(group, WEFT_FOREVER);
    weft_wait_normally(self);
    return result;
}

void weft_group_shutdown(weft_group_t *group)
{
    struct weft_fiber *claimed = NULL;
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    group->shut_down_ = true;
    for (const struct weft_member *member = group->members_; member != NULL;
         member = member->next) {
        if (shut_down(member->fiber)) {
            weft_chain_prepend(&claimed, member->fiber); /* the list is newest first */
        }
        weft_port_pause(key); /* no ISR changes the list */
    }
    weft_wake_chain(key, claimed, -ECANCELED);
}

size_t weft_group_count(weft_group_t *group)
{
    weft_key_t key = weft_port_lock(&group->queue_.lock);
    size_t count = group->count_;
    weft_port_unlock(key);
    return count;
}

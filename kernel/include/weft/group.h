/* Fiber groups. All zero is a valid, empty one. A member stays one until it ends, on any vCPU.
 * Only a wait or join of the group says that it may be freed; joining its members does not. */
#ifndef WEFT_GROUP_H
#define WEFT_GROUP_H

#include <weft/fiber.h>
#include <weft/private/inline.h>

WEFT_BEGIN_C

typedef struct {
    struct weft_waitq queue_;
    struct weft_member *members_;
    size_t count_;
    bool shut_down_;
} weft_group_t;

#define WEFT_GROUP_INIT                                                                            \
    {                                                                                              \
        WEFT_WAITQ_INIT, NULL, 0, false                                                            \
    }

void weft_group_init(weft_group_t *group);

int weft_group_spawn_(weft_group_t *group, weft_fiber_t *out, weft_entry_t entry, void *arg,
                      const weft_options_t *options);

/* weft_spawn, with the new fiber as a member. */
WEFT_INLINE int weft_group_spawn(weft_group_t *group, weft_fiber_t *out, weft_entry_t entry,
                                 void *arg, const weft_options_t *options)
{
    int error = weft_use_priority_of_(options);
    return error != 0 ? error : weft_group_spawn_(group, out, entry, arg, options);
}

/* Waits until there is no member. The stacks of the detached ones are then free, and so is the
 * group. -EDEADLK if the caller is a member. */
int weft_group_wait(weft_group_t *group, weft_deadline_t deadline);

/* Fiber. The same, with no deadline; it cannot be interrupted. */
int weft_group_join(weft_group_t *group);

/* Anywhere. Shuts down every member, and every later one until the group is initialised again. */
void weft_group_shutdown(weft_group_t *group);

/* Anywhere. The members that there are now. */
size_t weft_group_count(weft_group_t *group);

WEFT_END_C

#endif

#include "wait_scene.h"

static const char *const kind_names[KINDS] = {"sem",   "send",   "front", "recv",  "events",
                                              "pool",  "select", "cond",  "mutex", "read",
                                              "write", "group",  "join"};

void scene_expect(const struct scene *scene, int line, intptr_t actual, intptr_t expected)
{
    if (actual != expected) {
        test_fail(__FILE__, line, kind_names[scene->kind]);
    }
}

static int wait_in_select(struct scene *scene, weft_deadline_t deadline)
{
    int item;
    weft_case_t cases[2];
    cases[0] = weft_case_take(&scene->objects.sem);
    cases[1] = weft_case_recv(&scene->objects.chan, &item);
    return weft_select(cases, 2, deadline);
}

static int wait_on_cond(struct scene *scene, weft_deadline_t deadline)
{
    int result = weft_mutex_lock_until(&scene->objects.mutex, WEFT_NO_WAIT);
    if (result == 0) {
        result = weft_cond_wait(&scene->objects.cond, &scene->objects.mutex, deadline);
        weft_mutex_unlock(&scene->objects.mutex);
    }
    return result;
}

static int pass_through_lock(struct scene *scene, weft_deadline_t deadline)
{
    weft_rwlock_t *rwlock = &scene->objects.rwlock;
    int result = scene->kind == MUTEX  ? weft_mutex_lock_until(&scene->objects.mutex, deadline)
                 : scene->kind == READ ? weft_rwlock_read(rwlock, deadline)
                                       : weft_rwlock_write(rwlock, deadline);
    if (result == 0 && scene->kind == MUTEX) {
        weft_mutex_unlock(&scene->objects.mutex);
    } else if (result == 0) {
        weft_rwlock_unlock(rwlock);
    }
    return result;
}

int scene_wait(void *arg)
{
    struct scene *scene = arg;
    weft_deadline_t deadline = scene->deadline;
    int item = 0;
    void *block;
    switch (scene->kind) {
    case SEM:
        return weft_sem_take(&scene->objects.sem, deadline);
    case SEND:
        return weft_chan_send(&scene->objects.chan, &item, deadline);
    case FRONT:
        return weft_chan_send_front(&scene->objects.chan, &item, deadline);
    case RECV:
        return weft_chan_recv(&scene->objects.chan, &item, deadline);
    case EVENTS:
        return weft_events_wait(&scene->objects.events, 1, WEFT_EVENTS_CONSUME, NULL, deadline);
    case POOL:
        return weft_pool_alloc(&scene->objects.pool, &block, deadline);
    case SELECT:
        return wait_in_select(scene, deadline);
    case COND:
        return wait_on_cond(scene, deadline);
    case GROUP:
        return weft_group_wait(&scene->objects.group, deadline);
    case JOIN:
        return weft_join_until(scene->awaited, NULL, deadline);
    default:
        return pass_through_lock(scene, deadline);
    }
}

int scene_release(void *arg)
{
    struct scene *scene = arg;
    int item = 0;
    switch (scene->kind) {
    case SEND:
    case FRONT:
        return weft_chan_recv(&scene->objects.chan, &item, WEFT_NO_WAIT);
    case RECV:
        return weft_chan_send(&scene->objects.chan, &item, WEFT_NO_WAIT);
    case EVENTS:
        weft_events_set(&scene->objects.events, 1);
        return 0;
    case POOL:
        return weft_pool_free(&scene->objects.pool, scene->block);
    case COND:
        weft_cond_signal(&scene->objects.cond);
        return 0;
    case MUTEX:
        weft_mutex_unlock(&scene->objects.mutex);
        return 0;
    case READ:
    case WRITE:
        weft_rwlock_unlock(&scene->objects.rwlock);
        return 0;
    case GROUP:
    case JOIN:
        EXPECT(give_sem(&scene->objects.sem), 0);
        return weft_yield_to(scene->awaited);
    default:
        return give_sem(&scene->objects.sem);
    }
}

/* The objects start as all zero, which the headers promise is valid. */
static void prepare(struct scene *scene)
{
    CHECK_OK(weft_chan_init(&scene->objects.chan, &scene->slot, sizeof scene->slot, 1));
    CHECK_EQ(weft_pool_init(&scene->objects.pool, scene->block, sizeof scene->block, 8), 1);
    weft_options_t options = {.pool = test_pool, .joinable = scene->kind == JOIN};
    switch (scene->kind) {
    case SEND:
    case FRONT:
    case POOL:
        EXPECT(scene_wait(scene), 0);
        break;
    case MUTEX:
        weft_mutex_lock(&scene->objects.mutex);
        break;
    case READ:
        EXPECT(weft_rwlock_write(&scene->objects.rwlock, WEFT_NO_WAIT), 0);
        break;
    case WRITE:
        EXPECT(weft_rwlock_read(&scene->objects.rwlock, WEFT_NO_WAIT), 0);
        break;
    case GROUP:
    case JOIN:
        EXPECT(weft_group_spawn(&scene->objects.group, &scene->awaited, await_sem,
                                &scene->objects.sem, &options),
               0);
        run_until_blocked(scene->awaited);
        break;
    default:
        break;
    }
}

/* Each trial gets a wait with a deadline, and one without. */
void scene_try_kinds_below(enum kind end, void (*trial)(struct scene *scene))
{
    for (unsigned i = 0; i < 2U * end; i++) {
        struct scene scene = {.kind = (enum kind)(i / 2)};
        prepare(&scene);
        scene.deadline = i % 2 == 0 ? WEFT_FOREVER : weft_after(LONG_US);
        trial(&scene);
    }
}

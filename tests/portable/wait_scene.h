/* One way to begin and to end every kind of wait, for waits.c. */
#ifndef PORTABLE_WAIT_SCENE_H
#define PORTABLE_WAIT_SCENE_H

#include "support.h"

enum kind {
    /* Any context can release these, one waiter at a time. */
    SEM,
    SEND,
    FRONT,
    RECV,
    EVENTS,
    POOL,
    SELECT,
    COND,
    /* One release lets every waiter through in turn. */
    MUTEX,
    READ,
    WRITE,
    GROUP,
    JOIN,
    KINDS
};

/* Objects on which the wait of `kind` blocks until scene_release. */
struct scene {
    enum kind kind;
    weft_deadline_t deadline;
    struct {
        weft_sem_t sem;
        weft_chan_t chan;
        weft_events_t events;
        weft_pool_t pool;
        weft_cond_t cond;
        weft_mutex_t mutex;
        weft_rwlock_t rwlock;
        weft_group_t group;
    } objects;
    int slot;
    weft_fiber_t awaited;
    _Alignas(WEFT_POOL_ALIGN) char block[WEFT_POOL_SIZE(1, 8)];
};

int scene_wait(void *arg);
int scene_release(void *arg);
void scene_try_kinds_below(enum kind end, void (*trial)(struct scene *scene));

/* A check that names the kind. */
void scene_expect(const struct scene *scene, int line, intptr_t actual, intptr_t expected);
#define EXPECT(actual, expected) scene_expect(scene, __LINE__, actual, expected)

#endif

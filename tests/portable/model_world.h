/* The model beside the kernel's objects that it stands for, and the waits that go to both. */
#ifndef PORTABLE_MODEL_WORLD_H
#define PORTABLE_MODEL_WORLD_H

#include "model.h"
#include "support.h"

struct world {
    struct model model;
    weft_fiber_t fibers[ACTORS];
    unsigned refusals[ACTORS];
    struct actor *yielder;
    struct actor *yielded_to;
    bool banded;
    unsigned steps_left;

    weft_sem_t sem;
    weft_chan_t chans[MODEL_CHANS];
    weft_events_t events;
    weft_pool_t pool;
    weft_mutex_t mutex;
    weft_mutex_t cond_mutex;
    weft_cond_t cond;
    void *blocks[MODEL_BLOCKS];
    unsigned block_count;
    uint8_t buffer[MODEL_BUFFER];
    _Alignas(WEFT_POOL_ALIGN) char memory[WEFT_POOL_SIZE(MODEL_BLOCKS, 1)];
};

extern struct world *world;
extern struct model *model;

static inline size_t index_of(const struct actor *actor)
{
    return (size_t)(actor - model->actors);
}

static inline weft_fiber_t fiber_of(const struct actor *actor)
{
    return world->fibers[index_of(actor)];
}

static inline bool is_over(void)
{
    return world->steps_left == 0;
}

static inline bool deadlines_pass(void)
{
    return !world->banded && !test_is_preempting();
}

/* After any call: the model must agree that `self` has the CPU. */
void world_check_turn(const struct actor *self);

/* Picks an operation below `below`, or two for a select. */
void world_choose_wants(struct actor *self, unsigned below);

/* Makes the call that `self` has chosen. An interrupt borrows the record of the running fiber. */
int world_wait(struct actor *self, uint64_t deadline);

#endif

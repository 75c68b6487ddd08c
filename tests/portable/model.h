/* A reference model of one vCPU and its objects, which model_test.c runs beside the kernel. It has
 * no queues: each fiber has a ticket, and the first of any set of them is the one with the highest
 * priority and then the oldest ticket. */
#ifndef PORTABLE_MODEL_H
#define PORTABLE_MODEL_H

#include <weft.h>

#define ACTORS 5
#define MODEL_SEM_MAX 3U
#define MODEL_BLOCKS 2U
#define MODEL_CHANS 2U
#define MODEL_BUFFER 2U /* the capacity of channel 0; channel 1 is a rendezvous */

/* The first four can be cases of a select. */
enum operation { TAKE, SEND, RECV, AWAIT, ALLOC, COND, SLEEP, LOCK, JOIN };

struct want {
    uint8_t operation;
    uint8_t which; /* a channel, an event mode, or the actor to join */
    uint8_t value; /* an item or an event mask */
};

struct outcome {
    int result;
    uint8_t index; /* of the want that took effect */
    uint8_t value; /* the item received or the flags matched */
};

/* POSTED is woken from outside, and not yet in the run queue. */
enum actor_state { READY, POSTED, WAITING, DONE };

struct actor {
    uint64_t deadline;
    int32_t ticket;
    struct outcome outcome;
    int base;
    int priority;
    int pending;
    struct want wants[2];
    uint8_t want_count;
    uint8_t state;
    bool shut_down;
    bool suspended;
    bool keeps_cpu; /* it has disabled preemption */
};

struct model_chan {
    uint8_t items[MODEL_BUFFER];
    uint8_t count;
    bool closed;
};

struct model {
    struct actor actors[ACTORS];
    struct actor *owner;   /* of the mutex */
    struct actor *running; /* NULL once it has given up the CPU */
    struct actor *turn;    /* cooperative, and has not given up the CPU */
    struct model_chan chans[MODEL_CHANS];
    int32_t tickets;
    unsigned permits;
    unsigned flags;
    unsigned blocks_out;
    bool outside; /* the caller is an interrupt */
};

/* Waits. A want is applied only if it can take effect. */
bool model_can(struct model *model, struct want want);
struct outcome model_apply(struct model *model, struct actor *self, struct want want);
/* Returns the error with which an interrupt or shutdown refuses the wait, or 0 having blocked. */
int model_block(struct model *model, struct actor *self, uint64_t deadline);

/* Calls that never wait. */
int model_give(struct model *model, unsigned count);
void model_close(struct model *model, unsigned which);
void model_set(struct model *model, unsigned flags);
void model_free(struct model *model);
void model_signal(struct model *model, bool all);
void model_unlock(struct model *model);
void model_interrupt(struct model *model, struct actor *target, int code);
int model_suspend(struct model *model, struct actor *target);
void model_resume(struct model *model, struct actor *target);
void model_shutdown(struct model *model, struct actor *target, bool on);
void model_set_priority(struct model *model, struct actor *target, int priority);
void model_spawn(struct model *model, struct actor *actor, int priority);
void model_exit(struct model *model, struct actor *self);

/* The steps of a switch, in order. */
void model_admit_posted(struct model *model);
struct actor *model_first_to_expire(struct model *model);
void model_expire(struct model *model, struct actor *actor);
void model_go_to_the_back(struct model *model, struct actor *actor);
void model_give_up_cpu(struct model *model);
void model_offer_turn(struct model *model, struct actor *actor);
/* After any call: who has the CPU from now on. */
struct actor *model_next_to_run(struct model *model);

/* Whether a suspension has taken effect. */
bool model_is_stopped(const struct model *model, const struct actor *actor);

#endif

/* The torture test. Workers on several vCPUs, and plain threads, take seeded random steps on shared
 * objects. A step gives back whatever it took, so a wait with no deadline is bound to end. */
#ifndef TORTURE_H
#define TORTURE_H

#include "crew.h"

#include <weft/linux.h>

#define MOST_VCPUS 8
#define FIBERS_PER_VCPU 4
#define PLAIN_THREADS 2
#define MOST_WORKERS (MOST_VCPUS * FIBERS_PER_VCPU + PLAIN_THREADS)
#define CHANNELS 3

struct worker {
    _Alignas(64) uint32_t seed;
    uint32_t index;
    bool is_fiber;
    weft_fiber_t fiber;
    uint64_t operations;   /* anyone reads it */
    const char *step;      /* anyone reads it; NULL once the worker has finished */
    bool owes_interrupt;   /* its one sender sets this, and its delivery clears it */
    bool has_been_stopped; /* someone has shut it down at least once */
    uint64_t deadline;     /* of its latest wait */
    uint64_t sent;
    uint64_t sent_sum;
    uint64_t received_sum;
    uint64_t last_received[CHANNELS][MOST_WORKERS];
};

struct torture {
    weft_scheduler_t *scheduler;
    unsigned vcpu_count;
    unsigned fiber_count; /* the first workers are the fibers */
    unsigned worker_count;
    weft_vcpu_t vcpus[MOST_VCPUS];
    struct worker workers[MOST_WORKERS];
};
extern struct torture torture;

static inline uint32_t pick(struct worker *worker, uint32_t bound)
{
    return test_random(&worker->seed, bound);
}

/* An operation is one call of Weft whose result is checked, here or by a later step. */
static inline void count(struct worker *worker, unsigned operations)
{
    STORE(worker->operations, worker->operations + operations);
}

/* No wait, a short one, or for ever if the wait `must_end`. A plain thread never waits. */
weft_deadline_t torture_deadline(struct worker *worker, bool must_end);

/* Counts a wait, and checks that a failure had a cause. */
bool torture_succeeded(struct worker *worker, int result);

/* Sometimes lets others in, by yielding, sleeping or moving, while the worker holds something. */
void torture_linger(struct worker *worker);

weft_vcpu_t torture_any_vcpu(struct worker *worker);

/* From WEFT_PRIORITY_MIN to WEFT_PRIORITY_MAX. */
int8_t torture_any_priority(struct worker *worker);

/* torture_objects.c */
void torture_objects_prepare(void);
void torture_objects_audit(void);
void step_semaphore(struct worker *worker);
void step_channel(struct worker *worker);
void step_select(struct worker *worker);
void step_events(struct worker *worker);
void step_pool(struct worker *worker);
void step_mutex(struct worker *worker);
void step_cond(struct worker *worker);
void step_rwlock(struct worker *worker);

/* torture_fibers.c */
void torture_fibers_audit(void);
void step_disturb(struct worker *worker);
void step_child(struct worker *worker);
void step_group(struct worker *worker);
void step_timer(struct worker *worker);

/* torture_server.c */
void torture_server_prepare(void);
void torture_server_audit(void);
void step_task(struct worker *worker);
void step_pipe(struct worker *worker);
void step_close(struct worker *worker);
void step_offload(struct worker *worker);

#endif

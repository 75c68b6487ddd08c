/* A scheduler runs tasks on a set of vCPU threads. Each task gets a fiber of its own when it
 * starts, and may block. Until then it waits in a vCPU's backlog and holds no stack.
 *
 * These calls work anywhere unless they say otherwise. One that has to wait blocks only the fiber,
 * or on a plain thread, the thread. */
#ifndef WEFT_SCHEDULER_H
#define WEFT_SCHEDULER_H

#include <weft/fiber.h>

WEFT_BEGIN_C

/* In place of a vCPU's index. Such a task may move to any vCPU until it starts; any other is
 * pinned. */
#define WEFT_ANY_VCPU (-1)

#define WEFT_MAX_VCPUS 1024U
#define WEFT_DEFAULT_BACKLOG ((size_t)1 << 20U)

typedef struct weft_scheduler weft_scheduler_t;

/* NULL or all zero gives the defaults. */
typedef struct {
    const char *name;  /* copied; its threads are called name-0, name-1 and so on */
    unsigned vcpus;    /* 0: the cores that the caller may run on, within its CPU quota */
    bool use_caller;   /* the creating thread is vCPU 0, and does its share inside stop */
    size_t backlog;    /* the most tasks that wait on one vCPU; 0: WEFT_DEFAULT_BACKLOG */
    size_t stack_size; /* for tasks that ask for none; 0: as for any fiber */
} weft_scheduler_options_t;

typedef struct {
    weft_entry_t entry;
    void *arg;
} weft_task_t;

/* Starts no thread yet. -EINVAL for bad options, or -ENOMEM. */
int weft_scheduler_create(weft_scheduler_t **out, const weft_scheduler_options_t *options);

/* Starts every thread, or none: after -EAGAIN, -EMFILE or -ENOMEM no task has run, and it may be
 * called again. -EALREADY if it has been started. */
int weft_scheduler_start(weft_scheduler_t *scheduler);

/* Queues task(arg), before or after the start. While the backlog is full it waits, and cannot be
 * interrupted. It gives -EAGAIN instead where that wait might never end: before the start, on the
 * creating thread for a vCPU 0 that is not yet running, and in a timer callback with no fiber.
 * -ESHUTDOWN once stop has been called, unless the caller runs in the scheduler. */
int weft_scheduler_submit(weft_scheduler_t *scheduler, weft_entry_t task, void *arg, int vcpu);

/* The same with fiber options, which may be NULL, and a deadline for the wait. The options and any
 * arg_size bytes are copied now; joinable is ignored. */
int weft_scheduler_submit_with(weft_scheduler_t *scheduler, weft_entry_t task, void *arg, int vcpu,
                               const weft_options_t *options, weft_deadline_t deadline);

/* Queues tasks in order, and returns how many. That is fewer than `count` only if an error stopped
 * it part of the way; an error before the first is returned. */
int weft_scheduler_submit_batch(weft_scheduler_t *scheduler, const weft_task_t *tasks, size_t count,
                                int vcpu, weft_deadline_t deadline);

/* Submits, waits for the task to end, and stores its result unless `result` is NULL. It cannot be
 * interrupted. -EAGAIN, with nothing queued, where a wait in submit would give that. */
int weft_scheduler_call(weft_scheduler_t *scheduler, weft_entry_t task, void *arg, int vcpu,
                        void **result);

/* vCPU. Moves the caller, or a ready fiber of the caller's vCPU, into the scheduler. -EAGAIN if
 * that vCPU is not yet running, -ESHUTDOWN as for submit; otherwise as weft_migrate. */
int weft_scheduler_adopt(weft_scheduler_t *scheduler, weft_fiber_t fiber, int vcpu);

/* Refuses tasks from outside, starts the scheduler if need be, and returns once every task has
 * ended and its vCPUs have no fiber and no armed timer left. It may be called again. -EDEADLK from
 * within the scheduler. With use_caller, -EPERM from another thread and -EBUSY inside weft_run. */
int weft_scheduler_stop(weft_scheduler_t *scheduler);

/* weft_scheduler_stop until the deadline. Then it does weft_scheduler_cancel and gives -ETIMEDOUT:
 * at once, or with use_caller when the tasks have ended. An interrupt gives -code and cancels
 * nothing. */
int weft_scheduler_drain(weft_scheduler_t *scheduler, weft_deadline_t deadline);

/* Does weft_shutdown to every fiber on the scheduler's vCPUs, and to each that starts or arrives
 * there later, and cancels their timers. It does not wait, so a task may call it. */
int weft_scheduler_cancel(weft_scheduler_t *scheduler);

/* weft_scheduler_cancel and then weft_scheduler_stop. From the wrong place it does neither. */
int weft_scheduler_shutdown(weft_scheduler_t *scheduler);

/* Stops the scheduler if need be, and frees it; NULL is ignored. It panics where stop would be
 * refused. Tasks are lost only if there are no resources to start a vCPU for them. */
void weft_scheduler_destroy(weft_scheduler_t *scheduler);

/* The scheduler that the caller's vCPU belongs to, or NULL. */
weft_scheduler_t *weft_scheduler_self(void);

/* The index of the caller's vCPU in its scheduler, or -ESRCH. */
int weft_scheduler_vcpu_index(void);

unsigned weft_scheduler_vcpu_count(const weft_scheduler_t *scheduler);
const char *weft_scheduler_name(const weft_scheduler_t *scheduler);

/* The tasks that have been accepted and have not started. */
size_t weft_scheduler_backlog(const weft_scheduler_t *scheduler);

/* Fiber. While on, the caller may move to an idle vCPU of its scheduler at any yield or blocking
 * call, so none of its functions may use errno or another thread-local on both sides of one. */
int weft_set_stealable(bool on);

WEFT_END_C

#endif

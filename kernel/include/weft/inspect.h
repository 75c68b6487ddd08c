/* The fiber table: which fibers exist, and what each is doing.
 *
 * Linking weft_fiber_info, weft_fibers_visit or weft_fibers_print makes every spawn prepare its
 * stack for the high-water mark; on a host, only once one has been called. On Cortex-M, a build
 * with WEFT_REGISTRY=0 keeps no list of fibers, and every call here gives -ENOTSUP. */
#ifndef WEFT_INSPECT_H
#define WEFT_INSPECT_H

#include <weft/fiber.h>

WEFT_BEGIN_C

/* Names are copied into this many bytes, with the terminator. One that is cut ends in "...". */
#define WEFT_NAME_SIZE 32U
#define WEFT_WAITS_SHOWN 4U

/* Takes all `size` bytes, which have no terminator. A negative result ends the output, and is the
 * result of the call that made it. It may block if its caller may, and must return. */
typedef int (*weft_write_t)(void *context, const char *text, size_t size);

typedef struct {
    const char *kind;   /* "semaphore", "mutex", "sleep" and so on */
    const void *object; /* the program's object, or NULL if the wait has none */
    int descriptor;     /* on Linux, the one that it waits for; otherwise -1 */
} weft_wait_info_t;

/* A copy, which stays valid whatever becomes of the fiber. */
typedef struct {
    weft_fiber_t fiber;
    char name[WEFT_NAME_SIZE];
    unsigned vcpu; /* from 0 */
    weft_state_t state;
    bool
        preempted; /* ready, in mid-turn; without WEFT_INSIGHT, known only of a cooperative fiber */
    int priority;  /* in force, so perhaps inherited */
    size_t wait_count; /* 0 unless it waits; a select may have more than are shown */
    weft_wait_info_t waits[WEFT_WAITS_SHOWN];
    uint64_t deadline;    /* of the wait, on the clock of weft_now; UINT64_MAX is none */
    weft_fiber_t blocker; /* the mutex's owner, the writer, or who is joined; or all zero */
    char blocker_name[WEFT_NAME_SIZE];
    size_t stack_size;
    size_t stack_used; /* the high-water mark */
    /* 0 without WEFT_INSIGHT. A turn lasts until the fiber yields or blocks. It goes on after a
     * preemption, whose time is not counted. */
    uint64_t switches;
    uint64_t cpu_ns;
    uint64_t longest_turn_ns;
} weft_fiber_info_t;

/* Anywhere. -ESRCH for a stale handle. */
int weft_fiber_info(weft_fiber_t fiber, weft_fiber_info_t *info);

/* Anywhere. Calls `visit` for each fiber of every vCPU that has not ended, newest first, with no
 * lock held. It may block if the caller may, and must return; a result other than 0 ends the walk
 * and is returned. A fiber that starts, ends or migrates meanwhile may be missed or seen twice. */
int weft_fibers_visit(int (*visit)(void *context, const weft_fiber_info_t *info), void *context);

/* Anywhere. Writes a heading and a line for each fiber. */
int weft_fibers_print(weft_write_t write, void *context);

/* Anywhere. Writes a line for each fiber that waits or is suspended:
 * `"a" waits for mutex held by "b"`. It has no address and no time in it, so runs that do the same
 * print the same. */
int weft_waits_print(weft_write_t write, void *context);

WEFT_END_C

#endif

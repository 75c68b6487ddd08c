/* What the files of the CMSIS-RTOS2 layer share.
 *
 * Threads are fibers, and every object waits in the kernel's own queues. An id is the address of a
 * control block, which begins with its type. The port's lock guards what an ISR may use, and
 * weft_preempt_disable the rest. */
#ifndef WEFT_CMSIS_LAYER_H
#define WEFT_CMSIS_LAYER_H

#include "../../kernel/core/wait.h"

#include <cmsis_os2.h>
#include <weft/control.h>

#ifndef WEFT_CMSIS_TICK_HZ
#define WEFT_CMSIS_TICK_HZ 1000U
#endif
#define WEFT_CMSIS_TICK_US (1000000U / WEFT_CMSIS_TICK_HZ)
_Static_assert(WEFT_CMSIS_TICK_HZ >= 100 && 1000000U % WEFT_CMSIS_TICK_HZ == 0 &&
                   WEFT_CMSIS_TICK_US > 1,
               "a tick is a whole number of microseconds, from 2 to 10,000");

/* Unlikely bytes, so that a stray pointer is seldom taken for an id. */
enum weft_cmsis_type {
    WEFT_CMSIS_THREAD = 0xC1,
    WEFT_CMSIS_TIMER,
    WEFT_CMSIS_EVENTS,
    WEFT_CMSIS_MUTEX,
    WEFT_CMSIS_SEMAPHORE,
    WEFT_CMSIS_POOL,
    WEFT_CMSIS_QUEUE,
    WEFT_CMSIS_TYPES_END
};

struct weft_cmsis_object {
    uint16_t type; /* 0 once it is deleted */
    bool is_ours;  /* not in the caller's memory */
    bool option;   /* a thread is joinable, a timer periodic, a mutex robust */
    union {
        const char *name;
        struct weft_cmsis_object *next_spare;
    };
};

WEFT_INLINE bool weft_cmsis_is(const void *id, enum weft_cmsis_type type)
{
    return WEFT_LIKELY(id != NULL && ((const struct weft_cmsis_object *)id)->type == type);
}

WEFT_INLINE bool weft_cmsis_has_started(void)
{
    return weft_vcpu_head()->idle != NULL;
}

/* Whether the caller is an ISR; or, as other kernels have it, a thread with interrupts masked. */
bool weft_cmsis_in_isr(void);

/* For a call that no ISR may make: osErrorISR, osErrorParameter or osOK. */
osStatus_t weft_cmsis_check(const void *id, enum weft_cmsis_type type);

const char *weft_cmsis_name(const void *id, enum weft_cmsis_type type);

/* Memory. */

/* Any object's attributes, which all begin so, or NULL. */
#define WEFT_CMSIS_ATTRIBUTES(attr) ((const weft_cmsis_attributes_t *)(const void *)(attr))
typedef struct __attribute__((may_alias)) {
    const char *name;
    uint32_t attr_bits;
    void *cb_mem;
    uint32_t cb_size;
} weft_cmsis_attributes_t;

/* A zeroed control block with its type and name. NULL in an ISR, or if there is no memory. */
void *weft_cmsis_create(enum weft_cmsis_type type, size_t size,
                        const weft_cmsis_attributes_t *attr);

/* Anywhere. A block that came from malloc is kept for the next object of its type, so that a stale
 * id still points to memory which says that it is stale. */
void weft_cmsis_release(struct weft_cmsis_object *object);

/* For an object whose wait queue comes right after its header. Ends the waits, and frees all. */
osStatus_t weft_cmsis_delete(void *id, enum weft_cmsis_type type, bool has_buffer);

/* How one that has a buffer begins. */
struct weft_cmsis_buffered {
    struct weft_cmsis_object object;
    struct weft_waitq queue;
    void *buffer; /* from weft_cmsis_add_buffer, or NULL */
};

/* For a new object. Returns its buffer; or releases the object, and returns NULL. */
void *weft_cmsis_add_buffer(struct weft_cmsis_buffered *buffered, size_t size);

void *weft_cmsis_malloc(size_t size);
/* Anywhere. `memory` holds at least a pointer, or is NULL. The next weft_cmsis_collect frees it. */
void weft_cmsis_discard(void *memory);
void weft_cmsis_collect(void);

/* Time and waiting. */

/* The fiber that has locked or suspended the kernel, or NULL. */
extern const struct weft_fiber *weft_cmsis_locker;

WEFT_INLINE bool weft_cmsis_may_block(void)
{
    /* The first test only saves time: the locker has preemption disabled. */
    return weft_in_fiber() && (WEFT_LIKELY(weft_block_of(weft_current())->preempt_depth == 0) ||
                               weft_cmsis_locker != weft_current());
}

/* When the tick count will have gone up by `ticks`. */
uint64_t weft_cmsis_deadline(uint32_t ticks);

/* From the start of this tick, rounded down; at most osWaitForever. */
uint32_t weft_cmsis_ticks_until(uint64_t deadline);

/* For a wait that has failed. */
osStatus_t weft_cmsis_status_of(int error);

/* Under the lock, which it releases. Waits, unless `timeout` is 0. `data` is for the waker. */
osStatus_t weft_cmsis_wait(struct weft_waitq *queue, weft_key_t key, uint32_t timeout, void *data);

/* Under the lock, which it releases. Ends the first wait, and returns osOK. */
osStatus_t weft_cmsis_wake(struct weft_waitq *queue, weft_key_t key);

/* Takes the lock, unless the id is bad, or the caller is an ISR that offers to wait. */
WEFT_INLINE bool weft_cmsis_lock(const void *id, enum weft_cmsis_type type, uint32_t timeout,
                                 weft_key_t *key)
{
    if (WEFT_UNLIKELY(timeout != 0 && weft_port_in_isr())) {
        return false;
    }
    *key = weft_port_lock(NULL);
    if (!weft_cmsis_is(id, type)) {
        weft_port_unlock(*key);
        return false;
    }
    return true;
}

/* Threads. */

struct weft_cmsis_flags {
    struct weft_waitq queue;
    uint32_t bits;
};

struct weft_cmsis_thread {
    struct weft_cmsis_object object;
    struct weft_cmsis_flags flags;
    weft_owner_t owner;
    weft_fiber_t fiber; /* all zero until the kernel starts it */
    struct weft_waitq joiner;
    struct weft_link link; /* among those that have not ended */
    osThreadFunc_t function;
    void *argument;
    void *allocation; /* that holds its stack, or NULL */
    char *stack;
    uint32_t stack_size; /* as it was asked for */
    int8_t priority;     /* Weft's; this and the next hold only until it is started */
    bool is_suspended;
    bool is_awaited; /* by osThreadTerminate */
    bool is_ending;
    bool has_ended;
};

WEFT_INLINE struct weft_cmsis_thread *weft_cmsis_thread_of(weft_owner_t *owner)
{
    return owner != NULL ? WEFT_CONTAINER(owner, struct weft_cmsis_thread, owner) : NULL;
}

/* Above every thread's priority, for work that must end before any of them runs. */
#define WEFT_CMSIS_PRIORITY_KERNEL WEFT_PRIORITY_HIGHEST

/* The first fiber: starts the threads that were made before it. */
void *weft_cmsis_start_threads(void *unused);

/* Mutexes. */

struct weft_cmsis_mutex {
    struct weft_cmsis_object object;
    weft_mutex_t native;
};

/* Not 0 in the native part of a CMSIS mutex. A port that preempts keeps nothing in a lock. */
#define WEFT_CMSIS_MUTEX_MARK(native) ((native)->queue_.lock.unused)

#endif

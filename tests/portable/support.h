/* What the portable tests share. They must fit a board with 16 KiB of RAM, so
 * objects live on the main fiber's stack. They must pass on a loaded machine, so a wait that should
 * not run out gets LONG_US, and nothing bounds time from above. */
#ifndef PORTABLE_SUPPORT_H
#define PORTABLE_SUPPORT_H

#include "harness.h"

#define SHORT_US UINT64_C(300)
#define LONG_US UINT64_C(50000000)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK_STATE(fiber, state) CHECK_EQ(weft_fiber_state(fiber), state)

typedef int (*call_t)(void *object);

/* Spawns a joinable fiber that makes the call, then `mark` unless that is 0, and ends with the
 * call's result. */
weft_fiber_t start_call(call_t call, void *object, char mark, int priority);

/* The same, and runs the fiber until it blocks. */
weft_fiber_t park_call(call_t call, void *object, char mark, int priority);
void run_until_blocked(weft_fiber_t fiber);

/* Each makes the call from that place and returns its result. On Linux the interrupt is a plain
 * thread. The callback is that of a timer without a fiber. */
int call_in_fiber(call_t call, void *object);
int call_in_interrupt(call_t call, void *object);
int call_in_callback(call_t call, void *object);

int priority_of(weft_fiber_t fiber);

/* Each skips the test in a build without them. From the second on, the vCPU preempts. */
void require_bands(void);
void require_preemption(void);

/* Calls. */
int do_nothing(void *unused);
int sleep_for_ever(void *unused);
int take_sem(void *sem);
int give_sem(void *sem);
int interrupt_fiber(void *fiber); /* with EINTR */
int suspend_fiber(void *fiber);
int stop_timer(void *timer);
int lock_and_unlock(void *mutex);
int lock_briefly(void *mutex); /* it gives up after SHORT_US */

/* Holds the mutex until it gets a permit, and marks 'o' just before it unlocks. */
struct holder {
    weft_mutex_t mutex;
    weft_sem_t go;
};
int hold_until_go(void *holder);

/* For a timer. */
uint64_t give_in_callback(void *sem);

/* Entries. */
void *mark_argument(void *mark);
void *await_sem(void *sem);

/* Options for a detached fiber on one of the harness's stacks. */
#define POOLED (&(weft_options_t){.pool = test_pool})

/* Memory for stacks that a test lays out itself: two with SCRATCH_BYTES usable. */
#define SCRATCH_BYTES 160
#define SCRATCH_STACK_SIZE WEFT_STACK_SIZE(SCRATCH_BYTES)
extern char scratch[2 * SCRATCH_STACK_SIZE];
weft_options_t scratch_options(bool joinable);

/* Stand-ins for freeing an object, and for noticing a later write to it. */
void poison(void *memory, size_t size);
bool is_poisoned(const void *memory, size_t size);

/* The seeded tests try so many seeds each. CFLAGS=-DTEST_SEEDS=n makes a longer run. */
#ifndef TEST_SEEDS
#define TEST_SEEDS 30
#endif
void for_each_seed(void (*trial)(void));

/* The next number of the trial's sequence. */
unsigned random_below(unsigned bound);
int random_priority(void);
int random_priority_in_any_band(void); /* above WEFT_PRIORITY_LOWEST */

/* A check that names the trial's seed. */
#define CHECK_SEEDED(condition) ((condition) ? (void)0 : fail_seeded(__FILE__, __LINE__))
_Noreturn void fail_seeded(const char *file, int line);

#endif

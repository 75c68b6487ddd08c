/* Blocking calls, run on a bounded pool of plain threads while their fibers wait. The threads start
 * on demand, and end after a second without work. A call has the signal mask of its fiber's thread.
 */
#ifndef WEFT_OFFLOAD_H
#define WEFT_OFFLOAD_H

#include <weft/fiber.h>

WEFT_BEGIN_C

#define WEFT_DEFAULT_OFFLOAD_THREADS 64U

/* Fiber. Runs call(arg) on one of the threads, and stores its result unless `result` is NULL. The
 * deadline and interrupts apply only to the wait for a free thread, so `arg` may point into the
 * caller's stack. After an error the call has not run; -EAGAIN if a thread could not be started. */
int weft_offload(weft_entry_t call, void *arg, void **result, weft_deadline_t deadline);

/* Anywhere. Sets how many calls run at once. -EINVAL for 0. */
int weft_offload_set_threads(unsigned threads);

WEFT_END_C

#endif

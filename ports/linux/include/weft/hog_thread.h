/* A thread that runs the hog detector, on Linux. There is one in a process, and none in the child
 * of a fork. */
#ifndef WEFT_HOG_THREAD_H
#define WEFT_HOG_THREAD_H

#include <weft/hog.h>

WEFT_BEGIN_C

/* Anywhere. Has weft_hog_check called four times in each budget, but every 100 us at most and every
 * second at least. -EINVAL with no hook or no budget, -EBUSY if the thread is running, -EAGAIN if
 * there are no more threads. */
int weft_hog_thread_start(uint64_t budget_us, weft_hog_hook_t hook, void *context);

/* Anywhere. Blocks the calling thread until the hook has returned for the last time. -EDEADLK from
 * the hook; -ESRCH if the thread is not running, or another call is stopping it. */
int weft_hog_thread_stop(void);

WEFT_END_C

#endif

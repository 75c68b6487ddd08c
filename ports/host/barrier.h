/* For protocols in which the usual side takes no fence, and the rare side pays for both. */
#ifndef WEFT_HOST_BARRIER_H
#define WEFT_HOST_BARRIER_H

#include <stdbool.h>

/* Returns whether a barrier will be cheap. It takes milliseconds once there are other threads. */
bool weft_barrier_prepare(void);

/* Every other thread passes through a full fence during the call. Returns whether it was cheap. */
bool weft_barrier(void);

/* One pause in a wait for another thread that cannot take long. `attempt` counts from 0. The pauses
 * before WEFT_BACK_OFF_SPINS take some microseconds in all, and each later one is a sleep. */
void weft_lock_back_off(unsigned attempt);
#define WEFT_BACK_OFF_SPINS 40U

#endif

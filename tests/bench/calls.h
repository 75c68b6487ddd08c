/* How a workload calls Weft. Each is compiled twice: as it stands it calls directly, and with
 * BENCH_WRAPPED it goes through wrappers.c, where the compiler knows nothing of an object's
 * address, a message's size or a deadline. */
#ifndef CALLS_H
#define CALLS_H

#include <weft.h>

#ifdef BENCH_WRAPPED
#define CALL(name) wrapped_##name
#define WORKLOAD(name) bench_##name##_wrapped
#else
#define CALL(name) weft_##name
#define WORKLOAD(name) bench_##name
#endif

void wrapped_yield(void);
int wrapped_spawn(weft_fiber_t *out, weft_entry_t entry, void *arg, const weft_options_t *options);
int wrapped_join(weft_fiber_t fiber, void **result);
weft_deadline_t wrapped_after(uint64_t us);
int wrapped_sem_give(weft_sem_t *sem);
int wrapped_sem_take(weft_sem_t *sem, weft_deadline_t deadline);
void wrapped_mutex_lock(weft_mutex_t *mutex);
void wrapped_mutex_unlock(weft_mutex_t *mutex);
int wrapped_chan_send(weft_chan_t *chan, const void *item, weft_deadline_t deadline);
int wrapped_chan_recv(weft_chan_t *chan, void *item, weft_deadline_t deadline);

#endif

/* What a portability layer puts between a program and Weft. */
#include "calls.h"

void wrapped_yield(void)
{
    weft_yield();
}

int wrapped_spawn(weft_fiber_t *out, weft_entry_t entry, void *arg, const weft_options_t *options)
{
    return weft_spawn(out, entry, arg, options);
}

int wrapped_join(weft_fiber_t fiber, void **result)
{
    return weft_join(fiber, result);
}

weft_deadline_t wrapped_after(uint64_t us)
{
    return weft_after(us);
}

int wrapped_sem_give(weft_sem_t *sem)
{
    return weft_sem_give(sem);
}

int wrapped_sem_take(weft_sem_t *sem, weft_deadline_t deadline)
{
    return weft_sem_take(sem, deadline);
}

void wrapped_mutex_lock(weft_mutex_t *mutex)
{
    weft_mutex_lock(mutex);
}

void wrapped_mutex_unlock(weft_mutex_t *mutex)
{
    weft_mutex_unlock(mutex);
}

int wrapped_chan_send(weft_chan_t *chan, const void *item, weft_deadline_t deadline)
{
    return weft_chan_send(chan, item, deadline);
}

int wrapped_chan_recv(weft_chan_t *chan, void *item, weft_deadline_t deadline)
{
    return weft_chan_recv(chan, item, deadline);
}

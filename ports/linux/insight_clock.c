/* What statistics and tracing need on Linux. */
#include "../../kernel/inspect/trace.h"

#include <pthread.h>

#if WEFT_INSIGHT

uint64_t weft_port_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Another thread may have held the lock, with an event half written. */
static void forget_trace_in_child(void)
{
    weft_trace = (struct weft_trace){0};
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_trace_in_child);
}

#endif

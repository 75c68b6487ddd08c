/* With many vCPUs: trying a lock again before queueing for it. mutex_retry.c says why. */
#ifndef WEFT_SYNC_RETRY_H
#define WEFT_SYNC_RETRY_H

#include "../core/port.h"

#if WEFT_PORT_MANY_VCPUS

#define WEFT_RETRIES 8U

/* Long enough for the holder to get a run of locks out of the cache line: a microsecond or two. */
WEFT_INLINE void weft_stay_away(void)
{
    weft_port_back_off(10);
    weft_port_back_off(11);
}

#endif

#endif

#include "../../kernel/inspect/port.h"

/* Free of charge, so that watching a program does not change its timing. */
uint64_t weft_port_now_ns(void)
{
    return weft_sim_time_ns();
}

#include "../../kernel/inspect/port.h"

uint64_t weft_port_now_ns(void)
{
    return weft_port_now() * 1000U;
}

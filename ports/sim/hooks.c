/* What -fsanitize-coverage calls: before each basic block, and with Clang before each access. */
#include "steps.h"

/* A sanitizer's runtime has weak definitions of the hooks, which would keep the linker from taking
 * this file out of the library. Every program needs this variable, and so brings the file in. */
struct weft_sim_place weft_sim_place;

#define HOOK(name, kind)                                                                           \
    void name(const void *address);                                                                \
    WEFT_SIM_HOOK void name(const void *address)                                                   \
    {                                                                                              \
        weft_sim_program_step(WEFT_SIM_CALLER, address, kind);                                     \
    }

#define HOOKS(bytes)                                                                               \
    HOOK(__sanitizer_cov_load##bytes, WEFT_SIM_READ)                                               \
    HOOK(__sanitizer_cov_store##bytes, WEFT_SIM_WRITE)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __sanitizer_cov_trace_pc(void);
WEFT_SIM_HOOK void __sanitizer_cov_trace_pc(void)
{
    weft_sim_program_step(WEFT_SIM_CALLER, NULL, WEFT_SIM_BLOCK);
}

WEFT_SIM_HOOK void weft_sim_step(void)
{
    weft_sim_program_step(WEFT_SIM_CALLER, NULL, WEFT_SIM_BLOCK);
}

/* The seed, and the bounds of what it varies. docs/testing.md states them. */
#include "../../kernel/core/vcpu.h"

#include <stdio.h>
#include <stdlib.h>

#define PLAIN_STEP_NS 12U

/* A seed picks the speed of the CPU: its longest step is this, doubled up to four times. */
#define FASTEST_PACE_NS 16U
#define PACES 5U

/* An interrupt is late by up to 1, 2, 4 ... 32 such steps, so near and far both come often. */
#define LATENESS_SCALES 6U

static uint64_t current_seed;
static uint32_t pace_ns;

/* Apart, so that the program's inputs do not shift when its code takes more steps. */
static uint64_t machine_stream;
static uint64_t program_stream;

/* SplitMix64, scaled to the bound. */
static uint64_t next_below(uint64_t *stream, uint64_t bound)
{
    uint64_t bits = *stream += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
    return (uint64_t)((__uint128_t)(bits ^ bits >> 31U) * bound >> 64U);
}

uint64_t weft_sim_draw(uint64_t bound)
{
    return current_seed != 0 ? next_below(&machine_stream, bound) : 0;
}

uint32_t weft_sim_draw_step_ns(void)
{
    return current_seed != 0 ? 1 + (uint32_t)weft_sim_draw(pace_ns) : PLAIN_STEP_NS;
}

uint64_t weft_sim_draw_lateness_ns(uint32_t jitter_us)
{
    uint64_t latency = weft_sim_draw((uint64_t)pace_ns << weft_sim_draw(LATENESS_SCALES));
    return latency + weft_sim_draw((uint64_t)jitter_us * WEFT_NS_PER_US);
}

uint32_t weft_sim_random(uint32_t bound)
{
    return (uint32_t)next_below(&program_stream, bound);
}

uint64_t weft_sim_seed(void)
{
    return current_seed;
}

void weft_sim_set_seed(uint64_t seed)
{
    current_seed = seed;
    machine_stream = next_below(&seed, UINT64_MAX);
    program_stream = next_below(&seed, UINT64_MAX);
    pace_ns = FASTEST_PACE_NS << weft_sim_draw(PACES);
    weft_the_vcpu.dice = (uint32_t)weft_sim_draw(UINT32_MAX);
}

/* Not strtoull, which takes "-1" and " 1". */
__attribute__((constructor(101))) static void read_seed(void)
{
    const char *text = getenv("WEFT_SEED");
    uint64_t seed = 0;
    for (; text != NULL && *text != '\0'; text++) {
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(seed, 10U, &seed) ||
            __builtin_add_overflow(seed, (unsigned)(*text - '0'), &seed)) {
            (void)fputs("weft: WEFT_SEED must be a decimal number from 0 to 18446744073709551615\n",
                        stderr);
            exit(2);
        }
    }
    weft_sim_set_seed(seed);
}

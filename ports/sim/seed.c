/* The seed, and the bounds of what it varies. docs/testing.md states them. */
#include "../../kernel/core/vcpu.h"
#include "steps.h"

#include <inttypes.h>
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
uint64_t weft_sim_next_below(uint64_t *stream, uint64_t bound)
{
    uint64_t bits = *stream += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
    return (uint64_t)((__uint128_t)(bits ^ bits >> 31U) * bound >> 64U);
}

uint64_t weft_sim_draw(uint64_t bound)
{
    return current_seed != 0 ? weft_sim_next_below(&machine_stream, bound) : 0;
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
    return (uint32_t)weft_sim_next_below(&program_stream, bound);
}

uint64_t weft_sim_seed(void)
{
    return current_seed;
}

void weft_sim_set_seed(uint64_t seed)
{
    current_seed = seed;
    machine_stream = weft_sim_next_below(&seed, UINT64_MAX);
    program_stream = weft_sim_next_below(&seed, UINT64_MAX);
    pace_ns = FASTEST_PACE_NS << weft_sim_draw(PACES);
    weft_the_vcpu.random_state = (uint32_t)weft_sim_draw(UINT32_MAX);
}

/* Not strtoull, which takes "-1" and " 1". */
bool weft_sim_parse_number(const char **text, uint64_t *number)
{
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9'; ++*text) {
        if (__builtin_mul_overflow(*number, 10U, number) ||
            __builtin_add_overflow(*number, (unsigned)(**text - '0'), number)) {
            return false;
        }
    }
    return *text != start;
}

uint64_t weft_sim_setting(const char *name, uint64_t if_unset, uint64_t least, uint64_t most)
{
    const char *text = getenv(name);
    if (text == NULL || *text == '\0') {
        return if_unset;
    }
    uint64_t number = 0;
    if (!weft_sim_parse_number(&text, &number) || *text != '\0' || number < least ||
        number > most) {
        (void)fprintf(stderr, "weft: %s must be a decimal number from %" PRIu64 " to %" PRIu64 "\n",
                      name, least, most);
        exit(2);
    }
    return number;
}

/* Before the program's own constructors, which each run of an exploration then has afresh. */
__attribute__((constructor(101))) static void read_settings(void)
{
    weft_sim_set_seed(weft_sim_setting("WEFT_SEED", 0, 0, UINT64_MAX));
    weft_sim_read_cpu_settings();
    weft_sim_explore();
}

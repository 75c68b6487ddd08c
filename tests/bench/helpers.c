#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SECOND 1000000U
#define MOST_PARTNERS 9U

static weft_group_t crowd;
static weft_fiber_t partners[MOST_PARTNERS];
static size_t partner_count;

void bench_fail(const char *file, int line)
{
    printf("%s:%d: the workload's result is wrong\n", file, line);
    exit(1);
}

weft_fiber_t bench_spawn(weft_entry_t entry, void *arg, int priority)
{
    weft_options_t options = bench_options(priority);
    weft_fiber_t fiber;
    BENCH_CHECK(weft_spawn(&fiber, entry, arg, &options) == 0);
    return fiber;
}

void bench_join(weft_fiber_t fiber)
{
    BENCH_CHECK(weft_join(fiber, NULL) == 0);
}

void *bench_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    BENCH_CHECK(memory != NULL);
    return memory;
}

uint32_t bench_random(uint32_t bound)
{
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (uint32_t)((uint64_t)state * bound >> 32U);
}

void bench_settle(void)
{
    BENCH_CHECK(weft_set_priority(weft_self(), WEFT_PRIORITY_MIN) == 0);
    weft_yield();
    BENCH_CHECK(weft_set_priority(weft_self(), 0) == 0);
}

void bench_crowd_begin(weft_entry_t entry, size_t count, bool mixed)
{
    weft_group_init(&crowd);
    for (size_t i = 0; i < count; i++) {
        weft_options_t options = bench_options(mixed ? (int)(i % 7) - 3 : 0);
        options.joinable = false;
        BENCH_CHECK(weft_group_spawn(&crowd, NULL, entry, (void *)i, &options) == 0);
    }
    if (mixed) {
        bench_settle();
    } else {
        weft_yield();
    }
}

void bench_crowd_end(void)
{
    weft_group_shutdown(&crowd);
    BENCH_CHECK(weft_group_join(&crowd) == 0);
}

static void *sleep_long(void *unused)
{
    while (weft_sleep(SECOND + bench_random(8 * SECOND)) == 0) {
    }
    return unused;
}

void bench_sleepers_begin(size_t count)
{
    bench_crowd_begin(sleep_long, count, false);
}

void bench_partners_begin(weft_entry_t entry, size_t shape, size_t turns)
{
    partner_count = BENCH_PARTNERS(shape);
    BENCH_CHECK(partner_count <= MOST_PARTNERS);
    for (size_t i = 0; i < partner_count; i++) {
        partners[i] = bench_spawn(entry, (void *)turns, BENCH_PRIORITY(shape));
    }
    weft_yield();
}

bool bench_partners_wait(void)
{
    for (size_t i = 0; i < partner_count; i++) {
        if (weft_fiber_state(partners[i]) != WEFT_WAITING) {
            return false;
        }
    }
    return true;
}

void bench_partners_end(void)
{
    for (size_t i = 0; i < partner_count; i++) {
        bench_join(partners[i]);
    }
}

bool bench_selects(const char *prefixes, const char *row)
{
    if (*prefixes == '\0') {
        return strncmp(row, "wide", 4) != 0;
    }
    for (; *prefixes != '\0'; prefixes += strspn(prefixes, " ")) {
        size_t length = strcspn(prefixes, " ");
        if (strncmp(row, prefixes, length) == 0) {
            return true;
        }
        prefixes += length;
    }
    return false;
}

/* What the wide rows share. Each times a call on small and on large inputs, and is named after the
 * size of its input. */
#ifndef WIDE_H
#define WIDE_H

#include "bench.h"

WEFT_BEGIN_C

#define LONG_US 100000000U

/* Each gives entry(name, label, size, ...) for its sizes. */
#if __SIZEOF_POINTER__ == 8
#define COUNTS(entry, name, ...)                                                                   \
    entry(name, 1, 1, __VA_ARGS__);                                                                \
    entry(name, 10, 10, __VA_ARGS__);                                                              \
    entry(name, 1k, 1000, __VA_ARGS__);                                                            \
    entry(name, 100k, 100000, __VA_ARGS__)
#define MOST_BYTES 100000U
#else
#define COUNTS(entry, name, ...)                                                                   \
    entry(name, 1, 1, __VA_ARGS__);                                                                \
    entry(name, 10, 10, __VA_ARGS__);                                                              \
    entry(name, 100, 100, __VA_ARGS__)
#define MOST_BYTES 100U
#endif
#define FEW(entry, name, ...)                                                                      \
    entry(name, 1, 1, __VA_ARGS__);                                                                \
    entry(name, 10, 10, __VA_ARGS__);                                                              \
    entry(name, 1k, 1000, __VA_ARGS__)
#define ONE(entry, name, ...) entry(name, 1, 1, __VA_ARGS__)

#define WIDE_ENTRY(name, label, size, who, run)                                                    \
    BENCH_ENTRY(name##_##label##_##run, "wide_" #name "_" #label, who, NULL, run, size, true)
#define WIDE_WITH(sizes, name, who, run) sizes(WIDE_ENTRY, name, who, run)
#define WIDE(name) WIDE_WITH(COUNTS, name, "weft", name)

extern size_t served;        /* what a row's result is checked by */
extern weft_fiber_t *fibers; /* room for the handles of time_waiters' waiters */

weft_deadline_t distant(void); /* at random */

/* So many rounds of `size` operations take long enough to time. */
size_t rounds_for(size_t size);

/* The cost of one `round`, of which there are `rounds`. */
double time_rounds(void (*round)(size_t size), size_t size, size_t rounds);

/* Times rounds in which `serve` affects each of `size` waiters once. It runs at the lowest
 * priority, so that one yield runs everyone who has been woken. */
double time_waiters(weft_entry_t waiter, void (*serve)(size_t size), size_t size);

WEFT_END_C

#endif

/* Calls that never wait. */
#include "wide.h"

static weft_mutex_t mutex;

/* For each of the `size` operations of a round. */
static double time_each(void (*round)(size_t size), size_t size)
{
    size_t rounds = 10 * rounds_for(size);
    double cost = time_rounds(round, size, rounds) / (double)size;
    BENCH_CHECK(served == rounds * size);
    return cost;
}

static void nest_critical(size_t depth)
{
    weft_critical_t outermost = weft_critical_enter();
    for (size_t i = 1; i < depth; i++) {
        weft_critical_t inner = weft_critical_enter();
        served++;
        weft_critical_leave(inner);
    }
    served++;
    weft_critical_leave(outermost);
}

static double critical(size_t size)
{
    return time_each(nest_critical, size);
}
WIDE_WITH(ONE, critical, "weft", critical);
WIDE_ENTRY(critical, 10, 10, "weft", critical);

static void nest_preemption_lock(size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        weft_preempt_disable();
        served++;
    }
    for (size_t i = 0; i < depth; i++) {
        weft_preempt_enable();
    }
}

static double preempt_lock(size_t size)
{
    return time_each(nest_preemption_lock, size);
}
WIDE_WITH(ONE, preempt_lock, "weft", preempt_lock);
WIDE_ENTRY(preempt_lock, 10, 10, "weft", preempt_lock);

static void ask_for_owner(size_t unused)
{
    (void)unused;
    served += weft_fiber_equal(weft_mutex_owner(&mutex), weft_self());
}

static double mutex_owner(size_t size)
{
    weft_mutex_lock(&mutex);
    double cost = time_each(ask_for_owner, size);
    weft_mutex_unlock(&mutex);
    return cost;
}
WIDE_WITH(ONE, mutex_owner, "weft", mutex_owner);

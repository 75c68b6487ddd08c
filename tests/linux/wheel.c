/* The sleep queue with its timing wheel, against a plain search. The vCPU is one of the test's own,
 * so no deadline need pass. */
#include "../../kernel/core/sleep_queue.h"
#include "harness.h"

#define TIMEOUTS 600U
#define STEPS 20000U

static uint32_t seed = 1;
static struct weft_vcpu vcpu;
static struct entry {
    struct weft_timeout timeout;
    unsigned arrival;
} entries[TIMEOUTS];

static struct weft_timeout *search_for_first(void)
{
    struct entry *first = NULL;
    for (struct entry *each = entries; each != entries + TIMEOUTS; each++) {
        if (each->timeout.link != NULL &&
            (first == NULL || each->timeout.deadline < first->timeout.deadline ||
             (each->timeout.deadline == first->timeout.deadline &&
              each->arrival < first->arrival))) {
            first = each;
        }
    }
    return first != NULL ? &first->timeout : NULL;
}

static bool take_first(void)
{
    struct weft_timeout *first = search_for_first();
    CHECK_EQ(weft_sleepq_sort(&vcpu.sleepers), first != NULL ? first->deadline : UINT64_MAX);
    CHECK(vcpu.sleepers.heap == first);
    CHECK_EQ(weft_sleepq_is_empty(&vcpu), first == NULL);
    if (first != NULL) {
        weft_sleepq_remove(first);
    }
    return first != NULL;
}

/* Past, within a slot, within a turn of the wheel, and beyond it; many are equal. */
static uint64_t some_deadline(void)
{
    uint64_t deadline = weft_now() - 200 + test_random(&seed, 256U << test_random(&seed, 13));
    return test_random(&seed, 4) == 0 ? deadline - deadline % 4096 : deadline;
}

TEST(wheel_gives_timeouts_by_deadline_and_then_by_arrival)
{
    unsigned most_marked = 0;
    for (unsigned step = 0; step < STEPS; step++) {
        struct entry *entry = &entries[test_random(&seed, TIMEOUTS)];
        if (entry->timeout.link != NULL) {
            weft_sleepq_remove(&entry->timeout);
        }
        if (test_random(&seed, 4) != 0) {
            entry->arrival = step;
            weft_sleepq_add(&vcpu, &entry->timeout, some_deadline());
        }
        while (test_random(&seed, step % 1000 == 0 ? 1000 : 2) != 0 && step % 8 == 0 &&
               take_first()) {
        }
        most_marked = vcpu.wheel.marked > most_marked ? vcpu.wheel.marked : most_marked;
    }
    while (take_first()) {
    }
    CHECK(most_marked > 50);
}

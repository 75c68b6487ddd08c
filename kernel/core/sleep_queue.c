/* The heap is a randomised meldable one. A merge follows a random path down each side, and in any
 * binary tree such a path is logarithmic but for a vanishing chance. So no single step is long, as
 * the first removal from a pairing heap is, and nothing needs rebalancing. */
#include "sleep_queue.h"

#include "wait.h"

static bool precedes(const struct weft_timeout *a, const struct weft_timeout *b)
{
    return a->deadline != b->deadline ? a->deadline < b->deadline : a->order - b->order > INT32_MAX;
}

void weft_timeouts_merge(struct weft_timeout **link, struct weft_timeout *a, struct weft_timeout *b)
{
    uint32_t path = b != NULL ? b->order : 0;
    for (;;) {
        if (a == NULL || (b != NULL && precedes(b, a))) {
            struct weft_timeout *later = a;
            a = b;
            b = later;
        }
        weft_timeout_attach(link, a);
        if (b == NULL) {
            return;
        }
        path = path * 0x9e3779b9U + 1U;
        link = &a->children[path >> 31U];
        a = *link;
    }
}

uint64_t weft_sleepq_sort(struct weft_sleep_queue *queue)
{
    for (const struct weft_timeout *each = queue->unsorted; each != NULL;
         each = each->children[0]) {
        queue->arrivals++;
    }
    uint64_t now = queue->unsorted != NULL ? weft_wheel_now() : 0;
    /* Among themselves first. Deadlines that came in order then take one step each. */
    struct weft_timeout *batch = NULL;
    for (uint32_t arrival = queue->arrivals; queue->unsorted != NULL; arrival--) {
        struct weft_timeout *timeout = queue->unsorted;
        queue->unsorted = timeout->children[0];
        timeout->children[0] = NULL;
        timeout->order = weft_port_timeout_order(arrival) * 2U + timeout->order % 2U;
        if (!weft_wheel_add(queue, timeout, now)) {
            weft_timeouts_merge(&batch, batch, timeout);
        }
    }
    weft_timeouts_merge(&queue->heap, queue->heap, batch);
    weft_wheel_turn(queue);
    return queue->heap != NULL ? queue->heap->deadline : UINT64_MAX;
}

void weft_sleepq_expire(struct weft_vcpu *vcpu, uint64_t now)
{
    struct weft_sleep_queue *queue = &vcpu->sleepers;
    while ((queue->armed = weft_sleepq_sort(queue)) <= now) {
        struct weft_timeout *due = queue->heap;
        /* The clock never gets to UINT64_MAX, so there is one. */
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
        weft_timeouts_merge(&queue->heap, due->children[0], due->children[1]);
        due->link = NULL;
        if (due->order % 2U == WEFT_ORDER_TIMER) {
            weft_timer_expire(due);
        } else {
            weft_wait_cancel(WEFT_CONTAINER(due, struct weft_fiber, timeout), WEFT_EXPIRED);
        }
    }
    weft_port_alarm(queue->armed);
}

/* A timing wheel in front of the sleep queue's heap, for a port that may have a great many
 * sleepers.
 *
 * Each timeout lies on a stack of its own, so every step through a large heap misses the cache. One
 * that is due within a turn of the wheel waits in an unsorted slot instead, and the heap only has
 * to order the slot that comes next. Later ones go straight to the heap: they cannot expire often.
 */
#include "sleep_queue.h"

#ifdef WEFT_PORT_WHEEL_SLOTS

#define SLOTS WEFT_PORT_WHEEL_SLOTS
#define SLOT_US 16U
#define SLOTS_AT_ONCE 8U

/* A wake goes on to the control block that ends in the timeout, and the first frames below that. */
#define BYTES_TO_WAKE 384U
#define CACHE_LINE 64U

static struct weft_wheel *wheel_of(struct weft_sleep_queue *queue)
{
    return &WEFT_CONTAINER(queue, struct weft_vcpu, sleepers)->wheel;
}

bool weft_wheel_add(struct weft_sleep_queue *queue, struct weft_timeout *timeout, uint64_t now)
{
    struct weft_wheel *wheel = wheel_of(queue);
    uint64_t slot = timeout->deadline / SLOT_US;
    uint64_t present = now / SLOT_US;
    uint64_t first = wheel->marked != 0 ? wheel->first : UINT64_MAX;
    /* So the marked slots always lie within one turn. */
    if (slot <= present || slot - (first < present ? first : present) >= SLOTS) {
        return false;
    }
    wheel->first = slot < first ? slot : first;
    uint64_t *marks = &wheel->marks[slot % SLOTS / 64];
    uint64_t mark = UINT64_C(1) << slot % 64;
    wheel->marked += (*marks & mark) == 0;
    *marks |= mark;
    weft_timeout_push(&wheel->slots[slot % SLOTS], timeout);
    return true;
}

/* Returns its list, and moves on to the next marked slot. */
static struct weft_timeout *take_first_slot(struct weft_wheel *wheel)
{
    uint64_t slot = wheel->first;
    struct weft_timeout *list = wheel->slots[slot % SLOTS];
    wheel->slots[slot % SLOTS] = NULL;
    wheel->marks[slot % SLOTS / 64] &= ~(UINT64_C(1) << slot % 64);
    if (--wheel->marked != 0) {
        uint64_t marks;
        while ((marks = wheel->marks[slot % SLOTS / 64] >> slot % 64) == 0) {
            slot += 64 - slot % 64;
        }
        wheel->first = slot + (unsigned)__builtin_ctzll(marks);
    }
    return list;
}

/* Several lists in step, so that their cache misses overlap. */
static void move_to_heap(struct weft_wheel *wheel, struct weft_timeout **heap)
{
    struct weft_timeout *heads[SLOTS_AT_ONCE];
    size_t lists = 0;
    while (lists < SLOTS_AT_ONCE && wheel->marked != 0) {
        heads[lists] = take_first_slot(wheel);
        lists += heads[lists] != NULL;
    }
    while (lists != 0) {
        for (size_t i = 0; i < lists; i++) {
            __builtin_prefetch(heads[i]);
        }
        size_t left = 0;
        for (size_t i = 0; i < lists; i++) {
            struct weft_timeout *timeout = heads[i];
            for (size_t below = CACHE_LINE; below <= BYTES_TO_WAKE; below += CACHE_LINE) {
                __builtin_prefetch((const void *)((uintptr_t)timeout - below));
            }
            heads[left] = timeout->children[0];
            left += heads[left] != NULL;
            timeout->children[0] = NULL;
            weft_timeouts_merge(heap, *heap, timeout);
        }
        lists = left;
    }
}

void weft_wheel_turn(struct weft_sleep_queue *queue)
{
    struct weft_wheel *wheel = wheel_of(queue);
    while (wheel->marked != 0 &&
           (queue->heap == NULL || queue->heap->deadline / SLOT_US >= wheel->first)) {
        move_to_heap(wheel, &queue->heap);
    }
}

#endif

/* Slabs: mappings that are cut into slots of one size. A slot is a guard, a stack, and a last page
 * for the control block.
 *
 * A stale handle reads its control block with no lock, so addresses are never unmapped or cut anew.
 * A slab with no slot in use is instead replaced by read-only zeros, which have no pages, page
 * tables or guards, count against no limit on data, and merge with their like into one mapping. */
#include "slab.h"

#include "guard.h"
#include "unload.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SLAB_BYTES ((size_t)16 * 1024 * 1024)
#define MOST_SLOTS (SLAB_BYTES >> WEFT_SMALLEST_STACK_SHIFT)
#define GUARDS_AT_A_TIME 32U
#define MAP_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK)

/* Tops that share their low address bits would fight over the same cache sets. */
#define COLOURS 32U
_Static_assert(sizeof(struct weft_block) + WEFT_PORT_LOCAL_KEYS * sizeof(void *) +
                       (COLOURS + 1) * WEFT_PORT_BLOCK_ALIGN <=
                   WEFT_PAGE,
               "a block lies in the last page");

struct slab {
    struct slab *next; /* in its class's list of open or of blank slabs; a full one is in neither */
    struct slab **link;
    char *start;
    size_t size_class;
    size_t free_count;
    size_t ever_used; /* the slots that memory checkers know of */
    uint8_t free[MOST_SLOTS];
    uint8_t guards[MOST_SLOTS]; /* each an enum weft_guard */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slab *open_slabs[WEFT_STACK_CLASSES];
static struct slab *blank_slabs[WEFT_STACK_CLASSES];
static size_t mapped_bytes;

static size_t slot_bytes(const struct slab *slab)
{
    return WEFT_BUILTIN_GUARD + ((size_t)1 << (WEFT_SMALLEST_STACK_SHIFT + slab->size_class)) +
           WEFT_PAGE;
}

static size_t slab_bytes(const struct slab *slab)
{
    return slot_bytes(slab) > SLAB_BYTES ? slot_bytes(slab) : SLAB_BYTES;
}

static size_t slot_count(const struct slab *slab)
{
    return slab_bytes(slab) / slot_bytes(slab);
}

/* The last word of a slot that is in use. */
static struct slab **owner_of(char *slot_end)
{
    return (struct slab **)(void *)slot_end - 1;
}

static void link_slab(struct slab **list, struct slab *slab)
{
    slab->next = *list;
    slab->link = list;
    if (slab->next != NULL) {
        slab->next->link = &slab->next;
    }
    *list = slab;
}

static void unlink_slab(const struct slab *slab)
{
    *slab->link = slab->next;
    if (slab->next != NULL) {
        slab->next->link = slab->link;
    }
}

static struct slab *map_slab(size_t size_class)
{
    struct slab *slab = malloc(sizeof *slab);
    if (slab == NULL) {
        return NULL;
    }
    *slab = (struct slab){.size_class = size_class};
    uintptr_t hint = WEFT_HOST_STACKS_AT != 0 ? WEFT_HOST_STACKS_AT + mapped_bytes : 0;
    slab->start = mmap((void *)hint, slab_bytes(slab), PROT_READ | PROT_WRITE, MAP_FLAGS, -1, 0);
    if (slab->start == MAP_FAILED) {
        free(slab);
        return NULL;
    }
    mapped_bytes += slab_bytes(slab);
    return slab;
}

static struct slab *open_slab(size_t size_class)
{
    struct slab *slab = blank_slabs[size_class];
    if (slab == NULL) {
        slab = map_slab(size_class);
    } else if (mprotect(slab->start, slab_bytes(slab), PROT_READ | PROT_WRITE) == 0) {
        unlink_slab(slab);
    } else {
        slab = NULL;
    }
    if (slab == NULL) {
        return NULL;
    }
    /* A huge page would commit many stacks at once. This fails where there are none. */
    madvise(slab->start, slab_bytes(slab), MADV_NOHUGEPAGE);
    slab->free_count = slot_count(slab);
    for (size_t i = 0; i < slab->free_count; i++) {
        slab->free[i] = (uint8_t)(slab->free_count - 1 - i);
    }
    link_slab(&open_slabs[size_class], slab);
    return slab;
}

static void blank_if_unused(struct slab *slab)
{
    if (slab->free_count == slot_count(slab) && mmap(slab->start, slab_bytes(slab), PROT_READ,
                                                     MAP_FLAGS | MAP_FIXED, -1, 0) != MAP_FAILED) {
        memset(slab->guards, WEFT_GUARD_NONE, sizeof slab->guards);
        unlink_slab(slab);
        link_slab(&blank_slabs[slab->size_class], slab);
    }
}

/* Guards the slot that is taken next and, if that is cheap, those that follow it. */
static void guard_next_slots(struct slab *slab)
{
    struct iovec guards[GUARDS_AT_A_TIME];
    const uint8_t *next = &slab->free[slab->free_count - 1];
    size_t count = 0;
    do {
        guards[count] =
            (struct iovec){slab->start + *(next - count) * slot_bytes(slab), WEFT_BUILTIN_GUARD};
    } while (++count < GUARDS_AT_A_TIME && count < slab->free_count &&
             slab->guards[*(next - count)] == WEFT_GUARD_NONE);
    size_t marked = weft_guard_mark_many(guards, count);
    for (size_t i = 0; i < marked; i++) {
        slab->guards[*(next - i)] = WEFT_GUARD_MARKER;
    }
    if (marked == 0) {
        slab->guards[*next] = (uint8_t)weft_guard_install(guards->iov_base, WEFT_BUILTIN_GUARD);
    }
}

static struct weft_fiber *take_slot(struct slab *slab)
{
    size_t index = slab->free[slab->free_count - 1];
    char *slot = slab->start + index * slot_bytes(slab);
    char *end = slot + slot_bytes(slab);
    /* Before the guard: parts of a mapping merge again only if it was written before the split. */
    *owner_of(end) = slab;
    if (slab->guards[index] == WEFT_GUARD_NONE) {
        guard_next_slots(slab);
    }
    if (slab->guards[index] == WEFT_GUARD_NONE) {
        blank_if_unused(slab);
        return NULL;
    }
    if (--slab->free_count == 0) {
        unlink_slab(slab);
    }
    if (index == slab->ever_used) {
        slab->ever_used++;
        weft_checkers_add_stack(slot + WEFT_BUILTIN_GUARD, end);
    }
    size_t colour = (uintptr_t)slot / slot_bytes(slab) % COLOURS;
    struct weft_fiber *fiber = weft_fiber_place(end - (1 + colour) * WEFT_PORT_BLOCK_ALIGN);
    fiber->stack_base = slot + WEFT_BUILTIN_GUARD;
    return fiber;
}

struct weft_fiber *weft_slab_take(size_t size_class)
{
    struct weft_sys call = weft_sys_begin();
    pthread_mutex_lock(&lock);
    struct slab *slab = open_slabs[size_class];
    slab = slab != NULL ? slab : open_slab(size_class);
    struct weft_fiber *fiber = slab != NULL ? take_slot(slab) : NULL;
    pthread_mutex_unlock(&lock);
    weft_sys_end(call);
    return fiber;
}

void weft_slab_give(struct weft_fiber *fiber)
{
    struct weft_sys call = weft_sys_begin();
    char *end = (char *)fiber + (WEFT_PAGE - (uintptr_t)fiber % WEFT_PAGE);
    struct slab *slab = *owner_of(end);
    char *slot = end - slot_bytes(slab);
    size_t index = (size_t)(slot - slab->start) / slot_bytes(slab);
    /* This fails only on locked memory, which goes back with its slab. */
    madvise(slot + WEFT_BUILTIN_GUARD, slot_bytes(slab) - WEFT_BUILTIN_GUARD, MADV_DONTNEED);

    pthread_mutex_lock(&lock);
    if (slab->guards[index] == WEFT_GUARD_PROTECTION &&
        weft_guard_remove(slot, WEFT_BUILTIN_GUARD, WEFT_GUARD_PROTECTION)) {
        slab->guards[index] = WEFT_GUARD_NONE;
    }
    if (slab->free_count == 0) {
        link_slab(&open_slabs[slab->size_class], slab);
    }
    slab->free[slab->free_count++] = (uint8_t)index;
    blank_if_unused(slab);
    pthread_mutex_unlock(&lock);
    weft_sys_end(call);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* Registered before the port's handlers, so a fork takes this lock after the port's. */
__attribute__((constructor(101))) static void prepare_for_fork(void)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
}

/* No handle can be used any more. A memory checker would keep its marks on the addresses. */
WEFT_AT_UNLOAD static void unmap_slabs(void)
{
    if (!weft_is_unloading() || weft_memory_is_checked()) {
        return;
    }
    for (size_t i = 0; i < WEFT_STACK_CLASSES; i++) {
        while (blank_slabs[i] != NULL) {
            struct slab *slab = blank_slabs[i];
            blank_slabs[i] = slab->next;
            munmap(slab->start, slab_bytes(slab));
            free(slab);
        }
    }
}

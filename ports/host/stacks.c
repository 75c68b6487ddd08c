/* The built-in stack pool.
 *
 * A free stack is in a vCPU's cache, in a common warm batch, or cold: its pages have gone back to
 * the system. Addresses and guards are kept for good, so a stale handle always has memory to read.
 */
#include "fiber.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SMALLEST_SHIFT 16U
#define DEFAULT_BYTES ((size_t)256 * 1024)
#define SLAB_BYTES ((size_t)16 * 1024 * 1024)
#define BATCH 32U
#define COLOURS 32U
_Static_assert(sizeof(struct weft_block) + WEFT_PORT_LOCAL_KEYS * sizeof(void *) +
                       COLOURS * WEFT_PORT_BLOCK_ALIGN <=
                   WEFT_PAGE,
               "a block lies in the last page");

/* Sizes below this are mistakes on any port; those above it are rounded up to a class. */
#define LEAST_BYTES 128U

/* Lies on the stack of the first of a list of free stacks. */
struct batch {
    struct batch *newer;
    struct batch *older;
    struct weft_fiber *stacks;
    uint64_t since;
};
_Static_assert(sizeof(struct batch) <= WEFT_FREE_STACK_ANNEX, "memory checkers forbid the rest");

struct size_class {
    weft_stack_pool_t pool;
    struct batch *newest;
    struct batch *oldest;
    struct weft_fiber **cold; /* has room for every stack that was ever mapped */
    size_t cold_count;
    size_t cold_room;
    size_t mapped;
    char *fresh; /* the part of the last slab that has no guards yet */
    size_t fresh_count;
};

static pthread_mutex_t common_lock = PTHREAD_MUTEX_INITIALIZER;
static struct size_class classes[WEFT_STACK_CLASSES];
static size_t mapped_bytes;

static size_t slot_size(const struct size_class *bin)
{
    return WEFT_BUILTIN_GUARD + ((size_t)1 << (SMALLEST_SHIFT + (size_t)(bin - classes))) +
           WEFT_PAGE;
}

/* Under the common lock. */
static void add_batch(struct size_class *bin, struct weft_fiber *stacks)
{
    struct batch *batch = weft_fiber_annex(stacks, sizeof *batch);
    *batch = (struct batch){NULL, bin->newest, stacks, weft_now()};
    *(bin->newest != NULL ? &bin->newest->newer : &bin->oldest) = batch;
    bin->newest = batch;
}

/* Under the common lock. */
static struct weft_fiber *remove_batch(struct size_class *bin, const struct batch *batch)
{
    *(batch->newer != NULL ? &batch->newer->older : &bin->newest) = batch->older;
    *(batch->older != NULL ? &batch->older->newer : &bin->oldest) = batch->newer;
    return batch->stacks;
}

static void share(struct size_class *bin, struct weft_fiber *stacks)
{
    if (stacks == NULL) {
        return;
    }
    pthread_mutex_lock(&common_lock);
    add_batch(bin, stacks);
    pthread_mutex_unlock(&common_lock);
}

/* Under the common lock. */
static bool map_slab(struct size_class *bin)
{
    size_t size = slot_size(bin);
    size_t count = size < SLAB_BYTES ? SLAB_BYTES / size : 1;
    if (bin->mapped + count > bin->cold_room) {
        size_t room = 2 * (bin->mapped + count);
        struct weft_fiber **cold = realloc(bin->cold, room * sizeof *cold);
        if (cold == NULL) {
            return false;
        }
        bin->cold = cold;
        bin->cold_room = room;
    }
    uintptr_t hint = WEFT_HOST_STACKS_AT != 0 ? WEFT_HOST_STACKS_AT + mapped_bytes : 0;
    char *slab = mmap((void *)hint, count * size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (slab == MAP_FAILED) {
        return false;
    }
    /* A huge page would commit many stacks at once. This fails where there are none. */
    madvise(slab, count * size, MADV_NOHUGEPAGE);
    mapped_bytes += count * size;
    bin->mapped += count;
    bin->fresh = slab;
    bin->fresh_count = count;
    return true;
}

/* Under the common lock. The place of the block of a guarded stack with no pages, or NULL. */
static struct weft_fiber *take_slot(struct size_class *bin)
{
    if (bin->cold_count != 0) {
        return bin->cold[--bin->cold_count];
    }
    if ((bin->fresh_count == 0 && !map_slab(bin)) ||
        weft_guard_install(bin->fresh, WEFT_BUILTIN_GUARD) < 0) {
        return NULL;
    }
    char *slot = bin->fresh;
    bin->fresh += slot_size(bin);
    bin->fresh_count--;
    weft_checkers_add_stack(slot + WEFT_BUILTIN_GUARD, bin->fresh);
    /* Tops that share their low address bits would fight over the same cache sets. */
    size_t colour = (bin->mapped - bin->fresh_count) % COLOURS * WEFT_PORT_BLOCK_ALIGN;
    return weft_fiber_place(bin->fresh - colour);
}

static WEFT_NOINLINE void share_batch(struct size_class *bin, struct weft_stack_cache *cache)
{
    share(bin, cache->batch);
    *cache = (struct weft_stack_cache){.batch = cache->loose};
}

static void put(weft_stack_pool_t *pool, struct weft_fiber *fiber)
{
    struct size_class *bin = WEFT_CONTAINER(pool, struct size_class, pool);
    struct weft_stack_cache *cache = &weft_port_stack_caches()[pool->count_];
    if (WEFT_UNLIKELY(cache->loose_count == BATCH)) {
        share_batch(bin, cache);
    }
    fiber->next = cache->loose;
    cache->loose = fiber;
    cache->loose_count++;
    weft_port_stack_shelve(fiber);
}

static struct weft_fiber *furnish(struct size_class *bin, struct weft_fiber *fiber)
{
    /* The block is in the last page of its slot. */
    char *end = (char *)fiber + (WEFT_PAGE - (uintptr_t)fiber % WEFT_PAGE);
    fiber->stack_base = end - slot_size(bin) + WEFT_BUILTIN_GUARD;
    fiber->pool = &bin->pool;
    fiber->next = NULL;
    return fiber;
}

static WEFT_NOINLINE bool refill(struct size_class *bin, struct weft_stack_cache *cache)
{
    struct weft_fiber *stacks = cache->batch;
    if (stacks == NULL) {
        int saved = *weft_errno();
        struct weft_fiber *slot = NULL;
        pthread_mutex_lock(&common_lock);
        if (bin->pool.put_ == NULL) {
            bin->pool = (weft_stack_pool_t){.put_ = put, .count_ = (size_t)(bin - classes)};
        }
        if (bin->newest != NULL) {
            stacks = remove_batch(bin, bin->newest);
        } else {
            slot = take_slot(bin);
        }
        pthread_mutex_unlock(&common_lock);
        *weft_errno() = saved;
        stacks = slot != NULL ? furnish(bin, slot) : stacks;
    }
    /* A batch may be short. Counting it as full only makes the next one short too. */
    *cache = (struct weft_stack_cache){.loose = stacks, .loose_count = BATCH};
    if (stacks == NULL || stacks->next == NULL) {
        cache->loose_count = stacks != NULL;
    }
    return stacks != NULL;
}

static int take(weft_stack_pool_t *pool, size_t bytes, struct weft_fiber **out)
{
    (void)pool;
    bytes = bytes != 0 ? bytes : DEFAULT_BYTES;
    if (WEFT_UNLIKELY(bytes < LEAST_BYTES)) {
        return -EINVAL;
    }
    size_t above = (bytes - 1) >> SMALLEST_SHIFT;
    size_t index = above != 0 ? 64U - (size_t)__builtin_clzl(above) : 0;
    if (WEFT_UNLIKELY(index >= WEFT_STACK_CLASSES)) {
        return -ENOMEM;
    }
    struct weft_stack_cache *cache = &weft_port_stack_caches()[index];
    if (WEFT_UNLIKELY(cache->loose == NULL) && !refill(&classes[index], cache)) {
        return -ENOMEM;
    }
    struct weft_fiber *fiber = cache->loose;
    cache->loose = fiber->next;
    cache->loose_count--;
    __builtin_prefetch(fiber->next, 1);
    *out = fiber;
    return weft_port_stack_unshelve(fiber);
}

weft_stack_pool_t weft_builtin_pool = {.take_ = take};

void weft_stack_pool_set_default(weft_stack_pool_t *pool)
{
    (void)pool;
}

void weft_stacks_flush(struct weft_stack_cache *caches)
{
    for (size_t i = 0; i < WEFT_STACK_CLASSES; i++) {
        share(&classes[i], caches[i].batch);
        share(&classes[i], caches[i].loose);
        caches[i] = (struct weft_stack_cache){NULL, NULL, 0};
    }
}

/* Drops the common lock while the pages go. */
static void chill(struct size_class *bin, struct weft_fiber *stacks)
{
    struct weft_fiber *slots[BATCH];
    size_t count = 0;
    pthread_mutex_unlock(&common_lock);
    while (stacks != NULL) {
        char *base = stacks->stack_base;
        slots[count++] = stacks;
        stacks = stacks->next;
        /* It fails only on locked memory, which the program wants to keep. */
        WEFT_SYS(madvise(base, slot_size(bin) - WEFT_BUILTIN_GUARD, MADV_DONTNEED));
    }
    pthread_mutex_lock(&common_lock);
    while (count != 0) {
        bin->cold[bin->cold_count++] = slots[--count];
    }
}

uint64_t weft_stacks_trim(uint64_t before)
{
    uint64_t oldest = UINT64_MAX;
    pthread_mutex_lock(&common_lock);
    for (struct size_class *bin = classes; bin != classes + WEFT_STACK_CLASSES; bin++) {
        if (bin->oldest != NULL && bin->oldest->since < before) {
            chill(bin, remove_batch(bin, bin->oldest));
        }
        if (bin->oldest != NULL && bin->oldest->since < oldest) {
            oldest = bin->oldest->since;
        }
    }
    pthread_mutex_unlock(&common_lock);
    return oldest;
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&common_lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&common_lock);
}

/* Registered before the port's handlers, so a fork takes this lock after the port's. */
__attribute__((constructor(101))) static void prepare_for_fork(void)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
}

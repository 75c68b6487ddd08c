/* The built-in stack pool.
 *
 * A free stack is in a vCPU's cache, or in a common batch, until it goes back to its slab. A vCPU
 * uses its cache with plain loads and stores. When no new stack can be had, the caches of all vCPUs
 * are emptied, whatever those are doing, so that no spawn fails beside an unused stack. */
#include "barrier.h"
#include "slab.h"

#include <pthread.h>

#define MOST_IN_BATCH 32U
#define BATCH_BYTES (MOST_IN_BATCH * WEFT_DEFAULT_STACK)

/* Lies on the stack of the first of a list of free stacks. */
struct batch {
    struct batch *newer;
    struct batch *older;
    struct weft_fiber *stacks;
    uint64_t since;
};
_Static_assert(sizeof(struct batch) <= WEFT_FREE_STACK_EXTENSION,
               "memory checkers forbid the rest");

struct size_class {
    weft_stack_pool_t pool; /* its count_ is the index of the class */
    struct batch *newest;
    struct batch *oldest;
    struct weft_stack_cache *caches; /* every one that has been used */
};

static pthread_mutex_t common_lock = PTHREAD_MUTEX_INITIALIZER;
static struct size_class classes[WEFT_STACK_CLASSES];

static void put(weft_stack_pool_t *pool, struct weft_fiber *fiber);

/* Large stacks come in smaller batches, which bounds the memory that a cache holds. */
static unsigned batch_size(const struct size_class *bin)
{
    size_t count = BATCH_BYTES >> (WEFT_SMALLEST_STACK_SHIFT + (size_t)(bin - classes));
    return count > MOST_IN_BATCH ? MOST_IN_BATCH : count != 0 ? (unsigned)count : 1;
}

/* Returns false if the caller must take the common lock instead. Either way it calls leave. */
WEFT_INLINE bool enter(struct weft_stack_cache *cache)
{
    __atomic_store_n(&cache->in_use, true, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* a full fence, by the barrier in empty_caches */
    return WEFT_LIKELY(!__atomic_load_n(&cache->wanted, __ATOMIC_ACQUIRE));
}

WEFT_INLINE void leave(struct weft_stack_cache *cache)
{
    __atomic_store_n(&cache->in_use, false, __ATOMIC_RELEASE);
}

/* Relaxed: only to spare an empty cache a barrier does another thread look before it has one. */
WEFT_INLINE void set_loose(struct weft_stack_cache *cache, struct weft_fiber *stacks)
{
    __atomic_store_n(&cache->loose, stacks, __ATOMIC_RELAXED);
}

/* The common lock is held from here down to lock_with. */

static void add_batch(struct size_class *bin, struct weft_fiber *stacks)
{
    if (stacks != NULL) {
        struct batch *batch = weft_fiber_extension(stacks, sizeof *batch);
        *batch = (struct batch){NULL, bin->newest, stacks, weft_now()};
        *(bin->newest != NULL ? &bin->newest->newer : &bin->oldest) = batch;
        bin->newest = batch;
    }
}

static struct weft_fiber *remove_batch(struct size_class *bin, const struct batch *batch)
{
    *(batch->newer != NULL ? &batch->newer->older : &bin->newest) = batch->older;
    *(batch->older != NULL ? &batch->older->newer : &bin->oldest) = batch->newer;
    return batch->stacks;
}

/* The stack that holds the batch goes last. */
static struct weft_fiber *remove_oldest_stack(struct size_class *bin)
{
    struct weft_fiber *first = bin->oldest->stacks;
    struct weft_fiber *second = first->next_free;
    if (second == NULL) {
        return remove_batch(bin, bin->oldest);
    }
    first->next_free = second->next_free;
    return second;
}

static void empty_cache(struct size_class *bin, struct weft_stack_cache *cache)
{
    add_batch(bin, cache->batch);
    add_batch(bin, cache->loose);
    cache->batch = NULL;
    set_loose(cache, NULL);
    cache->room = 0;
}

static void empty_caches(struct size_class *bin)
{
    bool any = false;
    for (struct weft_stack_cache *cache = bin->caches; cache != NULL; cache = cache->next) {
        if (cache->batch != NULL || __atomic_load_n(&cache->loose, __ATOMIC_RELAXED) != NULL) {
            __atomic_store_n(&cache->wanted, true, __ATOMIC_RELAXED);
            any = true;
        }
    }
    if (!any) {
        return;
    }
    weft_barrier(); /* now each owner has seen `wanted`, or shows that it is inside */
    for (struct weft_stack_cache *cache = bin->caches; cache != NULL; cache = cache->next) {
        if (cache->wanted) {
            for (unsigned attempt = 0; __atomic_load_n(&cache->in_use, __ATOMIC_ACQUIRE);) {
                weft_lock_back_off(attempt++);
            }
            empty_cache(bin, cache);
            __atomic_store_n(&cache->wanted, false, __ATOMIC_RELEASE);
        }
    }
}

static struct weft_fiber *remove_any_stack(void)
{
    for (struct size_class *bin = classes; bin != classes + WEFT_STACK_CLASSES; bin++) {
        if (bin->oldest == NULL) {
            empty_caches(bin);
        }
        if (bin->oldest != NULL) {
            return remove_oldest_stack(bin);
        }
    }
    return NULL;
}

static void lock_with(struct size_class *bin, struct weft_stack_cache *cache)
{
    pthread_mutex_lock(&common_lock);
    if (bin->pool.put_ == NULL) {
        bin->pool = (weft_stack_pool_t){.put_ = put, .count_ = (size_t)(bin - classes)};
    }
    if (!cache->listed) {
        cache->listed = true;
        cache->next = bin->caches;
        bin->caches = cache;
    }
}

WEFT_INLINE void push(struct weft_stack_cache *cache, struct weft_fiber *fiber)
{
    fiber->next_free = cache->loose;
    set_loose(cache, fiber);
    cache->room--;
}

WEFT_INLINE struct weft_fiber *pop(struct weft_stack_cache *cache)
{
    struct weft_fiber *fiber = cache->loose;
    set_loose(cache, fiber->next_free);
    cache->room++;
    __builtin_prefetch(fiber->next_free, 1);
    return fiber;
}

static WEFT_NOINLINE void put_with_lock(struct size_class *bin, struct weft_stack_cache *cache,
                                        struct weft_fiber *fiber)
{
    lock_with(bin, cache);
    if (cache->room == 0) {
        add_batch(bin, cache->batch);
        cache->batch = cache->loose;
        set_loose(cache, NULL);
        cache->room = batch_size(bin);
    }
    push(cache, fiber);
    pthread_mutex_unlock(&common_lock);
}

static void put(weft_stack_pool_t *pool, struct weft_fiber *fiber)
{
    struct weft_stack_cache *cache = &weft_port_stack_caches()[pool->count_];
    weft_port_stack_shelve(fiber);
    if (enter(cache) && WEFT_LIKELY(cache->room != 0)) {
        push(cache, fiber);
        leave(cache);
        return;
    }
    leave(cache);
    put_with_lock(WEFT_CONTAINER(pool, struct size_class, pool), cache, fiber);
}

/* A stack that has been used before, or NULL. */
static struct weft_fiber *take_with_lock(struct size_class *bin, struct weft_stack_cache *cache,
                                         bool from_any_cache)
{
    lock_with(bin, cache);
    if (from_any_cache) {
        empty_caches(bin);
    }
    if (cache->loose == NULL) {
        struct weft_fiber *stacks = cache->batch;
        stacks = stacks == NULL && bin->newest != NULL ? remove_batch(bin, bin->newest) : stacks;
        cache->batch = NULL;
        set_loose(cache, stacks);
        /* A batch may be short. Counting it as full only makes the next one short too. */
        cache->room = stacks != NULL ? 0 : batch_size(bin);
    }
    struct weft_fiber *fiber = cache->loose != NULL ? pop(cache) : NULL;
    pthread_mutex_unlock(&common_lock);
    return fiber;
}

static WEFT_NOINLINE struct weft_fiber *find_stack(struct size_class *bin,
                                                   struct weft_stack_cache *cache)
{
    struct weft_fiber *fiber = take_with_lock(bin, cache, false);
    for (bool may_help = true; fiber == NULL && may_help;) {
        fiber = weft_slab_take((size_t)(bin - classes));
        fiber = fiber != NULL ? fiber : take_with_lock(bin, cache, true);
        may_help = fiber == NULL && weft_stacks_release();
    }
    if (fiber != NULL) {
        fiber->pool = &bin->pool;
    }
    return fiber;
}

static int take(weft_stack_pool_t *pool, size_t bytes, struct weft_fiber **out)
{
    (void)pool;
    bytes = bytes != 0 ? bytes : WEFT_DEFAULT_STACK;
    if (WEFT_UNLIKELY(bytes < WEFT_LEAST_STACK)) {
        return -EINVAL;
    }
    size_t above = (bytes - 1) >> WEFT_SMALLEST_STACK_SHIFT;
    size_t index = above != 0 ? 64U - (size_t)__builtin_clzl(above) : 0;
    if (WEFT_UNLIKELY(index >= WEFT_STACK_CLASSES)) {
        return -ENOMEM;
    }
    struct weft_stack_cache *cache = &weft_port_stack_caches()[index];
    struct weft_fiber *fiber = enter(cache) && cache->loose != NULL ? pop(cache) : NULL;
    leave(cache);
    if (WEFT_UNLIKELY(fiber == NULL) && (fiber = find_stack(&classes[index], cache)) == NULL) {
        return -ENOMEM;
    }
    *out = fiber;
    return weft_port_stack_unshelve(fiber);
}

weft_stack_pool_t weft_builtin_pool = {.take_ = take};

void weft_stacks_flush(struct weft_stack_cache *caches)
{
    pthread_mutex_lock(&common_lock);
    for (size_t i = 0; i < WEFT_STACK_CLASSES; i++) {
        empty_cache(&classes[i], &caches[i]);
    }
    pthread_mutex_unlock(&common_lock);
}

bool weft_stacks_release(void)
{
    pthread_mutex_lock(&common_lock);
    struct weft_fiber *fiber = remove_any_stack();
    pthread_mutex_unlock(&common_lock);
    if (fiber != NULL) {
        weft_slab_give(fiber);
    }
    return fiber != NULL;
}

uint64_t weft_stacks_trim(uint64_t before)
{
    struct weft_fiber *fiber = NULL;
    uint64_t oldest = UINT64_MAX;
    pthread_mutex_lock(&common_lock);
    for (struct size_class *bin = classes; bin != classes + WEFT_STACK_CLASSES; bin++) {
        if (fiber == NULL && bin->oldest != NULL && bin->oldest->since < before) {
            fiber = remove_oldest_stack(bin);
        }
        if (bin->oldest != NULL && bin->oldest->since < oldest) {
            oldest = bin->oldest->since;
        }
    }
    pthread_mutex_unlock(&common_lock);
    if (fiber != NULL) {
        weft_slab_give(fiber);
    }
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

/* A cache that its thread was changing is lost. */
static void empty_caches_in_child(void)
{
    for (struct size_class *bin = classes; bin != classes + WEFT_STACK_CLASSES; bin++) {
        while (bin->caches != NULL) {
            struct weft_stack_cache *cache = bin->caches;
            bin->caches = cache->next;
            if (!cache->in_use) {
                empty_cache(bin, cache);
            }
            *cache = (struct weft_stack_cache){0};
        }
    }
    unlock_after_fork();
}

/* Registered before the port's handlers, so a fork takes this lock after the port's. */
__attribute__((constructor(101))) static void prepare_for_fork(void)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, empty_caches_in_child);
}

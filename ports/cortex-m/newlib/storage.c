/* The memory in which a fiber keeps libc's results, and the functions that need no more than it. */
#undef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#include "../layout.h"

#if WEFT_LIBC_STATE

#include "../../../kernel/core/fiber.h"
#include "hooks.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <weft/panic.h>

struct item {
    struct item *next;
    const struct weft_fiber *owner;
    const void *key;
    size_t size;
    uint64_t bytes[];
};

/* Of all fibers, so that one that has none pays not even a pointer. Under weft_newlib_lock. */
static struct item *items;

void *weft_newlib_allocate(size_t size)
{
    void *memory = _malloc_r(_REENT, size);
    if (memory == NULL) {
        weft_panic("no heap for the fiber's libc state");
    }
    return memset(memory, 0, size);
}

/* The link to the item, or the end of the list. A `key` of NULL matches any. */
static struct item **find_item(const struct weft_fiber *owner, const void *key)
{
    struct item **link = &items;
    while (*link != NULL && ((*link)->owner != owner || (key != NULL && (*link)->key != key))) {
        link = &(*link)->next;
    }
    return link;
}

/* Returns false if there was none. */
static bool free_item(struct item **link)
{
    struct item *item = *link;
    if (item == NULL) {
        return false;
    }
    *link = item->next;
    _free_r(_REENT, item);
    return true;
}

static void free_items_of(struct weft_fiber *fiber)
{
    weft_newlib_lock();
    while (free_item(find_item(fiber, NULL))) {
    }
    weft_newlib_unlock();
}

void *weft_newlib_storage(const void *key, size_t size)
{
    struct weft_fiber *self = weft_fiber_here();
    weft_newlib_lock();
    struct item **link = find_item(self, key);
    struct item *item = *link;
    if (item == NULL || item->size < size) {
        free_item(link);
        item = weft_newlib_allocate(sizeof *item + size);
        *item = (struct item){items, self, key, size};
        items = item;
        if (self != NULL) {
            weft_fiber_own_libc_state(self, free_items_of);
        }
    }
    weft_newlib_unlock();
    return item->bytes;
}

void *weft_newlib_own(void *shared, size_t size)
{
    return weft_in_fiber() && !weft_is_panicking ? weft_newlib_storage(shared, size) : shared;
}

WEFT_NEWLIB_OVERRIDE char *strtok(char *restrict text, const char *restrict delimiters)
{
    static char *rest;
    return strtok_r(text, delimiters, weft_newlib_own((void *)&rest, sizeof rest));
}

static struct tm *own_tm(void)
{
    static struct tm shared;
    return weft_newlib_own(&shared, sizeof shared);
}

WEFT_NEWLIB_OVERRIDE struct tm *gmtime(const time_t *timer)
{
    return gmtime_r(timer, own_tm());
}

WEFT_NEWLIB_OVERRIDE struct tm *localtime(const time_t *timer)
{
    return localtime_r(timer, own_tm());
}

WEFT_NEWLIB_OVERRIDE char *asctime(const struct tm *tblock)
{
    static char shared[_REENT_ASCTIME_SIZE];
    return asctime_r(tblock, weft_newlib_own(shared, sizeof shared));
}

/* A fiber that has seeded the generator has its own sequence. The others draw from this one, or
 * they would all get the same numbers. */
static uint64_t common_seed = 1;

WEFT_NEWLIB_OVERRIDE void srand(unsigned seed)
{
    uint64_t *own = weft_newlib_own(&common_seed, sizeof common_seed);
    weft_key_t key = weft_port_lock(NULL);
    common_seed = ~(uint64_t)seed; /* the others get the entropy, but not the same numbers */
    *own = seed;
    weft_port_unlock(key);
}

/* The sequence is newlib's: Knuth's 64-bit linear congruential generator. */
WEFT_NEWLIB_OVERRIDE int rand(void)
{
    uint64_t *seed = &common_seed;
    if (weft_in_fiber()) {
        weft_newlib_lock();
        struct item *item = *find_item(weft_current(), &common_seed);
        weft_newlib_unlock();
        seed = item != NULL ? item->bytes : seed;
    }
    weft_key_t key = weft_port_lock(NULL);
    uint64_t next = *seed = *seed * 6364136223846793005U + 1U;
    weft_port_unlock(key);
    return (int)(next >> 32U & RAND_MAX);
}

WEFT_NEWLIB_OVERRIDE void srandom(unsigned seed)
{
    srand(seed);
}

WEFT_NEWLIB_OVERRIDE long random(void)
{
    return rand();
}

#endif

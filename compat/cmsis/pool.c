/* Memory pools. The caller's memory has room for the blocks alone, so weft_pool_t cannot serve. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

/* A free block begins with the offset of the next, XORed with this. Data seldom looks like that,
 * so only a block that does is looked for in the list, to catch a second free. */
#define LINK_MASK 0xD300D300U

typedef uint32_t __attribute__((may_alias)) word_t;

struct pool {
    struct weft_cmsis_buffered base;
    char *blocks;
    uint32_t first_free; /* an offset, or `size` */
    uint32_t size;
    uint32_t stride;
    uint32_t block_size;
    uint32_t space; /* the number of free blocks */
};

WEFT_INLINE word_t *link_at(const struct pool *pool, uint32_t offset)
{
    return (word_t *)(void *)(pool->blocks + offset);
}

osMemoryPoolId_t osMemoryPoolNew(uint32_t block_count, uint32_t block_size,
                                 const osMemoryPoolAttr_t *attr)
{
    uint32_t stride = WEFT_ROUND_UP(block_size, (uint32_t)sizeof(word_t));
    uint32_t size;
    if (__builtin_mul_overflow(stride, block_count, &size) || size == 0) {
        return NULL;
    }
    char *blocks = attr != NULL ? attr->mp_mem : NULL;
    if (blocks != NULL && (attr->mp_size < size || (uintptr_t)blocks % sizeof(word_t) != 0)) {
        return NULL;
    }
    struct pool *pool =
        weft_cmsis_create(WEFT_CMSIS_POOL, sizeof *pool, WEFT_CMSIS_ATTRIBUTES(attr));
    if (pool == NULL) {
        return NULL;
    }
    if (blocks == NULL) {
        blocks = weft_cmsis_add_buffer(&pool->base, size);
    }
    if (blocks == NULL) {
        return NULL;
    }
    pool->base.queue.kind = WEFT_WAIT_POOL;
    pool->blocks = blocks;
    pool->size = size;
    pool->stride = stride;
    pool->block_size = block_size;
    pool->space = block_count;
    for (uint32_t offset = 0; offset != size; offset += stride) {
        *link_at(pool, offset) = (offset + stride) ^ LINK_MASK;
    }
    return pool;
}

const char *osMemoryPoolGetName(osMemoryPoolId_t mp_id)
{
    return weft_cmsis_name(mp_id, WEFT_CMSIS_POOL);
}

static WEFT_NOINLINE void *await_block(struct pool *pool, weft_key_t key, uint32_t timeout)
{
    void *block = NULL;
    weft_cmsis_wait(&pool->base.queue, key, timeout, (void *)&block);
    return block;
}

void *osMemoryPoolAlloc(osMemoryPoolId_t mp_id, uint32_t timeout)
{
    struct pool *pool = mp_id;
    weft_key_t key;
    if (!weft_cmsis_lock(pool, WEFT_CMSIS_POOL, timeout, &key)) {
        return NULL;
    }
    if (WEFT_UNLIKELY(pool->first_free >= pool->size)) {
        return await_block(pool, key, timeout);
    }
    pool->space--;
    word_t *block = link_at(pool, pool->first_free);
    pool->first_free = *block ^ LINK_MASK;
    *block = 0;
    weft_port_unlock(key);
    return block;
}

WEFT_INLINE bool is_free(const struct pool *pool, uint32_t offset)
{
    if (WEFT_LIKELY((*link_at(pool, offset) ^ LINK_MASK) > pool->size)) {
        return false;
    }
    uint32_t listed = pool->first_free;
    while (listed < pool->size && listed != offset) {
        listed = *link_at(pool, listed) ^ LINK_MASK;
    }
    return listed == offset;
}

osStatus_t osMemoryPoolFree(osMemoryPoolId_t mp_id, void *block)
{
    struct pool *pool = mp_id;
    weft_key_t key;
    if (!weft_cmsis_lock(pool, WEFT_CMSIS_POOL, 0, &key)) {
        return osErrorParameter;
    }
    uintptr_t offset = (uintptr_t)block - (uintptr_t)pool->blocks;
    const struct weft_waiter *waiter = pool->base.queue.first;
    osStatus_t status = osOK;
    if (WEFT_UNLIKELY(offset >= pool->size || offset % pool->stride != 0)) {
        status = osErrorParameter;
    } else if (WEFT_UNLIKELY(waiter != NULL)) {
        *(void **)waiter->data = block;
        return weft_cmsis_wake(&pool->base.queue, key);
    } else if (WEFT_UNLIKELY(is_free(pool, (uint32_t)offset))) {
        status = osErrorResource;
    } else {
        *(word_t *)block = pool->first_free ^ LINK_MASK;
        pool->first_free = (uint32_t)offset;
        pool->space++;
    }
    weft_port_unlock(key);
    return status;
}

uint32_t osMemoryPoolGetCapacity(osMemoryPoolId_t mp_id)
{
    const struct pool *pool = mp_id;
    return weft_cmsis_is(pool, WEFT_CMSIS_POOL) ? pool->size / pool->stride : 0;
}

uint32_t osMemoryPoolGetBlockSize(osMemoryPoolId_t mp_id)
{
    const struct pool *pool = mp_id;
    return weft_cmsis_is(pool, WEFT_CMSIS_POOL) ? pool->block_size : 0;
}

uint32_t osMemoryPoolGetSpace(osMemoryPoolId_t mp_id)
{
    const struct pool *pool = mp_id;
    return weft_cmsis_is(pool, WEFT_CMSIS_POOL) ? WEFT_LOAD_RELAXED(pool->space) : 0;
}

uint32_t osMemoryPoolGetCount(osMemoryPoolId_t mp_id)
{
    return osMemoryPoolGetCapacity(mp_id) - osMemoryPoolGetSpace(mp_id);
}

osStatus_t osMemoryPoolDelete(osMemoryPoolId_t mp_id)
{
    return weft_cmsis_delete(mp_id, WEFT_CMSIS_POOL, true);
}

#endif

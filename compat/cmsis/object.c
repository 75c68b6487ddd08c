/* Control blocks and the heap. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

#include <stdlib.h>

static struct weft_cmsis_object *spares[WEFT_CMSIS_TYPES_END - WEFT_CMSIS_THREAD];
static void *discarded;

/* Without libc's state the heap has no lock. */
WEFT_INLINE void lock_heap(void)
{
    if (!WEFT_LIBC_STATE) {
        weft_preempt_disable();
    }
}

WEFT_INLINE void unlock_heap(void)
{
    if (!WEFT_LIBC_STATE) {
        weft_preempt_enable();
    }
}

void weft_cmsis_discard(void *memory)
{
    if (memory != NULL) {
        weft_key_t key = weft_port_lock(NULL);
        *(void **)memory = discarded;
        discarded = memory;
        weft_port_unlock(key);
    }
}

void weft_cmsis_collect(void)
{
    while (WEFT_LOAD_RELAXED(discarded) != NULL) {
        weft_key_t key = weft_port_lock(NULL);
        void *memory = discarded;
        discarded = memory != NULL ? *(void **)memory : NULL;
        weft_port_unlock(key);
        lock_heap();
        free(memory);
        unlock_heap();
    }
}

void *weft_cmsis_malloc(size_t size)
{
    weft_cmsis_collect();
    lock_heap();
    void *memory = malloc(size > sizeof(void *) ? size : sizeof(void *));
    unlock_heap();
    return memory;
}

static struct weft_cmsis_object *take_spare(enum weft_cmsis_type type)
{
    weft_key_t key = weft_port_lock(NULL);
    struct weft_cmsis_object *spare = spares[type - WEFT_CMSIS_THREAD];
    if (spare != NULL) {
        spares[type - WEFT_CMSIS_THREAD] = spare->next_spare;
    }
    weft_port_unlock(key);
    return spare;
}

void *weft_cmsis_create(enum weft_cmsis_type type, size_t size, const weft_cmsis_attributes_t *attr)
{
    struct weft_cmsis_object *object = attr != NULL ? attr->cb_mem : NULL;
    size_t given_size = attr != NULL ? attr->cb_size : 0;
    if (weft_cmsis_in_isr() || (object == NULL && given_size != 0)) {
        return NULL;
    }
    size_t alignment = type == WEFT_CMSIS_TIMER ? _Alignof(uint64_t) : _Alignof(void *);
    bool is_ours = given_size < size || ((uintptr_t)object & (alignment - 1U)) != 0;
    if (is_ours) {
        object = take_spare(type);
        object = object != NULL ? object : weft_cmsis_malloc(size);
    }
    if (object != NULL) {
        /* newlib-nano's memset goes byte by byte. */
        typedef uintptr_t __attribute__((may_alias)) word_t;
        word_t *word = (word_t *)object + size / sizeof(word_t);
        do {
            WEFT_BRANCH();
            *--word = 0;
        } while (word != (word_t *)object);
        object->type = (uint16_t)type;
        object->is_ours = is_ours;
        object->name = attr != NULL ? attr->name : NULL;
    }
    return object;
}

void weft_cmsis_release(struct weft_cmsis_object *object)
{
    weft_key_t key = weft_port_lock(NULL);
    if (object->is_ours) {
        struct weft_cmsis_object **list = &spares[object->type - WEFT_CMSIS_THREAD];
        object->next_spare = *list;
        *list = object;
    }
    object->type = 0;
    weft_port_unlock(key);
}

void *weft_cmsis_add_buffer(struct weft_cmsis_buffered *buffered, size_t size)
{
    void *buffer = buffered->buffer = weft_cmsis_malloc(size);
    if (buffer == NULL) {
        weft_cmsis_release(&buffered->object);
    }
    return buffer;
}

bool weft_cmsis_in_isr(void)
{
    return weft_port_in_isr() || (weft_port_is_masked() && weft_cmsis_has_started());
}

osStatus_t weft_cmsis_check(const void *id, enum weft_cmsis_type type)
{
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    return weft_cmsis_is(id, type) ? osOK : osErrorParameter;
}

const char *weft_cmsis_name(const void *id, enum weft_cmsis_type type)
{
    return weft_cmsis_is(id, type) ? ((const struct weft_cmsis_object *)id)->name : NULL;
}

osStatus_t weft_cmsis_delete(void *id, enum weft_cmsis_type type, bool has_buffer)
{
    weft_preempt_disable();
    osStatus_t status = weft_cmsis_check(id, type);
    if (status == osOK) {
        struct weft_cmsis_object *object = id;
        struct weft_waitq *queue = (struct weft_waitq *)(void *)(object + 1);
        weft_cmsis_release(object);
        weft_waitq_wake_all(queue, weft_port_lock(NULL), -WEFT_EPIPE);
        weft_cmsis_discard(has_buffer ? ((struct weft_cmsis_buffered *)id)->buffer : NULL);
    }
    weft_preempt_enable();
    if (status == osOK) {
        weft_cmsis_collect();
    }
    return status;
}

#endif

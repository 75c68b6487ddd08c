/* Message queues: by priority and then by arrival, which a channel cannot do. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

/* Slots lie apart from the messages, since memory that was sized for FreeRTOS holds only those. */
struct slot {
    struct slot *next;
    void *message;
    uint8_t priority;
};

/* Senders wait only while it is full, and receivers only while it is empty. */
struct queue {
    struct weft_cmsis_buffered base;
    struct slot *first;
    struct slot *last;
    struct slot *free;
    uint32_t count;
    uint32_t message_size;
    uint32_t capacity;
};

/* What a waiting thread has to send, or where it receives. */
struct request {
    void *message;
    uint8_t *priority;
};

/* Finds memory for the slots and the messages, and makes every slot free. */
static bool lay_out(struct queue *queue, char *given, size_t given_size)
{
    size_t data_size;
    size_t slots_size;
    size_t size;
    if (__builtin_mul_overflow((size_t)queue->capacity, queue->message_size, &data_size) ||
        __builtin_mul_overflow((size_t)queue->capacity, sizeof(struct slot), &slots_size) ||
        __builtin_add_overflow(data_size, slots_size, &size) ||
        (given != NULL && given_size < data_size)) {
        return false;
    }
    char *slots = given;
    bool all_fits = given != NULL && given_size >= size && (uintptr_t)given % sizeof(void *) == 0;
    if (!all_fits) {
        queue->base.buffer = slots = weft_cmsis_malloc(given != NULL ? slots_size : size);
    }
    if (slots == NULL) {
        return false;
    }
    char *data = given != NULL && !all_fits ? given : slots + slots_size;
    for (size_t i = 0; i < queue->capacity; i++) {
        struct slot *slot = (struct slot *)(void *)slots + i;
        slot->next = queue->free;
        slot->message = data + i * queue->message_size;
        queue->free = slot;
    }
    return true;
}

osMessageQueueId_t osMessageQueueNew(uint32_t msg_count, uint32_t msg_size,
                                     const osMessageQueueAttr_t *attr)
{
    if (msg_count == 0 || msg_size == 0) {
        return NULL;
    }
    struct queue *queue =
        weft_cmsis_create(WEFT_CMSIS_QUEUE, sizeof *queue, WEFT_CMSIS_ATTRIBUTES(attr));
    if (queue == NULL) {
        return NULL;
    }
    queue->capacity = msg_count;
    queue->message_size = msg_size;
    if (!lay_out(queue, attr != NULL ? attr->mq_mem : NULL, attr != NULL ? attr->mq_size : 0)) {
        weft_cmsis_release(&queue->base.object, WEFT_CMSIS_QUEUE);
        return NULL;
    }
    return queue;
}

const char *osMessageQueueGetName(osMessageQueueId_t mq_id)
{
    return weft_cmsis_name(mq_id, WEFT_CMSIS_QUEUE);
}

/* The rest of the static functions need the lock. This one needs a free slot too. */
WEFT_INLINE void store(struct queue *queue, const void *message, uint8_t priority)
{
    struct slot *slot = queue->free;
    queue->free = slot->next;
    slot->priority = priority;
    struct slot **link = &queue->first;
    if (queue->count++ != 0) {
        if (WEFT_LIKELY(queue->last->priority >= priority)) {
            link = &queue->last->next;
        } else {
            while ((*link)->priority >= priority) {
                link = &(*link)->next;
            }
        }
    }
    slot->next = *link;
    *link = slot;
    if (WEFT_LIKELY(slot->next == NULL)) {
        queue->last = slot;
    }
    weft_port_copy(slot->message, message, queue->message_size);
}

WEFT_INLINE const struct slot *drop_first(struct queue *queue)
{
    struct slot *slot = queue->first;
    queue->first = slot->next;
    queue->count--;
    slot->next = queue->free;
    queue->free = slot;
    return slot;
}

static WEFT_NOINLINE void admit_sender(struct queue *queue)
{
    const struct request *request = queue->base.queue.first->data;
    store(queue, request->message, *request->priority);
    weft_waitq_wake_first(&queue->base.queue);
}

WEFT_INLINE void deliver(const struct queue *queue, struct request to, const void *message,
                         uint8_t priority)
{
    if (to.priority != NULL) {
        *to.priority = priority;
    }
    weft_port_copy(to.message, message, queue->message_size);
}

osStatus_t osMessageQueuePut(osMessageQueueId_t mq_id, const void *msg_ptr, uint8_t msg_prio,
                             uint32_t timeout)
{
    struct queue *queue = mq_id;
    weft_key_t key;
    if (msg_ptr == NULL || !weft_cmsis_lock(queue, WEFT_CMSIS_QUEUE, timeout, &key)) {
        return osErrorParameter;
    }
    struct weft_waitq *waiters = &queue->base.queue;
    if (WEFT_UNLIKELY(queue->free == NULL)) {
        uint8_t priority = msg_prio;
        waiters->kind = WEFT_WAIT_SEND;
        return weft_cmsis_wait(waiters, key, timeout,
                               &(struct request){(void *)msg_ptr, &priority});
    }
    if (waiters->first != NULL) {
        deliver(queue, *(const struct request *)waiters->first->data, msg_ptr, msg_prio);
        weft_waitq_wake_first(waiters);
    } else {
        store(queue, msg_ptr, msg_prio);
    }
    weft_waitq_unlock(waiters, key);
    return osOK;
}

osStatus_t osMessageQueueGet(osMessageQueueId_t mq_id, void *msg_ptr, uint8_t *msg_prio,
                             uint32_t timeout)
{
    struct queue *queue = mq_id;
    weft_key_t key;
    if (msg_ptr == NULL || !weft_cmsis_lock(queue, WEFT_CMSIS_QUEUE, timeout, &key)) {
        return osErrorParameter;
    }
    struct weft_waitq *waiters = &queue->base.queue;
    if (queue->first == NULL) {
        waiters->kind = WEFT_WAIT_RECV;
        return weft_cmsis_wait(waiters, key, timeout, &(struct request){msg_ptr, msg_prio});
    }
    const struct slot *slot = drop_first(queue);
    deliver(queue, (struct request){msg_ptr, msg_prio}, slot->message, slot->priority);
    if (WEFT_UNLIKELY(waiters->first != NULL)) {
        admit_sender(queue);
    }
    weft_waitq_unlock(waiters, key);
    return osOK;
}

osStatus_t osMessageQueueReset(osMessageQueueId_t mq_id)
{
    struct queue *queue = mq_id;
    weft_key_t key;
    if (weft_cmsis_in_isr()) {
        return osErrorISR;
    }
    if (!weft_cmsis_lock(queue, WEFT_CMSIS_QUEUE, 0, &key)) {
        return osErrorParameter;
    }
    if (queue->first != NULL) {
        queue->last->next = queue->free;
        queue->free = queue->first;
        queue->first = NULL;
        queue->count = 0;
        while (queue->base.queue.first != NULL && queue->free != NULL) {
            admit_sender(queue);
        }
    }
    weft_waitq_unlock(&queue->base.queue, key);
    return osOK;
}

uint32_t osMessageQueueGetCapacity(osMessageQueueId_t mq_id)
{
    const struct queue *queue = mq_id;
    return weft_cmsis_is(queue, WEFT_CMSIS_QUEUE) ? queue->capacity : 0;
}

uint32_t osMessageQueueGetMsgSize(osMessageQueueId_t mq_id)
{
    const struct queue *queue = mq_id;
    return weft_cmsis_is(queue, WEFT_CMSIS_QUEUE) ? queue->message_size : 0;
}

uint32_t osMessageQueueGetCount(osMessageQueueId_t mq_id)
{
    const struct queue *queue = mq_id;
    return weft_cmsis_is(queue, WEFT_CMSIS_QUEUE) ? WEFT_LOAD_RELAXED(queue->count) : 0;
}

uint32_t osMessageQueueGetSpace(osMessageQueueId_t mq_id)
{
    return osMessageQueueGetCapacity(mq_id) - osMessageQueueGetCount(mq_id);
}

osStatus_t osMessageQueueDelete(osMessageQueueId_t mq_id)
{
    return weft_cmsis_delete(mq_id, WEFT_CMSIS_QUEUE, true);
}

#endif

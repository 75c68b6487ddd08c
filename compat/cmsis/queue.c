/* Message queues: by priority and then by arrival, which a channel cannot do. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "layer.h"

#define MOST_DATA_BYTES (1U << 24U)

/* Slots lie apart from the messages, since memory that was sized for FreeRTOS holds only those; and
 * have three words, which is what memory that was sized for RTX5 adds. The messages of one priority
 * are a ring, which is known by its newest. */
struct slot {
    struct slot *next;  /* from the newest, the oldest */
    struct slot *lower; /* in the newest: that of the next lower priority */
    uint32_t priority : 8;
    uint32_t offset : 24; /* of its message */
};

/* Senders wait only while it is full, and receivers only while it is empty. */
struct queue {
    struct weft_cmsis_buffered base;
    struct slot *highest;
    struct slot *free;
    char *data;
    uint32_t count;
    uint32_t message_size;
    uint32_t capacity;
};

/* What a waiting thread has to send, or where it receives. */
struct request {
    void *message;
    uint8_t *priority;
};

osMessageQueueId_t osMessageQueueNew(uint32_t msg_count, uint32_t msg_size,
                                     const osMessageQueueAttr_t *attr)
{
    if (msg_count == 0 || msg_size == 0 || msg_count > MOST_DATA_BYTES / msg_size) {
        return NULL;
    }
    uint32_t data_size = msg_count * msg_size;
    char *given = attr != NULL ? attr->mq_mem : NULL;
    if (given != NULL && attr->mq_size < data_size) {
        return NULL;
    }
    struct queue *queue =
        weft_cmsis_create(WEFT_CMSIS_QUEUE, sizeof *queue, WEFT_CMSIS_ATTRIBUTES(attr));
    if (queue == NULL) {
        return NULL;
    }
    size_t slots_size = msg_count * sizeof(struct slot);
    struct slot *slot = (void *)given;
    if (given != NULL && attr->mq_size - data_size >= slots_size &&
        (uintptr_t)given % sizeof(void *) == 0) {
        given += slots_size;
    } else {
        slot = weft_cmsis_add_buffer(&queue->base, slots_size + (given != NULL ? 0 : data_size));
    }
    if (slot == NULL) {
        return NULL;
    }
    queue->data = given != NULL ? given : (char *)(slot + msg_count);
    queue->capacity = msg_count;
    queue->message_size = msg_size;
    for (uint32_t offset = 0; offset != data_size; offset += msg_size) {
        slot->next = queue->free;
        slot->offset = offset % MOST_DATA_BYTES;
        queue->free = slot++;
    }
    return queue;
}

const char *osMessageQueueGetName(osMessageQueueId_t mq_id)
{
    return weft_cmsis_name(mq_id, WEFT_CMSIS_QUEUE);
}

/* The static functions need the lock. This one needs a free slot too, and returns where
 * the message goes. It takes a step for each higher priority in the queue. */
WEFT_INLINE void *add_slot(struct queue *queue, uint8_t priority)
{
    struct slot *slot = queue->free;
    queue->free = slot->next;
    queue->count++;
    struct slot **link = &queue->highest;
    struct slot *newest = *link;
    slot->priority = priority;
    slot->next = slot;
    for (; newest != NULL && newest->priority >= priority; newest = newest->lower) {
        if (WEFT_LIKELY(newest->priority == priority)) {
            slot->next = newest->next;
            newest->next = slot;
        } else {
            link = &newest->lower;
        }
    }
    slot->lower = newest;
    *link = slot;
    return queue->data + slot->offset;
}

WEFT_INLINE const struct slot *drop_first(struct queue *queue)
{
    struct slot *newest = queue->highest;
    struct slot *slot = newest->next;
    if (slot == newest) {
        queue->highest = slot->lower;
    } else {
        WEFT_BRANCH();
        newest->next = slot->next;
    }
    queue->count--;
    slot->next = queue->free;
    queue->free = slot;
    return slot;
}

static WEFT_NOINLINE void admit_sender(struct queue *queue)
{
    const struct request *request = queue->base.queue.first->data;
    osMessageQueuePut(queue, request->message, *request->priority, 0);
    weft_waitq_wake_first(&queue->base.queue);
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
    void *target;
    if (waiters->first != NULL && waiters->kind == WEFT_WAIT_RECV) {
        const struct request *request = waiters->first->data;
        if (request->priority != NULL) {
            *request->priority = msg_prio;
        }
        target = request->message;
        weft_waitq_wake_first(waiters); /* it cannot run before the unlock */
    } else {
        target = add_slot(queue, msg_prio);
    }
    weft_port_copy(target, msg_ptr, queue->message_size);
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
    if (queue->highest == NULL) {
        waiters->kind = WEFT_WAIT_RECV;
        return weft_cmsis_wait(waiters, key, timeout, &(struct request){msg_ptr, msg_prio});
    }
    const struct slot *slot = drop_first(queue);
    if (msg_prio != NULL) {
        *msg_prio = slot->priority;
    }
    weft_port_copy(msg_ptr, queue->data + slot->offset, queue->message_size);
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
    if (queue->highest != NULL) {
        for (struct slot *newest = queue->highest; newest != NULL; newest = newest->lower) {
            struct slot *oldest = newest->next;
            newest->next = queue->free;
            queue->free = oldest;
        }
        queue->highest = NULL;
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

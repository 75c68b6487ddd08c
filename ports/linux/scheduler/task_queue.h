/* A queue of tasks in linked chunks. Its two ends have different locks and lie in different cache
 * lines, so a submitter and the vCPU that it feeds meet only when the vCPU catches up. */
#ifndef WEFT_LINUX_TASK_QUEUE_H
#define WEFT_LINUX_TASK_QUEUE_H

#include "../../../kernel/core/port.h"
#include "../system.h"

#include <stdlib.h>
#include <weft/scheduler.h>

#define WEFT_CHUNK_TASKS 256U

struct weft_task_chunk {
    struct weft_task_chunk *next;
    struct weft_task_chunk *prev; /* not valid in the head's chunk */
    weft_task_t tasks[WEFT_CHUNK_TASKS];
};

struct weft_task_tail {
    size_t pushed; /* published; the head reads what it counts */
    struct weft_task_chunk *chunk;
    struct weft_task_chunk *first;
};

struct weft_task_head {
    size_t popped; /* published */
    size_t seen;   /* a past value of `pushed` */
    struct weft_task_chunk *chunk;
};

WEFT_INLINE struct weft_task_chunk *weft_task_chunk_new(void)
{
    return weft_system_resize(NULL, sizeof(struct weft_task_chunk));
}

/* Uses up `*spare` before it allocates. Returns false if there is no memory. */
WEFT_INLINE bool weft_task_push(struct weft_task_tail *tail, weft_task_t task,
                                struct weft_task_chunk **spare)
{
    size_t index = tail->pushed % WEFT_CHUNK_TASKS;
    if (WEFT_UNLIKELY(index == 0)) {
        struct weft_task_chunk *chunk = *spare != NULL ? *spare : weft_task_chunk_new();
        if (chunk == NULL) {
            return false;
        }
        *spare = NULL;
        *(tail->chunk != NULL ? &tail->chunk->next : &tail->first) = chunk;
        chunk->prev = tail->chunk;
        tail->chunk = chunk;
    }
    tail->chunk->tasks[index] = task;
    WEFT_PUBLISH(tail->pushed, tail->pushed + 1);
    return true;
}

/* Under the head's lock. How many can be popped; it may say too few, but not 0 wrongly. */
WEFT_INLINE size_t weft_task_available(struct weft_task_head *head,
                                       const struct weft_task_tail *tail)
{
    if (head->seen == head->popped) {
        head->seen = WEFT_PEEK(tail->pushed);
    }
    return head->seen - head->popped;
}

WEFT_INLINE weft_task_t weft_task_pop(struct weft_task_head *head,
                                      const struct weft_task_tail *tail)
{
    size_t index = head->popped % WEFT_CHUNK_TASKS;
    if (WEFT_UNLIKELY(index == 0)) {
        struct weft_task_chunk *spent = head->chunk;
        head->chunk = spent != NULL ? spent->next : tail->first;
        free(spent);
    }
    WEFT_PUBLISH(head->popped, head->popped + 1);
    return head->chunk->tasks[index];
}

/* Under both locks, for a queue that is not empty. */
WEFT_INLINE weft_task_t weft_task_pop_newest(struct weft_task_head *head,
                                             struct weft_task_tail *tail)
{
    struct weft_task_chunk *chunk = tail->chunk;
    WEFT_PUBLISH(tail->pushed, tail->pushed - 1);
    head->seen = tail->pushed;
    size_t index = tail->pushed % WEFT_CHUNK_TASKS;
    weft_task_t task = chunk->tasks[index];
    if (WEFT_UNLIKELY(index == 0)) {
        tail->chunk = chunk->prev;
        free(chunk);
    }
    return task;
}

/* With neither lock. */
WEFT_INLINE bool weft_task_any(const struct weft_task_head *head, const struct weft_task_tail *tail)
{
    size_t popped = WEFT_PEEK(head->popped);
    return popped != WEFT_PEEK(tail->pushed);
}

#endif

/* Fiber-local storage. A key names one pointer in every fiber, NULL at first. A program may use
 * WEFT_LOCAL_KEYS keys; a key keeps its slot for good from its first set. */
#ifndef WEFT_LOCAL_H
#define WEFT_LOCAL_H

#include <weft/stack.h>

WEFT_BEGIN_C

#define WEFT_LOCAL_KEYS WEFT_PORT_LOCAL_KEYS

/* Runs in a fiber that ends with a value other than NULL, before its joiner wakes. It may block.
 * Values that destructors set are destroyed too, for up to four rounds. */
typedef void (*weft_destructor_t)(void *value);

typedef struct {
    weft_destructor_t destructor_;
    unsigned slot_; /* counts from 1 */
} weft_local_t;

/* `destructor` may be NULL. */
#define WEFT_LOCAL_INIT(destructor)                                                                \
    {                                                                                              \
        (destructor), 0                                                                            \
    }

void weft_local_init(weft_local_t *key, weft_destructor_t destructor);

/* Fiber. Does not destroy the value that it replaces. -ENOMEM when the keys have run out. */
int weft_local_set(weft_local_t *key, void *value);

/* Anywhere. NULL outside a fiber. */
void *weft_local_get(const weft_local_t *key);

WEFT_END_C

#endif

#include "../core/fiber.h"

#include <string.h>
#include <weft/local.h>

#define DESTRUCTOR_ROUNDS 4

static weft_lock_t keys_lock;
static unsigned keys_used;
static weft_destructor_t destructors[WEFT_LOCAL_KEYS];

static void **slots_of(const struct weft_fiber *fiber)
{
    return (void **)(void *)(weft_block_of(fiber) + 1);
}

/* Returns the key's slot, counting from 1, or 0 if there is none left. */
static unsigned assign_slot(weft_local_t *key)
{
    weft_key_t lock_key = weft_port_lock(&keys_lock);
    if (key->slot_ == 0 && keys_used < WEFT_LOCAL_KEYS) {
        destructors[keys_used++] = key->destructor_;
        WEFT_PUBLISH(key->slot_, keys_used); /* and with it the destructor */
    }
    unsigned slot = key->slot_;
    weft_port_unlock(lock_key);
    return slot;
}

void weft_local_init(weft_local_t *key, weft_destructor_t destructor)
{
    *key = (weft_local_t)WEFT_LOCAL_INIT(destructor);
}

int weft_local_set(weft_local_t *key, void *value)
{
    struct weft_fiber *self = weft_fiber_here();
    if (self == NULL) {
        return -WEFT_EPERM;
    }
    if (key == NULL) {
        return -WEFT_EINVAL;
    }
    unsigned slot = WEFT_PEEK(key->slot_);
    if (slot == 0) {
        slot = assign_slot(key);
    }
    if (slot == 0) {
        return -WEFT_ENOMEM;
    }
    if ((self->traits & WEFT_TRAIT_LOCALS) == 0) {
        memset(slots_of(self), 0, WEFT_LOCAL_KEYS * sizeof(void *));
        self->traits |= WEFT_TRAIT_LOCALS;
    }
    slots_of(self)[slot - 1] = value;
    return 0;
}

void *weft_local_get(const weft_local_t *key)
{
    const struct weft_fiber *self = weft_fiber_here();
    unsigned slot = WEFT_PEEK(key->slot_);
    if (self == NULL || slot == 0 || (self->traits & WEFT_TRAIT_LOCALS) == 0) {
        return NULL;
    }
    return slots_of(self)[slot - 1];
}

void weft_local_destroy_all(struct weft_fiber *fiber)
{
    void **slots = slots_of(fiber);
    bool called = true;
    for (int round = 0; round < DESTRUCTOR_ROUNDS && called; round++) {
        called = false;
        for (unsigned i = 0; i < WEFT_LOCAL_KEYS; i++) {
            void *value = slots[i];
            if (value != NULL && destructors[i] != NULL) {
                slots[i] = NULL;
                destructors[i](value);
                called = true;
            }
        }
    }
}

/* Each fiber's C++ exceptions, on Cortex-M. The runtime asks __cxa_get_globals for its record at
 * each throw and catch, so the switch does nothing, and a fiber may be preempted anywhere. switch.S
 * names this file, and the linker drops it from a program that never asks.
 *
 * A fiber gets a record when it first asks. Records are never freed, but pass on to other fibers.
 * The x86-64 switch moves the thread's record instead, since a shared runtime may use its own. */
#include "../kernel/core/fiber.h"

#if WEFT_LIBC_STATE && !defined(__linux__)

#include <weft/panic.h>

/* For throwing std::bad_alloc. */
#define SPARE_RECORDS 4U

/* __cxa_eh_globals of the Arm exception handling ABI. */
struct exceptions {
    void *caught;
    unsigned uncaught;
    void *propagating;
};

struct record {
    struct exceptions exceptions;
    weft_fiber_t owner;  /* lock */
    struct record *next; /* fixed once it is listed */
};

/* Weak, so that this file brings no heap into a C program. The C++ runtime has one. */
void *malloc(size_t size) __attribute__((weak));

static struct record *records; /* lock */

/* Under the lock. The runtime holds no pointer to an empty record while its fiber waits.
 * It may in one that was preempted and then suspended. */
static bool is_free(const struct record *record, bool from_blocked)
{
    const struct exceptions *in = &record->exceptions;
    weft_key_t key;
    if (weft_handle_lock(record->owner, &key) == NULL) {
        return true;
    }
    weft_state_t state = weft_fiber_state_locked(weft_port_vcpu(), record->owner.private_);
    bool idle = from_blocked && (state == WEFT_WAITING || state == WEFT_DONE) &&
                in->caught == NULL && in->uncaught == 0 && in->propagating == NULL;
    weft_port_unlock(key);
    return idle;
}

enum search { OWN, OF_ENDED, OF_BLOCKED };

static struct record *find(weft_fiber_t self, enum search search)
{
    weft_key_t key = weft_port_lock(NULL);
    struct record *record = records;
    while (record != NULL && !(search == OWN ? weft_fiber_equal(record->owner, self)
                                             : is_free(record, search == OF_BLOCKED))) {
        weft_port_pause(key);
        record = record->next;
    }
    if (record != NULL && search != OWN) {
        *record = (struct record){.owner = self, .next = record->next};
    }
    weft_port_unlock(key);
    return record;
}

static struct record *add(weft_fiber_t self)
{
    static struct record spares[SPARE_RECORDS];
    static unsigned spares_used;
    int saved = errno;
    struct record *record = malloc != NULL ? malloc(sizeof *record) : NULL;
    errno = saved;
    weft_key_t key = weft_port_lock(NULL);
    if (record == NULL && spares_used < SPARE_RECORDS) {
        record = &spares[spares_used++];
    }
    if (record != NULL) {
        *record = (struct record){.owner = self, .next = records};
        records = record;
    }
    weft_port_unlock(key);
    return record;
}

struct exceptions *weft_cxx_exceptions(void);

struct exceptions *weft_cxx_exceptions(void)
{
    /* Handlers nest in each other and in the idle context, so one record serves them all. */
    static struct exceptions outside_fibers;
    if (!weft_in_fiber()) {
        return &outside_fibers;
    }
    weft_fiber_t self = weft_fiber_handle(weft_current());
    struct record *record = find(self, OWN);
    record = record != NULL ? record : find(self, OF_ENDED);
    record = record != NULL ? record : add(self);
    record = record != NULL ? record : find(self, OF_BLOCKED);
    if (record == NULL) {
        weft_panic("no memory to keep a C++ exception");
    }
    return &record->exceptions;
}

/* Not weak: if the linker has already taken the runtime's own, it must say so. */
#define ALIAS __attribute__((used, alias("weft_cxx_exceptions")))
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
struct exceptions *__cxa_get_globals(void) ALIAS;
struct exceptions *__cxa_get_globals_fast(void) ALIAS;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif

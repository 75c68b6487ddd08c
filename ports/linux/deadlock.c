/* Finding a cycle of mutexes. Only a fiber that holds one and waits for another with no deadline
 * can be in such a cycle, so only those are listed here. A listed fiber needs the list's lock to
 * return, so whoever holds that sees no mutex of theirs change hands. */
#include "../../kernel/inspect/text.h"
#include "../../kernel/sync/mutex.h"
#include "wait_kinds.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/panic.h>

#define BUCKETS 1021U

struct nested_wait {
    struct nested_wait *next;
    struct nested_wait **link;
    struct weft_fiber *fiber;
    const char *name;
    weft_mutex_t *mutex;
    bool interruptible;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    size_t count;
    struct nested_wait *buckets[BUCKETS];
} list;

static struct nested_wait **bucket_of(const struct weft_fiber *fiber)
{
    return &list.buckets[(uintptr_t)fiber % BUCKETS];
}

/* The wait of the owner of the mutex that `wait` is for. NULL if there is none, or either is over.
 */
static const struct nested_wait *blocker_of(const struct nested_wait *wait)
{
    const struct weft_fiber *owner = weft_mutex_blocker(wait->mutex, wait->fiber);
    const struct nested_wait *found = *bucket_of(owner);
    while (found != NULL && found->fiber != owner) {
        found = found->next;
    }
    return found;
}

static int write_to_stderr(void *unused, const char *text, size_t size)
{
    (void)unused;
    /* Not write, which weft-hooks may turn into a switch. */
    return WEFT_SYS(syscall(SYS_write, STDERR_FILENO, text, size)) == (ssize_t)size ? 0 : -EIO;
}

/* Returns whether an interrupt could still end it. */
static bool report(const struct nested_wait *first)
{
    struct weft_text text = {.write = write_to_stderr};
    bool can_end = false;
    weft_text_put(&text, "weft: deadlock: a cycle of mutexes\n");
    const struct nested_wait *wait = first;
    do {
        const struct nested_wait *blocker = blocker_of(wait);
        can_end |= wait->interruptible || blocker == NULL;
        if (blocker != NULL) {
            weft_text_quoted(&text, wait->name);
            weft_text_put(&text, " waits for mutex held by ");
            weft_text_quoted(&text, blocker->name);
            weft_text_put(&text, "\n");
        }
        wait = blocker;
    } while (wait != NULL && wait != first);
    weft_text_flush(&text);
    return can_end;
}

/* Returns whether the caller has closed a cycle that nothing can end. */
static bool add_and_check(struct nested_wait *own)
{
    own->link = bucket_of(own->fiber);
    own->next = *own->link;
    if (own->next != NULL) {
        own->next->link = &own->next;
    }
    *own->link = own;
    /* Counted, since the chain may lead into a cycle that has been reported before. */
    const struct nested_wait *wait = own;
    for (size_t left = ++list.count; left != 0 && wait != NULL; left--) {
        wait = blocker_of(wait);
        if (wait == own) {
            return !report(own);
        }
    }
    return false;
}

int weft_mutex_wait_nested(weft_mutex_t *mutex, weft_key_t key, bool interruptible)
{
    struct nested_wait own = {.fiber = weft_current(),
                              .name = weft_fiber_name(weft_self()),
                              .mutex = mutex,
                              .interruptible = interruptible};
    if (!interruptible) {
        weft_wait_make_uninterruptible();
    }
    int result = weft_wait_begin(&mutex->queue_, key);
    if (result != 0) {
        return result;
    }
    pthread_mutex_lock(&lock);
    bool is_hopeless = add_and_check(&own);
    pthread_mutex_unlock(&lock);
    if (is_hopeless) {
        weft_panic("deadlock in a cycle of mutexes");
    }
    result = weft_wait_finish(UINT64_MAX);
    pthread_mutex_lock(&lock);
    *own.link = own.next;
    if (own.next != NULL) {
        own.next->link = own.link;
    }
    list.count--;
    pthread_mutex_unlock(&lock);
    return result;
}

static void empty_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    list = (__typeof__(list)){0};
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, empty_in_child);
}

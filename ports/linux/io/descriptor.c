/* The table of descriptors: giving out and retiring handles, and waking their waiters. */
#include "descriptor.h"
#include "../../host/unload.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#include <weft/posix.h>

#define PER_PAGE 4096U
#define PAGES 4096U
#define PAGE_BYTES (PER_PAGE * sizeof(struct weft_descriptor))

static struct weft_descriptor *pages[PAGES];
static pid_t owner; /* relaxed; the process that the table belongs to */
_Static_assert(sizeof(struct weft_descriptor) == 3 * WEFT_CACHE_LINE, "the manual gives its size");

struct weft_descriptor *weft_descriptor_find(int number)
{
    unsigned index = (unsigned)number;
    struct weft_descriptor *page =
        index < PAGES * PER_PAGE ? WEFT_PEEK(pages[index / PER_PAGE]) : NULL;
    return page != NULL ? &page[index % PER_PAGE] : NULL;
}

static int add_page(unsigned index)
{
    if (index >= PAGES) {
        return -EMFILE;
    }
    weft_unload_prepare();
    WEFT_STORE_RELAXED(owner, getpid());
    int saved = *weft_errno();
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *weft_errno() = saved;
    if (page == MAP_FAILED) {
        return -ENOMEM;
    }
    /* Release: pairs with the load in weft_descriptor_find. */
    struct weft_descriptor *none = NULL;
    if (!__atomic_compare_exchange_n(&pages[index], &none, page, false, __ATOMIC_RELEASE,
                                     __ATOMIC_RELAXED)) {
        WEFT_SYS(munmap(page, PAGE_BYTES));
    }
    return 0;
}

static bool waits_here(const struct weft_waiter *waiter)
{
    return weft_fiber_vcpu(waiter->fiber) == weft_port_vcpu();
}

/* Those of other vCPUs hear of the events there. */
static void wake_others(struct weft_fd_queue *others, unsigned events)
{
    struct weft_waitq *queue = &others->waiters;
    weft_key_t key = weft_port_lock(&queue->lock);
    if ((others->wanted & events) != 0) {
        others->wanted = 0;
        for (struct weft_waiter *next = queue->first; next != NULL;) {
            struct weft_waiter *waiter = next;
            const struct weft_events_request *wanted = waiter->data;
            next = weft_waitq_next(queue, waiter);
            if ((wanted->mask & events) != 0 && waits_here(waiter)) {
                weft_waitq_wake(queue, waiter, WEFT_LOOK_AGAIN);
            } else {
                others->wanted |= (uint8_t)wanted->mask;
            }
        }
    }
    WEFT_STORE_RELAXED(others->in_use, queue->first != NULL);
    weft_waitq_unlock(queue, key);
}

/* Relaxed: whoever begins to wait on another vCPU meanwhile hears of the events there. */
void weft_descriptor_wake(struct weft_descriptor *descriptor, unsigned events)
{
    static const unsigned wanted[] = {
        [WEFT_FD_READERS] = WEFT_READABLE, [WEFT_FD_WRITERS] = WEFT_WRITABLE};
    for (unsigned role = 0; role < WEFT_FD_OTHERS; role++) {
        struct weft_fd_queue *queue = &descriptor->queues[role];
        if ((events & wanted[role]) != 0 && WEFT_LOAD_RELAXED(queue->in_use)) {
            weft_turn_offer(queue, weft_port_lock(&queue->waiters.lock));
        }
    }
    if (WEFT_LOAD_RELAXED(descriptor->queues[WEFT_FD_OTHERS].in_use)) {
        wake_others(&descriptor->queues[WEFT_FD_OTHERS], events);
    }
}

bool weft_descriptor_is_awaited_here(struct weft_descriptor *descriptor)
{
    const struct weft_waiter *waiter = NULL;
    for (unsigned role = 0; role < WEFT_FD_ROLES && waiter == NULL; role++) {
        struct weft_waitq *queue = &descriptor->queues[role].waiters;
        weft_key_t key = weft_port_lock(&queue->lock);
        for (waiter = queue->first; waiter != NULL && !waits_here(waiter);) {
            waiter = weft_waitq_next(queue, waiter);
        }
        weft_port_unlock(key);
    }
    return waiter != NULL;
}

static weft_key_t lock(struct weft_descriptor *descriptor)
{
    return weft_port_lock(&descriptor->queues[WEFT_FD_OTHERS].waiters.lock);
}

/* Releases the lock. Makes the handle stale, and takes back what belonged to it. A waiter
 * reads the generation under its queue's lock, so it sees the change or is woken. */
static void retire(struct weft_descriptor *descriptor, weft_key_t key)
{
    int io_number = WEFT_LOAD_RELAXED(descriptor->io_number);
    __atomic_store_n(&descriptor->generation, 0, __ATOMIC_SEQ_CST);
    weft_port_unlock(key);
    for (unsigned role = 0; role < WEFT_FD_ROLES; role++) {
        weft_turn_wake_all(&descriptor->queues[role]);
    }
    /* Or another thread's call could reach the next owner of a number. Such calls do not block. */
    for (unsigned attempt = 0; __atomic_load_n(&descriptor->users, __ATOMIC_SEQ_CST) != 0;
         attempt++) {
        weft_lock_back_off(attempt);
    }
    if (io_number != descriptor->number && io_number != WEFT_FD_BLOCKS) {
        WEFT_SYS(close(io_number));
    }
}

static uint32_t new_generation(void)
{
    static uint32_t last; /* relaxed: only uniqueness matters */
    uint32_t generation;
    do {
        generation = __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
    } while (generation == 0);
    return generation;
}

/* Gives the record of a number, made if need be, with its lock held. */
static int lock_record(struct weft_descriptor **out, int number, weft_key_t *key)
{
    int error = weft_descriptor_find(number) != NULL ? 0 : add_page((unsigned)number / PER_PAGE);
    if (error != 0) {
        return error;
    }
    struct weft_descriptor *descriptor = weft_descriptor_find(number);
    *key = lock(descriptor);
    if (descriptor->queues[WEFT_FD_OTHERS].role == 0) { /* only once: users read these unlocked */
        descriptor->number = number;
        descriptor->queues[WEFT_FD_WRITERS].role = WEFT_FD_WRITERS;
        descriptor->queues[WEFT_FD_OTHERS].role = WEFT_FD_OTHERS;
    }
    *out = descriptor;
    return 0;
}

int weft_descriptor_add_poller(struct weft_descriptor **out, int number)
{
    weft_key_t key;
    int error = lock_record(out, number, &key);
    if (error == 0) {
        __atomic_add_fetch(&(*out)->pollers, 1, __ATOMIC_RELAXED);
        weft_port_unlock(key);
    }
    return error;
}

/* A poller reads `closings` under its queue's lock, so it sees the change or is woken. The child of
 * a vfork shares the table, but closes descriptors of its own. */
void weft_poll_cancel(int fd)
{
    struct weft_descriptor *descriptor = weft_descriptor_find(fd);
    if (descriptor != NULL && WEFT_LOAD_RELAXED(descriptor->pollers) != 0 &&
        getpid() == WEFT_LOAD_RELAXED(owner)) {
        __atomic_add_fetch(&descriptor->closings, 1, __ATOMIC_RELAXED);
        weft_turn_wake_all(&descriptor->queues[WEFT_FD_OTHERS]);
    }
}

int weft_descriptor_open(weft_fd_t *out, int number, enum weft_descriptor_kind kind)
{
    struct weft_descriptor *descriptor;
    weft_key_t key;
    int error = lock_record(&descriptor, number, &key);
    if (error != 0) {
        return error;
    }
    *out = (weft_fd_t){number, new_generation()};
    if (WEFT_UNLIKELY(descriptor->generation != 0)) {
        retire(descriptor, key); /* it was closed behind Weft's back, or is opened twice */
        key = lock(descriptor);
    }
    WEFT_STORE_RELAXED(descriptor->io_number, number);
    WEFT_STORE_RELAXED(descriptor->kind, (uint8_t)kind);
    WEFT_STORE_RELAXED(descriptor->pending_error, 0);
    WEFT_STORE_RELAXED(descriptor->eof_error, 0);
    WEFT_PUBLISH(descriptor->generation, out->generation_);
    weft_port_unlock(key);
    return 0;
}

int weft_fd_release(weft_fd_t fd)
{
    struct weft_descriptor *descriptor = weft_descriptor_look_up(fd);
    if (descriptor == NULL) {
        return -EBADF;
    }
    weft_key_t key = lock(descriptor);
    if (descriptor->generation != fd.generation_) {
        weft_port_unlock(key);
        return -EBADF;
    }
    retire(descriptor, key);
    return fd.number;
}

int weft_close(weft_fd_t fd)
{
    int number = weft_fd_release(fd);
    weft_poll_cancel(number);
    int error = number < 0 ? number : WEFT_SYS(close(number));
    return error == -EINTR ? 0 : error; /* Linux has closed it all the same */
}

/* The table holds the parent's waiters and locks. The child opens what it wants to use again. */
static void unmap_table(void)
{
    for (unsigned i = 0; i < PAGES; i++) {
        if (pages[i] != NULL) {
            munmap(pages[i], PAGE_BYTES);
            pages[i] = NULL;
        }
    }
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, unmap_table);
}

WEFT_AT_UNLOAD static void unmap_at_unload(void)
{
    if (weft_is_unloading()) {
        unmap_table();
    }
}

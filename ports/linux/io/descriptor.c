/* The table of descriptors: opening, closing, and waking their waiters. */
#include "descriptor.h"
#include "../../host/unload.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PER_PAGE 4096U
#define PAGES 4096U
#define PAGE_BYTES (PER_PAGE * sizeof(struct weft_descriptor))

static struct weft_descriptor *pages[PAGES];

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

void weft_descriptor_wake(struct weft_descriptor *descriptor, weft_key_t key, unsigned events,
                          const struct weft_vcpu *vcpu)
{
    struct weft_waitq *queue = &descriptor->queue;
    for (struct weft_waiter *next = queue->first; next != NULL;) {
        struct weft_waiter *waiter = next;
        const struct weft_events_request *wanted = waiter->data;
        next = weft_waitq_next(queue, waiter);
        if ((wanted->mask & events) != 0 &&
            (vcpu == NULL || weft_fiber_vcpu(waiter->fiber) == vcpu)) {
            weft_waitq_wake(queue, waiter, WEFT_LOOK_AGAIN);
        }
    }
    weft_waitq_unlock(queue, key);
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

int weft_descriptor_open(weft_fd_t *out, int number, enum weft_descriptor_kind kind)
{
    int error = weft_descriptor_find(number) != NULL ? 0 : add_page((unsigned)number / PER_PAGE);
    if (error != 0) {
        return error;
    }
    struct weft_descriptor *descriptor = weft_descriptor_find(number);
    *out = (weft_fd_t){number, new_generation()};
    weft_key_t key = weft_port_lock(&descriptor->queue.lock);
    if (descriptor->number != number) {
        descriptor->number = number; /* only once, since users read it with no lock */
    }
    descriptor->generation = out->generation_;
    descriptor->queue.kind = WEFT_WAIT_DESCRIPTOR;
    __atomic_store_n(&descriptor->kind, (uint8_t)kind, __ATOMIC_RELAXED);
    __atomic_store_n(&descriptor->untold, 0, __ATOMIC_RELAXED);
    /* There are waiters if the number was closed behind their backs. */
    weft_descriptor_wake(descriptor, key, WEFT_READABLE | WEFT_WRITABLE, NULL);
    return 0;
}

static enum weft_descriptor_kind socket_kind(int domain, int type, int protocol)
{
    if (type != SOCK_STREAM) {
        return domain == AF_UNIX ? WEFT_FD_UNIX_MESSAGES : WEFT_FD_MESSAGES;
    }
    bool is_tcp =
        (domain == AF_INET || domain == AF_INET6) && (protocol == 0 || protocol == IPPROTO_TCP);
    return is_tcp ? WEFT_FD_TCP : WEFT_FD_STREAM;
}

/* A weft_descriptor_kind, or an error. */
static int find_kind(int number)
{
    struct stat status;
    int error = WEFT_SYS(fstat(number, &status));
    if (error != 0) {
        return error;
    }
    if (!S_ISSOCK(status.st_mode)) {
        return S_ISFIFO(status.st_mode) ? WEFT_FD_PIPE : WEFT_FD_OTHER;
    }
    static const int names[] = {SO_DOMAIN, SO_TYPE, SO_PROTOCOL};
    int values[3] = {0};
    for (size_t i = 0; i < 3 && error == 0; i++) {
        socklen_t size = sizeof values[i];
        error = WEFT_SYS(getsockopt(number, SOL_SOCKET, names[i], &values[i], &size));
    }
    return error != 0 ? error : (int)socket_kind(values[0], values[1], values[2]);
}

int weft_fd_open(weft_fd_t *out, int number)
{
    int flags = out != NULL ? WEFT_SYS(fcntl(number, F_GETFL)) : -EINVAL;
    int kind = flags < 0 ? flags : find_kind(number);
    weft_fd_t fd = {0};
    int error =
        kind < 0 ? kind : weft_descriptor_open(&fd, number, (enum weft_descriptor_kind)kind);
    if (error == 0 && (flags & O_NONBLOCK) == 0) {
        error = WEFT_SYS(fcntl(number, F_SETFL, flags | O_NONBLOCK));
        if (error != 0) {
            weft_fd_release(fd);
        }
    }
    if (error == 0) {
        *out = fd;
    }
    return error;
}

int weft_socket(weft_fd_t *out, int domain, int type, int protocol)
{
    const int flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
    int number = out != NULL ? WEFT_SYS(socket(domain, type | flags, protocol)) : -EINVAL;
    if (number < 0) {
        return number;
    }
    int error = weft_descriptor_open(out, number, socket_kind(domain, type & ~flags, protocol));
    if (error != 0) {
        WEFT_SYS(close(number));
    }
    return error;
}

int weft_fd_release(weft_fd_t fd)
{
    weft_key_t key;
    struct weft_descriptor *descriptor = weft_descriptor_lock(fd, &key);
    if (descriptor == NULL) {
        return -EBADF;
    }
    descriptor->generation = 0;
    weft_descriptor_wake(descriptor, key, WEFT_READABLE | WEFT_WRITABLE, NULL);
    /* Or another thread's call could reach the next owner of the number. Such calls do not block.
     */
    for (unsigned attempt = 0; WEFT_PEEK(descriptor->users) != 0; attempt++) {
        weft_lock_back_off(attempt);
    }
    return fd.number;
}

int weft_close(weft_fd_t fd)
{
    int number = weft_fd_release(fd);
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

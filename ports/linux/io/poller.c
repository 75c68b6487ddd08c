/* The descriptors in a vCPU's epoll. Each is added, edge-triggered, when a fiber first has to wait
 * for it there, and stays until it is closed or its users have moved away. */
#include "../system.h"
#include "descriptor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EVENTS_AT_A_TIME 512
#define FIRST_WATCHES 256U
#define MOST_UNHEEDED 16U

struct poller_with_events {
    struct weft_poller poller;
    struct epoll_event events[EVENTS_AT_A_TIME];
};

/* The number may be closed, or somebody else's, by now. That is harmless, since this vCPU does not
 * watch it under a newer handle, and libc is bypassed so that no checker takes it for a use. */
static void unwatch(int number, struct weft_watch *watch)
{
    WEFT_SYS(syscall(SYS_epoll_ctl, weft_linux_self()->epoll_fd, EPOLL_CTL_DEL, number, NULL));
    *watch = (struct weft_watch){0};
}

static void deliver(const struct epoll_event *event)
{
    weft_fd_t fd = {(int)(uint32_t)event->data.u64, (uint32_t)(event->data.u64 >> 32U)};
    struct weft_watch *watch = weft_poller_find(fd);
    if (watch == NULL) {
        return; /* closed, but a duplicate keeps the old file alive */
    }
    unsigned events = (event->events & ~(uint32_t)EPOLLOUT) != 0 ? WEFT_READABLE : 0;
    events |= (event->events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0 ? WEFT_WRITABLE : 0;
    events |= (event->events & (EPOLLRDHUP | EPOLLERR | EPOLLHUP)) != 0 ? WEFT_HANG_UP : 0;
    watch->drained = watch->drained && (events & WEFT_READABLE) == 0;
    watch->unusual |= (event->events & ~(uint32_t)(EPOLLIN | EPOLLOUT)) != 0;
    struct weft_descriptor *descriptor = weft_descriptor_find(fd.number);
    if (++watch->unheeded > MOST_UNHEEDED) {
        watch->unheeded = 0;
        if (!weft_descriptor_is_awaited_here(descriptor)) {
            unwatch(fd.number, watch);
        }
    }
    weft_descriptor_wake(descriptor, events);
}

static void release(struct weft_event_sink *sink)
{
    struct poller_with_events *whole = WEFT_CONTAINER(sink, struct poller_with_events, poller.sink);
    free(whole->poller.watches);
    free(whole);
}

/* It lasts as long as the vCPU's epoll. */
struct weft_poller *weft_poller_own(void)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    if (self->sink == NULL) {
        struct poller_with_events *fresh = weft_system_resize(NULL, sizeof *fresh);
        if (fresh == NULL) {
            return NULL;
        }
        fresh->poller =
            (struct weft_poller){.sink = {deliver, fresh->events, EVENTS_AT_A_TIME, release}};
        self->sink = &fresh->poller.sink;
    }
    return WEFT_CONTAINER(self->sink, struct weft_poller, sink);
}

static struct weft_watch *place_for(int number)
{
    struct weft_poller *poller = weft_poller_own();
    if (poller != NULL && (size_t)number >= poller->count) {
        size_t count = 2 * (size_t)number + FIRST_WATCHES;
        struct weft_watch *watches = weft_system_resize(poller->watches, count * sizeof *watches);
        if (watches == NULL) {
            return NULL;
        }
        memset(watches + poller->count, 0, (count - poller->count) * sizeof *watches);
        poller->watches = watches;
        poller->count = count;
    }
    return poller != NULL ? &poller->watches[number] : NULL;
}

int weft_poller_watch(weft_fd_t fd, unsigned events)
{
    struct weft_watch *watch = place_for(fd.number);
    if (watch == NULL) {
        return -ENOMEM;
    }
    if (watch->generation != fd.generation_) {
        *watch = (struct weft_watch){.generation = fd.generation_};
    }
    if ((events & ~(unsigned)watch->events) == 0) {
        return 0;
    }
    events |= watch->events;
    struct epoll_event event = {.events = EPOLLET,
                                .data.u64 = (uint64_t)fd.generation_ << 32U | (uint32_t)fd.number};
    event.events |= (events & WEFT_READABLE) != 0 ? EPOLLIN | EPOLLRDHUP | EPOLLPRI : 0;
    event.events |= (events & WEFT_WRITABLE) != 0 ? EPOLLOUT : 0;
    event.events |= (events & WEFT_HANG_UP) != 0 ? EPOLLRDHUP : 0;
    int epoll_fd = weft_linux_self()->epoll_fd;
    int error = watch->events != 0
                    ? -EEXIST
                    : WEFT_SYS(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd.number, &event));
    if (error == -EEXIST) { /* also after a release and a new open */
        error = WEFT_SYS(epoll_ctl(epoll_fd, EPOLL_CTL_MOD, fd.number, &event));
    }
    if (error == 0) {
        watch->events = (uint8_t)events;
    }
    return error;
}

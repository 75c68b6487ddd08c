/* The descriptors in a vCPU's epoll. Each is added, edge-triggered, when a fiber first has to wait
 * for it there, and stays until it is closed or its users have moved away.
 *
 * Those of weft_poll are in a second epoll inside that one, for one event at a time. So a
 * descriptor can be in both, and an entry that has outlived its number costs one needless wake at
 * most. */
#include "../system.h"
#include "descriptor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EVENTS_AT_A_TIME 512
#define EVENTS_AHEAD 6
#define FIRST_WATCHES 256U
#define MOST_UNUSED_EVENTS 16U
#define POLLED_AT_A_TIME 32

/* The data of the second epoll's event. That of a handle has a generation, so it is larger. */
#define SECOND_EPOLL UINT32_MAX

struct poller_with_events {
    struct weft_poller poller;
    struct epoll_event events[EVENTS_AT_A_TIME + EVENTS_AHEAD];
    struct epoll_event polled[POLLED_AT_A_TIME];
};

static void reset(struct weft_watch *watch, uint32_t generation)
{
    *watch = (struct weft_watch){.generation = generation,
                                 .is_listed = watch->is_listed,
                                 .armed = watch->armed,
                                 .next_skipped = watch->next_skipped};
}

/* The number may be closed, or somebody else's, by now. That is harmless, since this vCPU does not
 * watch it under a newer handle, and libc is bypassed so that no checker takes it for a use. */
static void unwatch(int number, struct weft_watch *watch)
{
    WEFT_SYS(syscall(SYS_epoll_ctl, weft_linux_self()->epoll_fd, EPOLL_CTL_DEL, number, NULL));
    reset(watch, 0);
}

/* It ends, since nothing is armed again meanwhile. */
static void deliver_polled(void)
{
    struct poller_with_events *whole =
        WEFT_CONTAINER(weft_linux_self()->sink, struct poller_with_events, poller.sink);
    for (int count = POLLED_AT_A_TIME; count == POLLED_AT_A_TIME;) {
        count = WEFT_SYS(epoll_wait(weft_linux_self()->poll_fd, whole->polled, count, 0));
        for (int i = 0; i < count; i++) {
            int number = whole->polled[i].data.fd;
            whole->poller.watches[number].armed = 0;
            weft_descriptor_wake(weft_descriptor_find(number), WEFT_FD_POLLED);
        }
    }
}

/* For an event that is yet to be delivered. Beyond the last it is an old one, which does no harm.
 */
static void prefetch_for(const struct epoll_event *event)
{
    const struct weft_poller *poller = weft_poller_of(weft_linux_self());
    uint32_t number = (uint32_t)event->data.u64;
    if (number < poller->count && poller->watches[number].last_user != NULL) {
        const struct weft_descriptor *descriptor = weft_descriptor_find((int)number);
        __builtin_prefetch(descriptor);
        __builtin_prefetch(&descriptor->queues[WEFT_FD_WRITERS]);
        __builtin_prefetch(&descriptor->queues[WEFT_FD_OTHERS]);
        __builtin_prefetch(poller->watches[number].last_request);
        weft_prefetch_fiber(poller->watches[number].last_user);
    }
}

static void deliver(const struct epoll_event *event)
{
    prefetch_for(event + EVENTS_AHEAD);
    if (event->data.u64 == SECOND_EPOLL) {
        deliver_polled();
        return;
    }
    weft_fd_t fd = {(int)(uint32_t)event->data.u64, (uint32_t)(event->data.u64 >> 32U)};
    struct weft_watch *watch = weft_poller_find(fd);
    if (watch == NULL) {
        return; /* closed, but a duplicate keeps the old file alive */
    }
    unsigned events = (event->events & ~(uint32_t)EPOLLOUT) != 0 ? WEFT_READABLE : 0;
    events |= (event->events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0 ? WEFT_WRITABLE : 0;
    events |= (event->events & (EPOLLRDHUP | EPOLLERR | EPOLLHUP)) != 0 ? WEFT_HANG_UP : 0;
    if ((events & WEFT_READABLE) != 0) {
        watch->drained = false;
        watch->sweeps_left = 0;
    }
    watch->has_had_exception |= (event->events & ~(uint32_t)(EPOLLIN | EPOLLOUT)) != 0;
    struct weft_descriptor *descriptor = weft_descriptor_find(fd.number);
    if (++watch->unused_events > MOST_UNUSED_EVENTS) {
        watch->unused_events = 0;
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
        memset(fresh->events, 0, sizeof fresh->events);
        fresh->poller =
            (struct weft_poller){.sink = {deliver, fresh->events, EVENTS_AT_A_TIME, release}};
        self->sink = &fresh->poller.sink;
    }
    return weft_poller_of(self);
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
        poller->watches = watches;
        memset(watches + poller->count, 0, (count - poller->count) * sizeof *watches);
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
        reset(watch, fd.generation_);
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

static bool open_second_epoll(struct weft_linux_vcpu *self)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = SECOND_EPOLL};
    int fd = WEFT_SYS(epoll_create1(EPOLL_CLOEXEC));
    if (fd >= 0 && WEFT_SYS(epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &event)) == 0) {
        self->poll_fd = fd;
    } else if (fd >= 0) {
        WEFT_SYS(close(fd));
    }
    return self->poll_fd >= 0;
}

/* epoll numbers its events as poll does. */
bool weft_poller_arm(int number, uint16_t events)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    struct weft_watch *watch = place_for(number);
    if (watch == NULL || (self->poll_fd < 0 && !open_second_epoll(self))) {
        return false;
    }
    watch->armed |= events;
    struct epoll_event event = {.events = EPOLLONESHOT | watch->armed, .data.fd = number};
    int error = WEFT_SYS(epoll_ctl(self->poll_fd, EPOLL_CTL_MOD, number, &event));
    if (error == -ENOENT) {
        error = WEFT_SYS(epoll_ctl(self->poll_fd, EPOLL_CTL_ADD, number, &event));
    }
    return error == 0 || error == -EPERM; /* a regular file, whose events never change */
}

/* What a vCPU does with nothing to run: it sleeps in epoll until a kick or its first deadline. */
#include "timeouts.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <weft/panic.h>

/* Waking a thread takes tens of microseconds, so a vCPU in a lively exchange with another thread
 * first polls for about that long. After the first part it offers its core on each round. */
#define POLL_US 100U
#define POLL_ALONE_US 5U
#define POLLS_PER_CLOCK_READ 32U

#define EVENTS_AT_A_TIME 2

/* Edge-triggered, so that neither descriptor ever has to be read. */
static int watch(const struct weft_linux_vcpu *vcpu, int *fd, int opened)
{
    *fd = opened;
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = fd};
    return opened < 0 ? opened : WEFT_SYS(epoll_ctl(vcpu->epoll_fd, EPOLL_CTL_ADD, opened, &event));
}

int weft_idle_open(struct weft_linux_vcpu *vcpu)
{
    vcpu->timer_at = UINT64_MAX;
    vcpu->kick_fd = -1;
    vcpu->timer_fd = -1;
    vcpu->epoll_fd = WEFT_SYS(epoll_create1(EPOLL_CLOEXEC));
    int error = vcpu->epoll_fd < 0 ? vcpu->epoll_fd : 0;
    if (error == 0) {
        error = watch(vcpu, &vcpu->kick_fd, WEFT_SYS(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
    }
    if (error == 0) {
        /* A timerfd has no timer slack, which would make epoll's own timeout 50 us late. */
        error =
            watch(vcpu, &vcpu->timer_fd, WEFT_SYS(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)));
    }
    if (error != 0) {
        weft_idle_close(vcpu);
    }
    return error;
}

void weft_idle_close(struct weft_linux_vcpu *vcpu)
{
    int *fds[] = {&vcpu->epoll_fd, &vcpu->kick_fd, &vcpu->timer_fd};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++) {
        if (*fds[i] >= 0) {
            WEFT_SYS(close(*fds[i]));
        }
        *fds[i] = -1;
    }
}

void weft_idle_wake(struct weft_linux_vcpu *vcpu)
{
    /* Relaxed: it only picks one of several wakers to make the system call. */
    if (__atomic_exchange_n(&vcpu->asleep, false, __ATOMIC_RELAXED) &&
        WEFT_SYS(eventfd_write(vcpu->kick_fd, 1)) != 0) {
        weft_panic("cannot wake a vCPU: its descriptor has been closed");
    }
}

/* Returns whether the vCPU was stirred in time. */
static bool poll_for_posts(struct weft_vcpu *vcpu, uint64_t deadline)
{
    uint64_t start = 0;
    for (;;) {
        for (unsigned i = 0; i < POLLS_PER_CLOCK_READ; i++) {
            if (!weft_vcpu_is_calm(vcpu)) {
                return true;
            }
            __builtin_ia32_pause();
        }
        uint64_t now = weft_now();
        start = start != 0 ? start : now;
        if (now >= deadline || now - start > POLL_US) {
            return false;
        }
        if (now - start > POLL_ALONE_US) {
            sched_yield();
        }
    }
}

/* A timer that is set too early costs one idle look, which is cheaper than setting it each time. */
static int set_timer(struct weft_linux_vcpu *vcpu, uint64_t deadline)
{
    if (deadline >= vcpu->timer_at) {
        return 0;
    }
    struct itimerspec when = {
        .it_value = {(time_t)(deadline / 1000000U), (long)(deadline % 1000000U * 1000U)}};
    int error = WEFT_SYS(timerfd_settime(vcpu->timer_fd, TFD_TIMER_ABSTIME, &when, NULL));
    vcpu->timer_at = error == 0 ? deadline : vcpu->timer_at;
    return error;
}

/* Under the lock that posters hold, so either this sees their post or they see `asleep`. */
static bool try_to_fall_asleep(struct weft_linux_vcpu *vcpu)
{
    weft_key_t key = weft_port_lock_vcpu(&vcpu->core);
    bool calm = weft_vcpu_is_calm(&vcpu->core);
    __atomic_store_n(&vcpu->asleep, calm, __ATOMIC_RELAXED);
    weft_port_unlock(key);
    return calm;
}

int weft_port_idle(struct weft_vcpu *vcpu)
{
    struct weft_linux_vcpu *self = weft_linux_vcpu_of(vcpu);
    uint64_t deadline = weft_timeouts_next(vcpu);
    if (self->expects_posts && poll_for_posts(vcpu, deadline)) {
        return 0;
    }
    uint64_t start = weft_now();
    if (deadline <= start) {
        weft_vcpu_alarm(vcpu);
        return 0;
    }
    if (set_timer(self, deadline) != 0) {
        weft_panic("cannot set a vCPU's timer: its descriptor has been closed");
    }
    if (!try_to_fall_asleep(self)) {
        return 0;
    }
    weft_watcher_set_busy(self, false);
    struct epoll_event events[EVENTS_AT_A_TIME];
    int count = WEFT_SYS(epoll_wait(self->epoll_fd, events, EVENTS_AT_A_TIME, -1));
    bool kicked = !__atomic_exchange_n(&self->asleep, false, __ATOMIC_RELAXED);
    weft_watcher_set_busy(self, true);
    if (count < 0 && count != -EINTR) {
        weft_panic("cannot wait in epoll: a vCPU's descriptor has been closed");
    }
    self->expects_posts = kicked && weft_now() - start < 2 * POLL_US;
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr == &self->timer_fd) {
            self->timer_at = UINT64_MAX;
            weft_vcpu_alarm(vcpu);
        }
    }
    return 0;
}

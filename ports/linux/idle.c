/* What a vCPU does with nothing to run: it sleeps in epoll until a kick, an event of one of
 * its descriptors, or its first deadline. */
#include "system.h"
#include "tick.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <weft/panic.h>

/* Waking a thread takes tens of microseconds, so a vCPU in a lively exchange with another thread
 * first polls for about that long. After the first part it also reads its epoll. It never calls
 * sched_yield, which on a busy machine gives a whole time slice away. */
#define POLL_US 100U
#define POLL_POSTS_ONLY_US 5U
#define POLLS_PER_CLOCK_READ 32U

/* The data of the vCPU's own two events. That of any other is larger. */
enum { KICK, TIMER, OWN_EVENTS };

/* So that events which come as fast as they are read cannot keep the fibers from running. */
#define MOST_READS_PER_TICK 32U

/* Edge-triggered, so that neither descriptor ever has to be read. */
static int watch(const struct weft_linux_vcpu *vcpu, int *fd, unsigned which, int opened)
{
    *fd = opened;
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u64 = which};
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
        error = watch(vcpu, &vcpu->kick_fd, KICK, WEFT_SYS(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
    }
    if (error == 0) {
        /* A timerfd has no timer slack, which would make epoll's own timeout 50 us late. */
        error = watch(vcpu, &vcpu->timer_fd, TIMER,
                      WEFT_SYS(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)));
    }
    if (error != 0) {
        weft_idle_close(vcpu);
    }
    return error;
}

void weft_idle_close(struct weft_linux_vcpu *vcpu)
{
    /* A waker that comes later finds it awake. */
    weft_linux_fence();
    for (unsigned attempt = 0; WEFT_PEEK(vcpu->wakers) != 0; attempt++) {
        weft_lock_back_off(attempt);
    }
    int *fds[] = {&vcpu->epoll_fd, &vcpu->kick_fd, &vcpu->timer_fd, &vcpu->poll_fd};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++) {
        if (*fds[i] >= 0) {
            WEFT_SYS(close(*fds[i]));
        }
        *fds[i] = -1;
    }
}

/* The sleep is marked as over only after the write. A waker may lose its core at any point, and
 * those that come after it must not depend on it. */
void weft_idle_wake(struct weft_linux_vcpu *vcpu)
{
    __atomic_add_fetch(&vcpu->wakers, 1, __ATOMIC_SEQ_CST);
    uint32_t sleep = __atomic_load_n(&vcpu->asleep, __ATOMIC_SEQ_CST);
    if (sleep != 0) {
        if (WEFT_SYS(eventfd_write(vcpu->kick_fd, 1)) != 0) {
            weft_panic("cannot wake a vCPU: its descriptor has been closed");
        }
        __atomic_compare_exchange_n(&vcpu->asleep, &sleep, 0, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    }
    __atomic_sub_fetch(&vcpu->wakers, 1, __ATOMIC_RELEASE);
}

void weft_idle_interrupt(struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_vcpu_lock(vcpu);
    weft_vcpu_notify(vcpu, WEFT_ATTENTION_POSTED);
    weft_port_unlock(key);
    weft_port_kick(vcpu);
}

static int read_events(const struct weft_linux_vcpu *self, const struct weft_event_sink *sink,
                       int timeout)
{
    int count = WEFT_SYS(epoll_wait(self->epoll_fd, sink->events, sink->capacity, timeout));
    if (count < 0 && count != -EINTR) {
        weft_panic("cannot wait in epoll: a vCPU's descriptor has been closed");
    }
    return count;
}

static void answer_events(struct weft_linux_vcpu *self, const struct weft_event_sink *sink,
                          int count)
{
    for (int i = 0; i < count; i++) {
        if (sink->events[i].data.u64 >= OWN_EVENTS && sink->deliver != NULL) {
            sink->deliver(&sink->events[i]);
        } else if (sink->events[i].data.u64 == TIMER) {
            self->timer_at = UINT64_MAX;
            weft_tick_request(self);
        }
    }
}

void weft_idle_poll_descriptors(struct weft_linux_vcpu *self)
{
    const struct weft_event_sink *sink = self->sink;
    for (unsigned left = sink != NULL ? MOST_READS_PER_TICK : 0; left != 0; left--) {
        int count = read_events(self, sink, 0);
        answer_events(self, sink, count);
        if (count < sink->capacity) {
            return;
        }
    }
}

/* Returns whether the vCPU got something to do in time. */
static bool poll_for_posts(struct weft_vcpu *vcpu, uint64_t deadline)
{
    uint64_t start = 0;
    weft_lock_yield_pass(weft_linux_vcpu_of(vcpu));
    for (;;) {
        for (unsigned i = 0; i < POLLS_PER_CLOCK_READ; i++) {
            if (weft_vcpu_has_work(vcpu)) {
                return true;
            }
            __builtin_ia32_pause();
        }
        uint64_t now = weft_now();
        start = start != 0 ? start : now;
        if (now >= deadline || now - start > POLL_US) {
            return false;
        }
        if (now - start > POLL_POSTS_ONLY_US) {
            weft_idle_poll_descriptors(weft_linux_vcpu_of(vcpu));
        }
    }
}

static bool poll_if_it_pays(struct weft_vcpu *vcpu, uint64_t deadline)
{
    static _Thread_local struct weft_spin_history history;
    if (!weft_spin_is_due(&history)) {
        return false;
    }
    bool has_work = poll_for_posts(vcpu, deadline);
    weft_spin_record(&history, has_work);
    return has_work;
}

/* A timer that is set too early costs one idle look, which is cheaper than setting it each time. */
static int set_timer(struct weft_linux_vcpu *vcpu, uint64_t deadline)
{
    if (deadline >= vcpu->timer_at) {
        return 0;
    }
    struct itimerspec when = {.it_value = weft_system_timespec(deadline)};
    int error = WEFT_SYS(timerfd_settime(vcpu->timer_fd, TFD_TIMER_ABSTIME, &when, NULL));
    vcpu->timer_at = error == 0 ? deadline : vcpu->timer_at;
    return error;
}

/* Under the lock that posters hold, so either this sees their post or they see `asleep`. */
static bool try_to_fall_asleep(struct weft_linux_vcpu *vcpu)
{
    weft_key_t key = weft_vcpu_lock(&vcpu->core);
    bool idle = !weft_vcpu_has_work(&vcpu->core);
    WEFT_PUBLISH(vcpu->asleep, idle ? (vcpu->sleeps += 2) | 1U : 0);
    weft_port_unlock(key);
    weft_lock_yield_pass(vcpu);
    return idle;
}

static void sleep_in_epoll(struct weft_linux_vcpu *self, uint64_t start)
{
    struct epoll_event own_events[OWN_EVENTS];
    const struct weft_event_sink no_descriptors = {.events = own_events, .capacity = OWN_EVENTS};
    const struct weft_event_sink *sink = self->sink != NULL ? self->sink : &no_descriptors;
    weft_watcher_set_busy(self, false);
    if (self->idle_hook != NULL) {
        weft_linux_call_idle_hook(self);
    }
    int count = read_events(self, sink, self->idle_hook != NULL ? 0 : -1);
    __atomic_store_n(&self->asleep, 0, __ATOMIC_RELAXED);
    weft_watcher_set_busy(self, true);
    bool kicked = false;
    for (int i = 0; i < count; i++) {
        kicked |= sink->events[i].data.u64 == KICK;
    }
    self->expects_posts = kicked && weft_now() - start < 2 * POLL_US;
    answer_events(self, sink, count);
}

static void sleep_until(struct weft_linux_vcpu *self, uint64_t deadline)
{
    struct weft_vcpu *vcpu = &self->core;
    if (self->expects_posts && self->idle_hook == NULL && poll_if_it_pays(vcpu, deadline)) {
        return;
    }
    uint64_t start = weft_now();
    if (deadline <= start) {
        weft_tick_request(self);
        return;
    }
    if (set_timer(self, deadline) != 0) {
        weft_panic("cannot set a vCPU's timer: its descriptor has been closed");
    }
    if (try_to_fall_asleep(self)) {
        sleep_in_epoll(self, start);
    }
}

int weft_port_idle(struct weft_vcpu *vcpu, uint64_t deadline)
{
    struct weft_linux_vcpu *self = weft_linux_vcpu_of(vcpu);
    const struct weft_vcpu_hooks *hooks = self->hooks;
    if (hooks != NULL) {
        uint64_t wanted = hooks->before_idle();
        deadline = wanted < deadline ? wanted : deadline;
    }
    if (weft_may_skip_reads(self)) {
        uint64_t wanted = weft_skip_deadline(self);
        deadline = wanted < deadline ? wanted : deadline;
    }
    /* A vCPU that ticks itself first goes round once more, to be rid of its own alarm. */
    self->going_idle = self->ticks_itself && !self->going_idle && weft_runq_is_empty(vcpu);
    if (!self->going_idle && weft_runq_is_empty(vcpu)) {
        sleep_until(self, deadline);
        weft_tick_set_alarm(vcpu->sleepers.armed); /* it may now stay busy beyond that */
    }
    if (self->ticks_itself) {
        weft_vcpu_alarm(vcpu);
    }
    if (hooks != NULL) {
        hooks->after_idle();
    }
    return 0;
}

/* Which of several vCPUs a timer belongs to. */
#include "timer.h"

#if WEFT_PORT_MANY_VCPUS

/* Owns the timers that were started while no vCPU ran, and heads the list of those that run, oldest
 * first. Its lock guards that list, and is taken as an object's, outside theirs. */
static struct weft_vcpu coming = {
    .timers.requests = {&coming.timers.requests, &coming.timers.requests}};

static weft_key_t lock_owner(struct weft_vcpu *owner)
{
    return owner == &coming ? weft_port_lock(&coming.lock) : weft_vcpu_lock(owner);
}

/* vCPU records are never freed, so it is safe to lock one that has just let go of the timer. */
struct weft_vcpu *weft_timer_lock(const weft_timer_t *timer, weft_key_t *key)
{
    struct weft_vcpu *owner;
    while ((owner = WEFT_PEEK(timer->private_.owner)) != NULL) {
        *key = lock_owner(owner);
        if (WEFT_LIKELY(owner == WEFT_PEEK(timer->private_.owner))) {
            break;
        }
        weft_port_unlock(*key);
    }
    return owner;
}

static struct weft_vcpu *lock_oldest(weft_key_t *key)
{
    weft_key_t outer = lock_owner(&coming);
    for (struct weft_vcpu *vcpu = coming.timers.younger; vcpu != NULL;
         vcpu = vcpu->timers.younger) {
        *key = weft_vcpu_lock(vcpu);
        if (vcpu->id != 0 && !vcpu->shut_down) {
            weft_port_unlock(outer);
            return vcpu;
        }
        weft_port_unlock(*key);
    }
    *key = outer;
    return &coming;
}

struct weft_vcpu *weft_timer_claim(weft_timer_t *timer, weft_key_t *key)
{
    struct weft_vcpu *vcpu;
    while ((vcpu = weft_timer_lock(timer, key)) == NULL) {
        vcpu = weft_vcpu_here();
        if (vcpu != NULL) {
            *key = weft_vcpu_lock(vcpu);
        } else {
            vcpu = lock_oldest(key);
        }
        /* Acquires what the last owner has released, and releases the vCPU's record. */
        struct weft_vcpu *none = NULL;
        if (__atomic_compare_exchange_n(&timer->private_.owner, &none, vcpu, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
            break;
        }
        weft_port_unlock(*key);
    }
    return vcpu;
}

void weft_timers_kick(struct weft_vcpu *vcpu)
{
    if (vcpu != &coming) {
        weft_port_kick(vcpu);
    }
}

/* Under the lock of `coming`. */
static struct weft_vcpu **link_to(const struct weft_vcpu *vcpu)
{
    struct weft_vcpu **link = &coming.timers.younger;
    while (*link != vcpu) {
        link = &(*link)->timers.younger;
    }
    return link;
}

void weft_timers_open(struct weft_vcpu *vcpu)
{
    struct weft_timer_lists *lists = &vcpu->timers;
    weft_key_t outer = lock_owner(&coming);
    weft_key_t key = weft_vcpu_lock(vcpu);
    *lists = (struct weft_timer_lists){.requests = {&lists->requests, &lists->requests},
                                       .due = {&lists->due, &lists->due}};
    *link_to(NULL) = vcpu;
    weft_timer_t *timer;
    while ((timer = weft_timers_first(&coming.timers.requests)) != NULL) {
        WEFT_PUBLISH(timer->private_.owner, vcpu);
        weft_timer_move_to(timer, &lists->requests);
    }
    weft_port_unlock(key);
    weft_port_unlock(outer);
}

void weft_timers_close(struct weft_vcpu *vcpu)
{
    weft_key_t key = lock_owner(&coming);
    *link_to(vcpu) = vcpu->timers.younger;
    weft_port_unlock(key);
}

void weft_timers_forget(void)
{
    struct weft_link *requests = &coming.timers.requests;
    if (coming.timers.younger != NULL) { /* so the list was empty, or is being handed over */
        *requests = (struct weft_link){requests, requests};
    }
    coming.lock = (weft_lock_t){0};
    coming.timers.younger = NULL;
}

/* A heap cannot be searched, so everything comes out, and the fibers' timeouts go back in order. */
void weft_timers_heed_shutdown(struct weft_vcpu *vcpu)
{
    weft_key_t key = weft_vcpu_lock(vcpu);
    bool is_news = vcpu->shut_down && !vcpu->timers.cancelled;
    vcpu->timers.cancelled = vcpu->shut_down;
    weft_port_unlock(key);
    if (!is_news) {
        return;
    }
    struct weft_timeout *first;
    for (weft_sleepq_sort(&vcpu->sleepers); (first = vcpu->sleepers.heap) != NULL;
         weft_wheel_turn(&vcpu->sleepers)) {
        if (first->order % 2U == WEFT_ORDER_TIMER) {
            weft_timer_requeue(WEFT_CONTAINER(first, weft_timer_t, timeout_), weft_vcpu_lock(vcpu));
        } else {
            weft_sleepq_remove(first);
            weft_sleepq_add(vcpu, first, first->deadline);
        }
    }
}

#endif

/* Skipping a TCP read that would most likely fail.
 *
 * After a short read the socket is usually empty, so the next read waits for epoll without asking
 * first. That saves a server one system call in three. But SO_RCVLOWAT, and urgent data that the
 * program has taken itself, can hide bytes from epoll. So the vCPU sweeps its skipped reads, and
 * wakes those that no event has ended. The sweeps cost wake-ups, so only a busy vCPU skips.
 *
 * A read's age is counted in sweeps and not by the clock, so a thread that has lost its core for a
 * while does not come back to find them all overdue. */
#include "descriptor.h"

#define SWEEP_US 4000U
#define SWEEPS_BEFORE_WAKE 3U
#define LONGEST_SKIP_US (SWEEPS_BEFORE_WAKE * SWEEP_US)

/* So many chances to skip, each within LONGEST_SKIP_US of the last, show a busy vCPU. */
#define CHANCES_OF_A_BUSY_VCPU 4U

static WEFT_NOINLINE bool has_become_busy(struct weft_skipped_reads *skipped)
{
    uint64_t now = weft_now();
    skipped->chances = now - skipped->last_chance < LONGEST_SKIP_US ? skipped->chances + 1 : 1;
    skipped->last_chance = now;
    if (skipped->chances < CHANCES_OF_A_BUSY_VCPU) {
        return false;
    }
    skipped->sweep_at = now + SWEEP_US;
    skipped->first = -1;
    return true;
}

bool weft_skip_read(struct weft_watch *watch)
{
    struct weft_poller *poller = weft_poller_of(weft_linux_self());
    struct weft_skipped_reads *skipped = &poller->skipped;
    if (weft_interrupt_is_due() || (skipped->sweeps_left == 0 && !has_become_busy(skipped))) {
        return false;
    }
    skipped->sweeps_left = watch->sweeps_left = SWEEPS_BEFORE_WAKE;
    if (!watch->is_listed) {
        watch->is_listed = true;
        watch->next_skipped = skipped->first;
        skipped->first = (int)(watch - poller->watches);
    }
    return true;
}

static void sweep(struct weft_poller *poller)
{
    poller->skipped.sweeps_left--;
    for (int *link = &poller->skipped.first; *link >= 0;) {
        struct weft_watch *watch = &poller->watches[*link];
        if (watch->sweeps_left != 0 && --watch->sweeps_left == 0) {
            weft_descriptor_wake(weft_descriptor_find(*link), WEFT_READABLE);
        }
        watch->is_listed = watch->sweeps_left != 0;
        if (watch->is_listed) {
            link = &watch->next_skipped;
        } else {
            *link = watch->next_skipped;
        }
    }
}

/* An idle vCPU wakes once, for all the sweeps that it has slept through. */
uint64_t weft_skip_deadline(const struct weft_linux_vcpu *self)
{
    const struct weft_skipped_reads *skipped = &weft_poller_of(self)->skipped;
    return skipped->sweeps_left != 0 ? skipped->sweep_at - SWEEP_US + LONGEST_SKIP_US : UINT64_MAX;
}

void weft_skip_sweep(const struct weft_linux_vcpu *self)
{
    struct weft_poller *poller = weft_poller_of(self);
    uint64_t now = poller->skipped.sweeps_left != 0 ? weft_now() : 0;
    if (poller->skipped.sweeps_left == 0 || now < poller->skipped.sweep_at) {
        return;
    }
    bool has_slept = now >= weft_skip_deadline(self) && weft_runq_is_empty(&self->core);
    do {
        sweep(poller);
    } while (has_slept && poller->skipped.sweeps_left != 0);
    poller->skipped.sweep_at = now + SWEEP_US;
}

/* The slow path of a lock: spinning, granting a bias, and revoking one. */
#include "../../kernel/core/vcpu.h"
#include "policy.h"
#include "system.h"

/* A lock that is taken has this bit, and above it the thread id of its holder. */
#define TAKEN 1U

/* A revocation costs a few microseconds and interrupts every running thread, so a bias has to be
 * earned by a streak, which is four times longer after each. */
#define FIRST_STREAK 1024U
#define MOST_REVOCATIONS 7U

/* A holder that is still there after a sleep has probably lost its core. */
#define ATTEMPTS_BEFORE_LOAN (WEFT_BACK_OFF_SPINS + 1U)

/* Whoever finds an object in use stays away at first for long enough that the holder can do a run
 * of operations on its cache lines, in place of passing them back and forth for each. */
#define OBJECT_FIRST_ATTEMPT 8U

bool weft_lock_can_bias;

void weft_lock_enable_bias(void)
{
    weft_lock_can_bias = weft_barrier_prepare();
}

static void wait_for_holder(pid_t holder, struct weft_loan *loan, unsigned attempt)
{
    if (attempt >= ATTEMPTS_BEFORE_LOAN) {
        weft_policy_lend(loan, holder);
    }
    weft_lock_back_off(attempt);
}

/* After the barrier, the owner has either seen that the lock is taken, or shows that it is inside.
 */
static void revoke_bias(weft_lock_t *lock, const struct weft_thread *owner, unsigned level,
                        struct weft_loan *loan)
{
    if (!weft_barrier()) {
        __atomic_store_n(&weft_lock_can_bias, false, __ATOMIC_RELAXED);
    }
    const struct weft_linux_vcpu *vcpu = WEFT_CONTAINER(owner, struct weft_linux_vcpu, thread);
    for (unsigned attempt = 0; WEFT_PEEK(owner->inside[level]) == (uintptr_t)lock; attempt++) {
        wait_for_holder(__atomic_load_n(&vcpu->thread_id, __ATOMIC_RELAXED), loan, attempt);
    }
    lock->streak = 0;
    if (lock->revocations < MOST_REVOCATIONS) {
        lock->revocations++;
    }
}

static WEFT_NOINLINE void contend(weft_lock_t *lock, unsigned level, uintptr_t taken)
{
    unsigned attempt = 0;
    if (level == WEFT_LOCK_OBJECT) {
        attempt = OBJECT_FIRST_ATTEMPT;
        weft_lock_back_off(attempt++);
    }
    struct weft_loan loan = {0};
    uintptr_t word;
    do {
        while (((word = __atomic_load_n(&lock->word, __ATOMIC_RELAXED)) & TAKEN) != 0) {
            wait_for_holder((pid_t)(word >> 1U), &loan, attempt++);
        }
    } while (!__atomic_compare_exchange_n(&lock->word, &word, taken, false, __ATOMIC_ACQUIRE,
                                          __ATOMIC_RELAXED));
    if (word != 0) {
        revoke_bias(lock, (const struct weft_thread *)word, level, &loan);
    }
    /* Only now: the borrower is likely to lose its core at once, and must not be inside again. */
    weft_policy_end_loan(&loan);
}

weft_key_t weft_lock_unbiased(weft_lock_t *lock, unsigned level)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    weft_key_t inside = &self->thread.inside[level];
    if (__atomic_load_n(inside, __ATOMIC_RELAXED) != 0) {
        weft_port_unlock(inside); /* the fast path has lost to a revoker, who waits for this */
    }
    pid_t id = self != &weft_linux_no_vcpu ? self->thread_id : weft_system_thread_id();
    uintptr_t taken = (uintptr_t)id << 1U | TAKEN;
    /* Each acquire pairs with weft_port_unlock, or with the grant of a bias. */
    uintptr_t free = 0;
    if (!__atomic_compare_exchange_n(&lock->word, &free, taken, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
        contend(lock, level, taken);
    }
    if (lock->streak_owner != self->tag) {
        lock->streak_owner = self->tag;
        lock->streak = 0;
    } else if (++lock->streak >= FIRST_STREAK << 2U * lock->revocations &&
               self != &weft_linux_no_vcpu &&
               __atomic_load_n(&weft_lock_can_bias, __ATOMIC_RELAXED)) {
        __atomic_store_n(inside, (uintptr_t)lock, __ATOMIC_RELEASE); /* as in weft_lock_as */
        WEFT_PUBLISH(lock->word, (uintptr_t)&self->thread); /* a revoker sees both stores */
        return inside;
    }
    return &lock->word;
}

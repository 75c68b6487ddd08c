/* The slow path of a lock: spinning, granting a bias, and revoking one.
 *
 * The owner of a bias enters with no fence, so a revoker that has taken the lock's word cannot yet
 * trust the owner's `inside`. It asks, by storing the lock's address in the owner's `pass`. That
 * fails the owner's next entry to any biased lock, which then answers from here. An owner that
 * gives no answer in time is made to fence by membarrier(2). One whose `pass` is 0 has shown all
 * that it has entered, and fences before it enters another. */
#include "../../kernel/core/vcpu.h"
#include "policy.h"
#include "system.h"

/* A lock that is taken has this bit, and above it the thread id of its holder. */
#define TAKEN 1U

/* A bias has to be earned by a streak, which doubles with each penalty. An object that another
 * thread has wanted is likely to be wanted again, and takes the most at once. A vCPU's own lock is
 * worth more to it, and pays only for a barrier, which interrupts every running thread. */
#define FIRST_STREAK 1024U
#define MOST_PENALTY 14U
#define BARRIER_PENALTY 2U
#define PAUSES_FOR_AN_ANSWER 64U

/* A holder that is still there after a sleep has probably lost its core. */
#define ATTEMPTS_BEFORE_LOAN (WEFT_BACK_OFF_SPINS + 1U)

/* Whoever finds an object in use stays away at first for long enough that the holder can do a run
 * of operations on its cache lines, in place of passing them back and forth for each. */
#define OBJECT_FIRST_ATTEMPT 7U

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

/* On return the owner shows whether it is inside the lock, and cannot enter it again. Returns
 * whether that took a barrier. */
static bool fence_owner(const weft_lock_t *lock, struct weft_thread *owner)
{
    uintptr_t question = (uintptr_t)owner;
    if (__atomic_compare_exchange_n(&owner->pass, &question, (uintptr_t)lock, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        question = (uintptr_t)lock;
    } else if (question == 0) {
        return false;
    }
    /* The answer to another revoker's question serves as well. */
    for (unsigned i = 0; i < PAUSES_FOR_AN_ANSWER; i++) {
        __builtin_ia32_pause();
        if (WEFT_PEEK(owner->pass) != question) {
            return false;
        }
    }
    if (!weft_barrier()) {
        __atomic_store_n(&weft_lock_can_bias, false, __ATOMIC_RELAXED);
    }
    /* If this question still stands, one barrier does for all of the owner's locks. */
    question = (uintptr_t)lock;
    __atomic_compare_exchange_n(&owner->pass, &question, 0, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
    return true;
}

static void revoke_bias(weft_lock_t *lock, struct weft_thread *owner, unsigned level,
                        struct weft_loan *loan)
{
    bool took_barrier = fence_owner(lock, owner);
    const struct weft_linux_vcpu *vcpu = WEFT_CONTAINER(owner, struct weft_linux_vcpu, thread);
    for (unsigned attempt = 0; WEFT_PEEK(owner->inside[level]) == (uintptr_t)lock; attempt++) {
        wait_for_holder(__atomic_load_n(&vcpu->thread_id, __ATOMIC_RELAXED), loan, attempt);
    }
    lock->streak = 0;
    if (level == WEFT_LOCK_OBJECT) {
        lock->penalty = MOST_PENALTY;
    } else if (took_barrier && lock->penalty < MOST_PENALTY) {
        lock->penalty += BARRIER_PENALTY;
    }
}

/* The acquire pairs with weft_port_unlock, or with the grant of a bias. */
WEFT_INLINE bool take(weft_lock_t *lock, uintptr_t *word, pid_t id)
{
    return __atomic_compare_exchange_n(&lock->word, word, (uintptr_t)id << 1U | TAKEN, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* The holder's bookkeeping. Returns the key. */
WEFT_INLINE weft_key_t count_streak(struct weft_linux_vcpu *self, weft_lock_t *lock, unsigned level)
{
    /* With no branch: who had a shared lock last is as good as random. */
    lock->streak = (lock->streak + 1) & (0U - (lock->streak_owner == self->tag));
    lock->streak_owner = self->tag;
    if (WEFT_UNLIKELY(lock->streak >> lock->penalty >= FIRST_STREAK) &&
        self != &weft_linux_no_vcpu && __atomic_load_n(&weft_lock_can_bias, __ATOMIC_RELAXED)) {
        weft_key_t inside = &self->thread.inside[level];
        __atomic_store_n(inside, (uintptr_t)lock, __ATOMIC_RELEASE); /* as in weft_lock_as */
        WEFT_PUBLISH(lock->word, (uintptr_t)&self->thread); /* a revoker sees both stores */
        return inside;
    }
    return &lock->word;
}

/* For a lock that is not free, or a caller that is no vCPU. */
static WEFT_NOINLINE weft_key_t take_slowly(weft_lock_t *lock, unsigned level, uintptr_t word)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    pid_t id = self != &weft_linux_no_vcpu ? self->thread_id : weft_system_thread_id();
    struct weft_loan loan = {0};
    unsigned attempt = level == WEFT_LOCK_OBJECT ? OBJECT_FIRST_ATTEMPT : 0;
    do {
        while ((word & TAKEN) != 0) {
            if (self != &weft_linux_no_vcpu) {
                weft_lock_yield_pass(self); /* the holder may be waiting for its answer */
            }
            wait_for_holder((pid_t)(word >> 1U), &loan, attempt++);
            word = __atomic_load_n(&lock->word, __ATOMIC_RELAXED);
        }
    } while (!take(lock, &word, id));
    if (word != 0) {
        revoke_bias(lock, (struct weft_thread *)word, level, &loan);
    }
    /* Only now: the borrower is likely to lose its core at once, and must not be inside again. */
    weft_policy_end_loan(&loan);
    return count_streak(self, lock, level);
}

weft_key_t weft_lock_unbiased(weft_lock_t *lock, unsigned level)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    uintptr_t pass = __atomic_load_n(&self->thread.pass, __ATOMIC_RELAXED);
    if (WEFT_UNLIKELY(pass != (uintptr_t)&self->thread && pass != 0)) {
        weft_lock_yield_pass(self);
    }
    uintptr_t word = 0;
    if (WEFT_UNLIKELY(self == &weft_linux_no_vcpu || !take(lock, &word, self->thread_id))) {
        return take_slowly(lock, level, word);
    }
    return count_streak(self, lock, level);
}

weft_key_t weft_lock_renew_pass(weft_lock_t *lock, unsigned level)
{
    struct weft_thread *thread = weft_this_thread();
    /* This fence answers any question, and shows `inside` to later revokers. */
    __atomic_exchange_n(&thread->pass, (uintptr_t)thread, __ATOMIC_SEQ_CST);
    if (WEFT_PEEK(lock->word) == (uintptr_t)thread) {
        return &thread->inside[level];
    }
    weft_port_unlock(&thread->inside[level]); /* it has lost to a revoker, who waits for this */
    return weft_lock_unbiased(lock, level);
}

/* The slow path of a lock: spinning, granting a bias, and revoking one. */
#include "port.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/panic.h>

#define TAKEN 1U

/* A revocation costs a few microseconds and interrupts every running thread, so a bias has to be
 * earned by a streak, which is four times longer after each. */
#define FIRST_STREAK 1024U
#define MOST_REVOCATIONS 7U

#define SPINS_BEFORE_YIELD 12U
#define YIELDS_BEFORE_SLEEP 64U

/* Whoever finds an object in use stays away at first for long enough that the holder can do a run
 * of operations on its cache lines, in place of passing them back and forth for each. */
#define OBJECT_FIRST_ATTEMPT 8U

bool weft_lock_can_bias;

void weft_lock_enable_bias(void)
{
    weft_lock_can_bias =
        WEFT_SYS(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0)) == 0;
}

/* Longer pauses leave the holder its cache line. In the end a holder that has lost its core needs
 * this one, and under a real-time policy only a sleep gives it up. */
void weft_lock_back_off(unsigned attempt)
{
    if (attempt < SPINS_BEFORE_YIELD) {
        for (unsigned i = 1U << attempt / 2; i != 0; i--) {
            __builtin_ia32_pause();
        }
    } else if (attempt < SPINS_BEFORE_YIELD + YIELDS_BEFORE_SLEEP) {
        sched_yield();
    } else {
        WEFT_SYS(nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL));
    }
}

/* After the barrier, the owner has either seen that the lock is taken, or shows that it is inside.
 */
static void revoke_bias(weft_lock_t *lock, const struct weft_thread *owner, unsigned level)
{
    for (unsigned attempt = 0;; attempt++) {
        long error = WEFT_SYS(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
        if (error == 0) {
            break;
        }
        if (error != -ENOMEM) { /* a kernel built for many cores allocates a mask of them */
            weft_panic("membarrier failed");
        }
        weft_lock_back_off(attempt);
    }
    for (unsigned attempt = 0; WEFT_PEEK(owner->inside[level]) == (uintptr_t)lock; attempt++) {
        weft_lock_back_off(attempt);
    }
    lock->streak = 0;
    if (lock->revocations < MOST_REVOCATIONS) {
        lock->revocations++;
    }
}

static WEFT_NOINLINE void contend(weft_lock_t *lock, unsigned level)
{
    unsigned attempt = 0;
    if (level == WEFT_LOCK_OBJECT) {
        attempt = OBJECT_FIRST_ATTEMPT;
        weft_lock_back_off(attempt++);
    }
    for (;; attempt++) {
        uintptr_t word = __atomic_load_n(&lock->word, __ATOMIC_RELAXED);
        if (word != TAKEN && __atomic_compare_exchange_n(&lock->word, &word, TAKEN, false,
                                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            if (word != 0) {
                revoke_bias(lock, (const struct weft_thread *)word, level);
            }
            return;
        }
        weft_lock_back_off(attempt);
    }
}

weft_key_t weft_lock_unbiased(weft_lock_t *lock, unsigned level)
{
    struct weft_linux_vcpu *self = weft_linux_self();
    weft_key_t inside = &self->thread.inside[level];
    if (__atomic_load_n(inside, __ATOMIC_RELAXED) != 0) {
        weft_port_unlock(inside); /* the fast path has lost to a revoker, who waits for this */
    }
    /* Each acquire pairs with weft_port_unlock, or with the grant of a bias. */
    uintptr_t free = 0;
    if (!__atomic_compare_exchange_n(&lock->word, &free, TAKEN, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
        contend(lock, level);
    }
    if (lock->streak_owner != self->tag) {
        lock->streak_owner = self->tag;
        lock->streak = 0;
    } else if (++lock->streak >= FIRST_STREAK << 2U * lock->revocations &&
               self != &weft_linux_no_vcpu && weft_lock_can_bias) {
        __atomic_store_n(inside, (uintptr_t)lock, __ATOMIC_RELEASE); /* as in weft_lock_as */
        WEFT_PUBLISH(lock->word, (uintptr_t)&self->thread); /* a revoker sees both stores */
        return inside;
    }
    return &lock->word;
}

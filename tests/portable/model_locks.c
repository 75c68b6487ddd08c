/* Random locking, against a model of who holds what and who inherits from whom. The main fiber
 * gives one order at a time and lets it take full effect. */
#include "support.h"

#define WORKERS 7
#define STEPS 150

/* Locks are taken in this order, so that there are chains but no cycles. */
enum { MUTEXES = 4, READ = MUTEXES, WRITE, NOTHING };

struct worker {
    weft_fiber_t fiber;
    weft_sem_t go;
    struct locks *locks;
    int result;
    uint8_t target;
    bool unlocks;
    bool briefly;

    /* The model. */
    uint8_t held; /* a bit for each lock */
    uint8_t wanted;
    int8_t base;
    int8_t priority;
    unsigned ticket;
    int expected;
};

struct locks {
    weft_mutex_t mutexes[MUTEXES];
    weft_rwlock_t rwlock;
    struct worker workers[WORKERS];
    unsigned tickets;
};

static int (*any_priority)(void) = random_priority;

static int carry_out(const struct worker *worker)
{
    weft_rwlock_t *rwlock = &worker->locks->rwlock;
    weft_mutex_t *mutex = &worker->locks->mutexes[worker->target % MUTEXES];
    if (worker->unlocks) {
        worker->target < MUTEXES ? weft_mutex_unlock(mutex) : weft_rwlock_unlock(rwlock);
        return 0;
    }
    weft_deadline_t deadline = worker->briefly ? weft_after(10) : WEFT_FOREVER;
    return worker->target == READ    ? weft_rwlock_read(rwlock, deadline)
           : worker->target == WRITE ? weft_rwlock_write(rwlock, deadline)
                                     : weft_mutex_lock_until(mutex, deadline);
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    while (take_sem(&worker->go) == 0) {
        worker->result = -EINPROGRESS;
        worker->result = carry_out(worker);
    }
    return NULL;
}

static bool holds(const struct worker *worker, unsigned lock)
{
    return (worker->held >> lock & 1U) != 0;
}

static bool share_a_lock(unsigned a, unsigned b)
{
    return a == b || (a != NOTHING && b != NOTHING && a >= READ && b >= READ);
}

static bool is_free(const struct locks *locks, unsigned lock)
{
    unsigned held = 0;
    for (size_t i = 0; i < WORKERS; i++) {
        held |= locks->workers[i].held;
    }
    unsigned rivals = lock == READ ? 1U << WRITE : lock == WRITE ? 3U << READ : 1U << lock;
    return (held & rivals) == 0;
}

static struct worker *first_waiter(struct locks *locks, unsigned lock)
{
    struct worker *first = NULL;
    for (struct worker *worker = locks->workers; worker != locks->workers + WORKERS; worker++) {
        if (share_a_lock(worker->wanted, lock) &&
            (first == NULL || worker->priority > first->priority ||
             (worker->priority == first->priority && worker->ticket < first->ticket))) {
            first = worker;
        }
    }
    return first;
}

static void admit(struct locks *locks, unsigned lock)
{
    struct worker *first;
    while ((first = first_waiter(locks, lock)) != NULL && is_free(locks, first->wanted)) {
        first->held |= (uint8_t)(1U << first->wanted);
        first->wanted = NOTHING;
        first->expected = 0;
    }
}

static int8_t inherited_priority(const struct locks *locks, const struct worker *owner)
{
    int8_t priority = owner->base;
    for (const struct worker *other = locks->workers; other != locks->workers + WORKERS; other++) {
        if (other->wanted < MUTEXES && holds(owner, other->wanted)) {
            int8_t lent = inherited_priority(locks, other);
            priority = (int8_t)(lent > priority ? lent : priority);
        }
    }
    return priority;
}

static void update_priorities(struct locks *locks)
{
    for (struct worker *worker = locks->workers; worker != locks->workers + WORKERS; worker++) {
        int8_t priority = inherited_priority(locks, worker);
        if (priority != worker->priority) {
            worker->priority = priority;
            worker->ticket = locks->tickets++;
        }
    }
}

static void give_up(struct worker *worker, int result)
{
    unsigned lock = worker->wanted;
    worker->wanted = NOTHING;
    worker->expected = result;
    admit(worker->locks, lock);
}

static void order(struct worker *worker, unsigned lock, bool briefly)
{
    struct locks *locks = worker->locks;
    worker->target = (uint8_t)lock;
    worker->unlocks = holds(worker, lock);
    worker->briefly = briefly;
    CHECK_OK(give_sem(&worker->go));
    run_until_blocked(worker->fiber);

    /* A newcomer passes no waiter, whatever its priority, until the lock is next released. */
    bool admits = worker->unlocks || first_waiter(locks, lock) == NULL;
    if (worker->unlocks) {
        worker->held &= (uint8_t) ~(1U << lock);
        worker->expected = 0;
    } else {
        worker->wanted = (uint8_t)lock;
        worker->ticket = locks->tickets++;
        worker->expected = -EINPROGRESS;
    }
    if (admits) {
        admit(locks, lock);
    }
    update_priorities(locks);
    if (briefly && worker->wanted != NOTHING) {
        CHECK_OK(weft_sleep(20));
        give_up(worker, -ETIMEDOUT);
    }
}

static void settle_and_compare(struct locks *locks)
{
    test_settle();
    update_priorities(locks);
    for (struct worker *worker = locks->workers; worker != locks->workers + WORKERS; worker++) {
        CHECK_SEEDED(worker->result == worker->expected);
        CHECK_SEEDED(priority_of(worker->fiber) == worker->priority);
    }
}

static void step(struct locks *locks)
{
    struct worker *worker = &locks->workers[random_below(WORKERS)];
    unsigned lock = random_below(NOTHING);
    unsigned choice = random_below(8);
    if (choice == 0) {
        worker->base = (int8_t)any_priority();
        CHECK_OK(weft_set_priority(worker->fiber, worker->base));
    } else if (worker->wanted == NOTHING) {
        if (holds(worker, lock) || worker->held >> (lock < READ ? lock : READ) == 0) {
            order(worker, lock, choice == 1);
        }
    } else if (choice == 1) {
        CHECK_OK(weft_interrupt(worker->fiber, EINTR));
        give_up(worker, -EINTR);
    }
}

static bool release_one(struct locks *locks)
{
    for (struct worker *worker = locks->workers; worker != locks->workers + WORKERS; worker++) {
        if (worker->wanted == NOTHING && worker->held != 0) {
            order(worker, (unsigned)__builtin_ctz(worker->held), false);
            return true;
        }
    }
    return false;
}

static void run_workers(void)
{
    struct locks locks = {0};
    for (struct worker *worker = locks.workers; worker != locks.workers + WORKERS; worker++) {
        worker->locks = &locks;
        worker->wanted = NOTHING;
        worker->base = (int8_t)any_priority();
        worker->fiber = test_spawn(work, worker, worker->base);
    }
    for (int i = 0; i < STEPS || release_one(&locks); i++) {
        if (i < STEPS) {
            step(&locks);
        }
        settle_and_compare(&locks);
    }
    for (size_t i = 0; i < WORKERS; i++) {
        CHECK_OK(weft_shutdown(locks.workers[i].fiber, true));
        test_join(locks.workers[i].fiber);
    }
}

TEST(model_predicts_owners_and_inherited_priorities)
{
    for_each_seed(run_workers);
}

TEST(model_predicts_inheritance_across_the_bands)
{
    require_preemption();
    CHECK_OK(weft_set_priority(weft_self(), WEFT_PRIORITY_LOWEST));
    any_priority = random_priority_in_any_band;
    for_each_seed(run_workers);
}

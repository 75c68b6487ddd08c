/* The biased lock, which these tests take and inspect directly. */
#include "crew.h"

#define ENOUGH_FOR_A_BIAS 2048

static struct outpost outpost;

static bool is_biased(const weft_lock_t *lock)
{
    uintptr_t word = LOAD(lock->word);
    return word != 0 && word % 2 == 0;
}

static void *use_often(void *sem)
{
    for (int i = 0; i < ENOUGH_FOR_A_BIAS; i++) {
        CHECK_OK(weft_sem_give(sem));
    }
    return NULL;
}

static void require_bias(void)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    use_often(&sem);
    if (!is_biased(&sem.queue_.lock)) {
        test_skip("no membarrier, so no lock is ever biased");
    }
}

TEST(bias_goes_to_a_vcpu_and_outlives_it)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    require_bias();
    crew_join(crew_thread(use_often, &sem));
    CHECK(!is_biased(&sem.queue_.lock));
    outpost_open(&outpost);
    test_join(crew_spawn(outpost.vcpu, use_often, &sem));
    outpost_close(&outpost);
    CHECK(is_biased(&sem.queue_.lock));
    CHECK_EQ(weft_sem_count(&sem), 2 * ENOUGH_FOR_A_BIAS);
    CHECK(!is_biased(&sem.queue_.lock));
}

TEST(bias_does_not_return_to_an_object_that_is_shared)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    require_bias();
    use_often(&sem);
    CHECK(is_biased(&sem.queue_.lock));
    crew_join(crew_thread(use_often, &sem)); /* this vCPU is blocked, and cannot answer */
    for (int i = 0; i < 100; i++) {
        use_often(&sem);
    }
    CHECK(!is_biased(&sem.queue_.lock));
    CHECK_EQ(weft_sem_count(&sem), 102 * ENOUGH_FOR_A_BIAS);
}

static struct {
    weft_lock_t lock;
    volatile uint64_t entries; /* under the lock */
    bool over;
    _Alignas(64) uint64_t noise; /* both sides write it, which holds up the stores behind it */
} prize;

static void enter(bool slowly)
{
    weft_key_t key = weft_port_lock(&prize.lock);
    uint64_t before = prize.entries;
    if (slowly) {
        crew_dither();
    }
    CHECK_EQ(prize.entries, before);
    prize.entries = before + 1;
    prize.lock.penalty = 0; /* so that the next bias comes as soon as the first */
    weft_port_unlock(key);
}

/* Returns its number of entries. */
static void *hog(void *unused)
{
    (void)unused;
    intptr_t entries = 0;
    for (; !LOAD(prize.over); entries++) {
        STORE(prize.noise, 1);
        enter(entries % 256 == 0);
    }
    return AS_POINTER(entries);
}

static void *revoke_each_bias(void *unused)
{
    (void)unused;
    intptr_t entries = 0;
    RACE
    {
        AWAIT(is_biased(&prize.lock));
        crew_dither();
        STORE(prize.noise, 0);
        enter(true);
        entries++;
    }
    return AS_POINTER(entries);
}

RACE_TEST(bias_is_granted_and_revoked_under_fire)
{
    require_bias();
    outpost_open(&outpost);
    weft_fiber_t owner = crew_spawn(outpost.vcpu, hog, NULL);
    intptr_t entries = AS_NUMBER(revoke_each_bias(NULL));
    pthread_t rival = crew_thread(revoke_each_bias, NULL);
    entries += AS_NUMBER(revoke_each_bias(NULL));
    entries += crew_join(rival);
    STORE(prize.over, true);
    entries += test_join(owner);
    CHECK_EQ(prize.entries, entries);
    outpost_close(&outpost);
}

static void *poll_own_interrupts(void *count)
{
    while (!weft_shutdown_requested()) {
        if (weft_interrupt_clear() == EINTR) {
            ADD(*(unsigned *)count, 1);
        }
    }
    return NULL;
}

/* That fiber takes its vCPU's lock all the time, and each pause lets it earn the bias back. */
RACE_TEST(bias_of_a_vcpu_lock_loses_no_interrupt)
{
    static unsigned received;
    unsigned sent = 0;
    outpost_open(&outpost);
    weft_fiber_t fiber = crew_spawn(outpost.vcpu, poll_own_interrupts, &received);
    RACE
    {
        CHECK_OK(weft_sleep(UINT64_C(20) << sent % 10));
        CHECK_OK(weft_interrupt(fiber, EINTR));
        sent++;
        AWAIT(LOAD(received) >= sent);
    }
    CHECK_OK(weft_shutdown(fiber, true));
    test_join(fiber);
    CHECK_EQ(received, sent);
    outpost_close(&outpost);
}

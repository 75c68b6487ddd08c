/* Migration, and priorities that change from afar. */
#include "crew.h"

#include <sys/mman.h>
#include <unistd.h>

static struct outpost outpost;

static int priority_of(weft_fiber_t fiber)
{
    int priority = 0;
    CHECK_OK(weft_get_priority(fiber, &priority));
    return priority;
}

static void *travel_with_luggage(void *unused)
{
    static weft_local_t key;
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_fiber_t self = weft_self();
    pid_t home = gettid();
    CHECK_OK(weft_local_set(&key, &mutex));
    CHECK_OK(weft_set_priority(self, 2));
    CHECK_OK(weft_interrupt(self, EINTR));
    weft_mutex_lock(&mutex);

    CHECK_OK(weft_migrate(self, outpost.vcpu));
    CHECK(gettid() != home && weft_vcpu_equal(crew_here(), outpost.vcpu));
    CHECK(weft_fiber_equal(weft_self(), self) && weft_local_get(&key) == &mutex);
    CHECK_EQ(priority_of(self), 2);
    CHECK_EQ(weft_sleep(UINT64_MAX), -EINTR);
    weft_mutex_unlock(&mutex);
    return unused;
}

TEST(threads_migration_keeps_all_that_a_fiber_has)
{
    outpost_open(&outpost);
    test_join(crew_spawn(crew_here(), travel_with_luggage, NULL));
    outpost_close(&outpost);
}

TEST(threads_migration_needs_a_ready_fiber_of_the_caller)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    outpost_open(&outpost);
    weft_fiber_t near = crew_spawn(crew_here(), crew_take, &sem);
    weft_fiber_t far = crew_spawn(outpost.vcpu, crew_take, &sem);
    CHECK_EQ(weft_migrate(far, crew_here()), -EBUSY);
    CHECK_EQ(weft_yield_to(far), -EBUSY);
    crew_await_state(near, WEFT_WAITING);
    CHECK_EQ(weft_migrate(near, outpost.vcpu), -EBUSY);
    CHECK_OK(weft_sem_give_many(&sem, 2));
    crew_await_state(near, WEFT_DONE);
    CHECK_EQ(weft_migrate(near, outpost.vcpu), -EBUSY);
    CHECK_OK(test_join(near) + test_join(far));
    CHECK_EQ(weft_migrate(near, outpost.vcpu), -ESRCH);
    outpost_close(&outpost);
}

static void *take_within_an_hour(void *sem)
{
    return AS_POINTER(weft_sem_take(sem, weft_after(UINT64_C(3600000000))));
}

static struct {
    weft_sem_t sem;
    weft_fiber_t taker;
} eviction;

static void *wake_and_expel(void *vcpu)
{
    CHECK_OK(weft_sem_give(&eviction.sem));
    return AS_POINTER(weft_migrate(eviction.taker, *(weft_vcpu_t *)vcpu));
}

/* The fiber cannot run here until the outpost has ended, which a timeout left behind would stop. */
TEST(threads_migration_of_a_woken_fiber_takes_its_timeout_away)
{
    weft_vcpu_t here = crew_here();
    outpost_open(&outpost);
    eviction.taker = crew_spawn(outpost.vcpu, take_within_an_hour, &eviction.sem);
    weft_fiber_t waker = crew_spawn(outpost.vcpu, wake_and_expel, &here);
    outpost_close(&outpost);
    CHECK_OK(test_join(waker));
    CHECK_OK(test_join(eviction.taker));
}

static struct {
    weft_vcpu_t ends[2];
    weft_sem_t permits;
    weft_fiber_t fiber;
    bool over;
} shuttle;

static void *pester(void *unused)
{
    while (!LOAD(shuttle.over)) {
        int result = weft_sem_give(&shuttle.permits);
        CHECK(result == 0 || result == -EOVERFLOW);
        crew_dither();
        CHECK_OK(weft_interrupt(shuttle.fiber, EINTR));
        crew_dither();
        crew_relax();
    }
    return unused;
}

/* Whichever vCPU has the fiber sends it to the other, while both wake it. */
static void *pester_and_expel(void *other_end)
{
    while (!LOAD(shuttle.over)) {
        (void)weft_sem_give(&shuttle.permits);
        int result = weft_migrate(shuttle.fiber, *(weft_vcpu_t *)other_end);
        CHECK(result == 0 || result == -EBUSY);
        crew_relax();
    }
    return NULL;
}

/* A second vCPU that ran it too, or ran it from an old context, would put the counts out of step.
 */
static void *count_turns(void *unused)
{
    static uint64_t turns;
    uint64_t mine = 0;
    RACE
    {
        CHECK_EQ(ADD(turns, 1), ++mine);
        int result = weft_sem_take(&shuttle.permits, WEFT_FOREVER);
        CHECK(result == 0 || result == -EINTR);
        CHECK_EQ(ADD(turns, 1), ++mine);
        CHECK_OK(weft_migrate(weft_self(), shuttle.ends[mine / 4 % 2]));
    }
    STORE(shuttle.over, true);
    return unused;
}

RACE_TEST(threads_fiber_that_is_switching_out_runs_once)
{
    outpost_open(&outpost);
    shuttle.ends[0] = crew_here();
    shuttle.ends[1] = outpost.vcpu;
    CHECK_OK(weft_sem_init_max(&shuttle.permits, 0, 1));
    shuttle.fiber = crew_spawn(crew_here(), count_turns, NULL);
    pthread_t thread = crew_thread(pester, NULL);
    weft_fiber_t far = crew_spawn(outpost.vcpu, pester_and_expel, &shuttle.ends[0]);
    pester_and_expel(&shuttle.ends[1]);
    test_join(far);
    crew_join(thread);
    test_join(shuttle.fiber);
    outpost_close(&outpost);
}

/* A thread's thread-local storage lies in the stack that it is given. */
static struct {
    weft_vcpu_t refuge;
    weft_sem_t gone;
    weft_sem_t done;
} exile;

/* One function, with all that can be inlined, so a compiler could keep an address throughout. */
__attribute__((flatten)) static void *outlive_the_thread(void *unused)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT;
    weft_fiber_t self = weft_self();
    for (int round = 0; round < 2; round++) {
        weft_mutex_lock(&mutex);
        weft_yield();
        CHECK_OK(weft_sleep(50));
        CHECK_OK(test_join(crew_spawn(crew_here(), crew_return, NULL)));
        CHECK_OK(weft_migrate(self, exile.refuge));
        CHECK_OK(weft_sem_take(&exile.gone, WEFT_FOREVER));
        CHECK(weft_fiber_equal(weft_self(), self));
        weft_mutex_unlock(&mutex);
    }
    CHECK_OK(weft_sem_give(&exile.done));
    return unused;
}

static void *run_exile(void *unused)
{
    return AS_POINTER(weft_run(outlive_the_thread, unused, NULL));
}

TEST(threads_migration_leaves_the_old_thread_behind)
{
    const size_t size = (size_t)8 << 20U;
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    outpost_open(&outpost);
    exile.refuge = outpost.vcpu;
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK_OK(pthread_attr_init(&attributes));
    CHECK_OK(pthread_attr_setstack(&attributes, stack, size));
    CHECK_OK(pthread_create(&thread, &attributes, run_exile, NULL));
    CHECK_OK(crew_join(thread));
    CHECK_OK(mprotect(stack, size, PROT_NONE));
    CHECK_OK(weft_sem_give_many(&exile.gone, 2));
    CHECK_OK(weft_sem_take(&exile.done, WEFT_FOREVER));
    outpost_close(&outpost);
}

TEST(threads_priority_change_reorders_remote_waiters)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    outpost_open(&outpost);
    weft_fiber_t first = crew_spawn(outpost.vcpu, crew_take, &sem);
    weft_fiber_t second = crew_spawn(outpost.vcpu, crew_take, &sem);
    crew_await_state(second, WEFT_WAITING);
    CHECK_OK(weft_set_priority(second, 1));
    test_join(crew_spawn(outpost.vcpu, crew_return, NULL)); /* that vCPU has switched */
    CHECK_EQ(priority_of(second), 1);
    CHECK_OK(weft_sem_give(&sem));
    CHECK_OK(test_join(second));
    CHECK_EQ(weft_fiber_state(first), WEFT_WAITING);
    CHECK_OK(weft_sem_give(&sem));
    CHECK_OK(test_join(first));
    outpost_close(&outpost);
}

static void *commute(void *arg)
{
    const struct outpost *ends = arg;
    for (unsigned trip = 0; !weft_shutdown_requested(); trip++) {
        CHECK_OK(weft_migrate(weft_self(), ends[trip % 2].vcpu));
    }
    return NULL;
}

RACE_TEST(threads_priority_change_follows_a_migrating_fiber)
{
    struct outpost ends[2];
    outpost_open(&ends[0]);
    outpost_open(&ends[1]);
    weft_fiber_t fiber = crew_spawn(ends[0].vcpu, commute, ends);
    int priority = 0;
    RACE
    {
        priority = priority == 1 ? 2 : 1;
        CHECK_OK(weft_set_priority(fiber, priority));
        AWAIT(priority_of(fiber) == priority);
    }
    CHECK_OK(weft_shutdown(fiber, true));
    test_join(fiber);
    outpost_close(&ends[0]);
    outpost_close(&ends[1]);
}

/* Locks `outer` if there is one, then `inner`, and keeps both until it gets a permit. */
struct link {
    weft_mutex_t *outer;
    weft_mutex_t *inner;
    int priority;
    weft_sem_t permit;
};

static void *lock_in_turn(void *arg)
{
    struct link *link = arg;
    CHECK_OK(weft_set_priority(weft_self(), link->priority));
    if (link->outer != NULL) {
        weft_mutex_lock(link->outer);
    }
    int result = weft_mutex_lock_until(link->inner, WEFT_FOREVER);
    if (result == 0) {
        CHECK_OK(weft_sem_take(&link->permit, WEFT_FOREVER));
        weft_mutex_unlock(link->inner);
    }
    if (link->outer != NULL) {
        weft_mutex_unlock(link->outer);
    }
    return AS_POINTER(result);
}

static weft_fiber_t add_link(weft_vcpu_t vcpu, struct link *link)
{
    weft_fiber_t fiber = crew_spawn(vcpu, lock_in_turn, link);
    crew_await_state(fiber, WEFT_WAITING);
    return fiber;
}

TEST(threads_inheritance_crosses_vcpus_and_is_undone)
{
    weft_mutex_t first = WEFT_MUTEX_INIT;
    weft_mutex_t second = WEFT_MUTEX_INIT;
    struct link links[] = {{.inner = &first, .priority = -2},
                           {.outer = &second, .inner = &first, .priority = -1},
                           {.inner = &second, .priority = 3}};
    outpost_open(&outpost);
    CHECK_OK(weft_set_priority(weft_self(), -1));
    weft_fiber_t low = add_link(outpost.vcpu, &links[0]);
    weft_fiber_t middle = add_link(crew_here(), &links[1]);
    weft_fiber_t high = add_link(outpost.vcpu, &links[2]);
    AWAIT(priority_of(low) == 3);
    CHECK_EQ(priority_of(middle), 3);
    CHECK_OK(weft_interrupt(high, EINTR));
    CHECK_EQ(test_join(high), -EINTR);
    AWAIT(priority_of(low) == -1);
    CHECK_OK(weft_sem_give(&links[0].permit) + weft_sem_give(&links[1].permit));
    CHECK_OK(test_join(low) + test_join(middle));
    outpost_close(&outpost);
}

static void *demote(void *fiber)
{
    crew_dither();
    return AS_POINTER(weft_set_priority(*(weft_fiber_t *)fiber, -1));
}

/* Whether it still waits or already owns the mutex, it ends at the priority of the other. */
RACE_TEST(threads_inheritance_survives_a_demotion_during_hand_over)
{
    outpost_open(&outpost);
    RACE
    {
        weft_mutex_t mutex = WEFT_MUTEX_INIT;
        struct link links[] = {{.inner = &mutex, .priority = 2}, {.inner = &mutex, .priority = 1}};
        weft_mutex_lock(&mutex);
        weft_fiber_t heir = add_link(outpost.vcpu, &links[0]);
        weft_fiber_t other = add_link(outpost.vcpu, &links[1]);
        weft_fiber_t demoter = crew_spawn(outpost.vcpu, demote, &heir);
        crew_dither();
        weft_mutex_unlock(&mutex);
        CHECK_OK(test_join(demoter));
        test_join(crew_spawn(outpost.vcpu, crew_return, NULL));
        bool heir_owns = mutex.owner_ == heir.private_;
        CHECK_EQ(priority_of(heir), heir_owns ? 1 : -1);
        CHECK_OK(weft_sem_give(&links[0].permit) + weft_sem_give(&links[1].permit));
        CHECK_OK(test_join(heir) + test_join(other));
    }
    outpost_close(&outpost);
}

/* Threads that Linux ranks above or below a vCPU. A real-time one runs for 0.3 s at most. */
#include "crew.h"
#include "sandbox.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GIVE_UP_US 300000

static void require_no_filter(void)
{
    if (sandbox_has_filter()) {
        test_skip("a seccomp filter may kill for a change of priority");
    }
}

static void become_real_time_on_one_core(int priority)
{
    require_no_filter();
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET((size_t)sched_getcpu(), &core);
    CHECK_OK(sched_setaffinity(0, sizeof core, &core));
    struct sched_param parameter = {.sched_priority = priority};
    if (syscall(SYS_sched_setscheduler, 0, SCHED_FIFO, &parameter) != 0) {
        test_skip("no right to be real-time");
    }
}

static bool woken;

static void *yield_until_woken(void *unused)
{
    for (uint64_t end = weft_now() + GIVE_UP_US; !woken; weft_yield()) {
        CHECK(weft_now() < end);
    }
    return unused;
}

/* Without ticks, Linux would let the watcher in only after most of a second. */
static void *sleep_beside_a_busy_fiber(void *unused)
{
    for (int round = 0; round < 3; round++) {
        woken = false;
        weft_fiber_t busy = test_spawn(yield_until_woken, NULL, 0);
        CHECK_OK(weft_sleep(1000));
        woken = true;
        test_join(busy);

        struct timespec before;
        struct timespec after;
        CHECK_OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before));
        CHECK_OK(weft_sleep(40000));
        CHECK_OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after));
        CHECK((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec <
              20000000);
    }
    return unused;
}

TEST_PLAIN(priorities_real_time_vcpu_gets_its_ticks)
{
    become_real_time_on_one_core(1);
    CHECK_OK(weft_run(sleep_beside_a_busy_fiber, NULL, NULL));
}

TEST_PLAIN(priorities_vcpu_that_nothing_can_outrank_ticks_itself)
{
    become_real_time_on_one_core(99);
    CHECK_OK(weft_run(sleep_beside_a_busy_fiber, NULL, NULL));
}

TEST_PLAIN(priorities_real_time_vcpu_ticks_itself_under_systemds_filter)
{
    become_real_time_on_one_core(1);
    if (!sandbox_forbid_resource_calls()) {
        test_skip("this kernel has no seccomp filters");
    }
    CHECK_OK(weft_run(sleep_beside_a_busy_fiber, NULL, NULL));
}

static struct {
    weft_sem_t sem;
    pid_t holder;
    bool released;
} inversion;

/* Stands for a thread that has lost its core inside a give, and gets none while it is at nice 19.
 */
static void *hold_until_raised(void *unused)
{
    CHECK_OK(setpriority(PRIO_PROCESS, 0, 19));
    weft_key_t key = weft_port_lock(&inversion.sem.queue_.lock);
    STORE(inversion.holder, gettid());
    while (getpriority(PRIO_PROCESS, 0) == 19) {
        usleep(100);
    }
    weft_port_unlock(key);
    AWAIT(LOAD(inversion.released));
    return unused;
}

TEST(priorities_vcpu_lends_its_own_to_a_holder_at_nice_19)
{
    require_no_filter();
    int own = getpriority(PRIO_PROCESS, 0);
    if (own == 19 || setpriority(PRIO_PROCESS, 0, own - 1) != 0) {
        test_skip("no right to raise a priority");
    }
    pthread_t thread = crew_thread(hold_until_raised, NULL);
    AWAIT(LOAD(inversion.holder) != 0);
    CHECK_OK(weft_sem_give(&inversion.sem));
    CHECK_EQ(getpriority(PRIO_PROCESS, (id_t)LOAD(inversion.holder)), 19);
    STORE(inversion.released, true);
    crew_join(thread);
}

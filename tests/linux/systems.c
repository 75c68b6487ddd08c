/* Systems that refuse a call, pretend to carry it out, or kill for it. */
#include "crew.h"
#include "sandbox.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define GIVES 5000

static void require(bool filtered)
{
    if (!filtered) {
        test_skip("this kernel has no seccomp filters");
    }
}

static void *dig(void *depth)
{
    volatile char frame[512];
    frame[0] = 1;
    __asm__ volatile("" : : "r"(frame) : "memory"); /* or only that byte is kept */
    return depth == NULL ? NULL : AS_POINTER(AS_NUMBER(dig((char *)depth - 1)) + frame[0]);
}

/* The stack below belongs to another fiber, so only a guard can stop this one. */
static void *overflow_into_a_neighbour(void *unused)
{
    weft_options_t options = {.name = "digger", .stack_size = 65536};
    CHECK_OK(weft_spawn(NULL, crew_return, NULL, &options));
    CHECK_OK(weft_spawn(NULL, dig, AS_POINTER(200), &options));
    return unused;
}

static void expect_a_guard_if_markers_give(int error)
{
    require(sandbox_refuse_guard_markers(error));
    test_expect_panic("digger", "stack overflow");
    weft_run(overflow_into_a_neighbour, NULL, NULL);
}

TEST_PLAIN(systems_guard_holds_where_markers_are_accepted_and_ignored)
{
    expect_a_guard_if_markers_give(0);
}

TEST_PLAIN(systems_guard_holds_where_markers_are_forbidden)
{
    expect_a_guard_if_markers_give(EPERM);
}

TEST_PLAIN(systems_guard_holds_where_markers_are_unknown)
{
    expect_a_guard_if_markers_give(EINVAL);
}

static void *give_often(void *sem)
{
    for (int i = 0; i < GIVES; i++) {
        CHECK_OK(weft_sem_give(sem));
    }
    return NULL;
}

static void give_from_two_threads(weft_sem_t *sem)
{
    long before = (long)weft_sem_count(sem);
    pthread_t rival = crew_thread(give_often, sem);
    give_often(sem);
    crew_join(rival);
    CHECK_EQ(weft_sem_count(sem), before + 2L * GIVES);
}

/* The gives before the refusal bias the lock. */
TEST(systems_membarrier_may_be_refused_at_any_time)
{
    static weft_sem_t sems[50];
    for (size_t i = 0; i < COUNT_OF(sems); i++) {
        give_often(&sems[i]);
    }
    require(sandbox_refuse(SYS_membarrier, EPERM));
    for (size_t i = 0; i < COUNT_OF(sems); i++) {
        give_from_two_threads(&sems[i]);
    }
}

static void *share_a_biased_lock(void *unused)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    give_often(&sem);
    give_from_two_threads(&sem);
    return unused;
}

/* Linux answers EPERM to a process that has not registered. */
TEST_PLAIN(systems_membarrier_may_be_lost_in_a_fork)
{
    pid_t child = fork();
    if (child == 0) {
        sandbox_refuse_if(SYS_membarrier, 0, MEMBARRIER_CMD_PRIVATE_EXPEDITED, EPERM);
        _exit(weft_run(share_a_biased_lock, NULL, NULL));
    }
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

static void *sleep_a_little(void *unused)
{
    CHECK_OK(weft_sleep(20000));
    return unused;
}

TEST_PLAIN(systems_watcher_makes_no_call_that_systemd_kills_for)
{
    require(sandbox_forbid_resource_calls());
    CHECK_OK(weft_run(sleep_a_little, NULL, NULL));
}

/* The life of a scheduler. */
#include "../../ports/linux/scheduler/cores.h"
#include "server_support.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

static weft_scheduler_t *scheduler;
static int done;

TEST_PLAIN(scheduler_defaults_and_bad_arguments)
{
    cpu_set_t cores;
    CHECK_OK(sched_getaffinity(0, sizeof cores, &cores));
    CHECK_EQ(weft_scheduler_create(NULL, NULL), -EINVAL);
    weft_scheduler_options_t too_many = {.vcpus = WEFT_MAX_VCPUS + 1};
    CHECK_EQ(weft_scheduler_create(&scheduler, &too_many), -EINVAL);
    CHECK_EQ(weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.stack_size = 1}),
             -EINVAL);
    CHECK_OK(weft_scheduler_create(&scheduler, NULL));
    unsigned quota = weft_cores_in_quota("/proc/self/cgroup", "/proc/self/mountinfo");
    unsigned count = (unsigned)CPU_COUNT(&cores);
    CHECK_EQ(weft_scheduler_vcpu_count(scheduler), count < quota ? count : quota);
    CHECK_EQ(weft_scheduler_submit(NULL, count_up, &done, 0), -EINVAL);
    CHECK_EQ(weft_scheduler_submit(scheduler, NULL, NULL, 0), -EINVAL);
    CHECK_EQ(weft_scheduler_submit(scheduler, count_up, &done, -2), -EINVAL);
    CHECK_EQ(weft_scheduler_submit(scheduler, count_up, &done, CPU_COUNT(&cores)), -EINVAL);
    CHECK_EQ(weft_scheduler_start(NULL), -EINVAL);
    CHECK_EQ(weft_scheduler_stop(NULL), -EINVAL);
    CHECK_EQ(weft_scheduler_cancel(NULL), -EINVAL);
    CHECK(weft_scheduler_self() == NULL);
    CHECK_EQ(weft_scheduler_vcpu_index(), -ESRCH);
    CHECK_EQ(weft_set_stealable(true), -EPERM);
    weft_scheduler_destroy(scheduler);
    weft_scheduler_destroy(NULL);
}

static void *check_place(void *index)
{
    char name[16];
    char expected[] = "a-rather-long-0";
    expected[14] = (char)('0' + AS_NUMBER(index));
    CHECK_OK(weft_sleep(100));
    CHECK(weft_scheduler_self() == scheduler);
    CHECK_EQ(weft_scheduler_vcpu_index(), AS_NUMBER(index));
    CHECK_OK(pthread_getname_np(pthread_self(), name, sizeof name));
    CHECK_OK(strcmp(name, expected));
    return count_up(&done);
}

TEST_PLAIN(scheduler_runs_pinned_tasks_on_named_threads)
{
    char name[] = "a-rather-long-name";
    scheduler = new_scheduler((weft_scheduler_options_t){.name = name, .vcpus = 3});
    name[0] = 'X';
    CHECK_OK(strcmp(weft_scheduler_name(scheduler), "a-rather-long-name"));
    for (int i = 0; i < 60; i++) {
        if (i == 30) {
            CHECK_EQ(weft_scheduler_backlog(scheduler), 30);
            CHECK_EQ(LOAD(done), 0);
            CHECK_OK(weft_scheduler_start(scheduler));
        }
        CHECK_OK(weft_scheduler_submit(scheduler, check_place, AS_POINTER(i % 3), i % 3));
    }
    CHECK_EQ(weft_scheduler_start(scheduler), -EALREADY);
    finish_scheduler(scheduler);
    CHECK_EQ(done, 60);
}

static pthread_t creator;

static void *mark_on_creator(void *mark)
{
    CHECK(pthread_equal(pthread_self(), creator));
    CHECK_EQ(weft_scheduler_vcpu_index(), 0);
    test_mark((char)AS_NUMBER(mark));
    return NULL;
}

TEST_PLAIN(scheduler_with_only_the_caller_starts_no_thread)
{
    creator = pthread_self();
    long threads = process_status("Threads");
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 1, .use_caller = true});
    CHECK_OK(weft_scheduler_submit(scheduler, mark_on_creator, AS_POINTER('a'), WEFT_ANY_VCPU));
    CHECK_OK(weft_scheduler_start(scheduler));
    CHECK_OK(weft_scheduler_submit(scheduler, mark_on_creator, AS_POINTER('b'), 0));
    CHECK_OK(weft_scheduler_submit(scheduler, mark_on_creator, AS_POINTER('c'), WEFT_ANY_VCPU));
    CHECK_EQ(process_status("Threads"), threads);
    CHECK_EQ(weft_scheduler_call(scheduler, echo_argument, NULL, 0, NULL), -EAGAIN);
    CHECK_ORDER("");
    finish_scheduler(scheduler);
    CHECK_ORDER("abc");
}

static void *hold_thread_until_done(void *count)
{
    ADD(done, 1);
    while (LOAD(done) < AS_NUMBER(count)) {
        sched_yield();
    }
    return NULL;
}

TEST_PLAIN(scheduler_caller_does_its_share_inside_stop)
{
    creator = pthread_self();
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 3, .use_caller = true});
    CHECK_OK(weft_scheduler_start(scheduler));
    CHECK_OK(weft_scheduler_submit(scheduler, mark_on_creator, AS_POINTER('a'), 0));
    for (int i = 0; i < 3; i++) {
        CHECK_OK(
            weft_scheduler_submit(scheduler, hold_thread_until_done, AS_POINTER(3), WEFT_ANY_VCPU));
    }
    WAIT_UNTIL(LOAD(done) == 2);
    CHECK_ORDER("");
    finish_scheduler(scheduler);
    CHECK_ORDER("a");
    CHECK_EQ(done, 3);
}

static void *branch(void *depth)
{
    intptr_t left = AS_NUMBER(depth);
    if (left != 0) {
        CHECK_OK(weft_sleep((uint64_t)left % 3 * 50));
        CHECK_OK(weft_scheduler_submit(scheduler, branch, AS_POINTER(left - 1), WEFT_ANY_VCPU));
        CHECK_OK(weft_scheduler_submit(scheduler, branch, AS_POINTER(left - 1), (int)left % 4));
    }
    return count_up(&done);
}

TEST_PLAIN(scheduler_stop_waits_for_tasks_of_tasks_and_refuses_others)
{
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 4});
    CHECK_OK(weft_scheduler_submit(scheduler, branch, AS_POINTER(9), WEFT_ANY_VCPU));
    CHECK_OK(weft_scheduler_stop(scheduler));
    CHECK_EQ(done, 1023);
    CHECK_EQ(weft_scheduler_submit(scheduler, count_up, &done, 0), -ESHUTDOWN);
    CHECK_EQ(weft_scheduler_call(scheduler, count_up, &done, 0, NULL), -ESHUTDOWN);
    CHECK_EQ(weft_scheduler_start(scheduler), -ESHUTDOWN);
    finish_scheduler(scheduler);
}

static void *submit_until_refused(void *accepted)
{
    int error;
    while ((error = weft_scheduler_submit(scheduler, count_up, &done, WEFT_ANY_VCPU)) == 0) {
        count_up(accepted);
    }
    CHECK_EQ(error, -ESHUTDOWN);
    return NULL;
}

TEST_PLAIN(scheduler_stop_races_with_submit_and_drops_nothing)
{
    int accepted = 0;
    for (int round = 0; round < 20; round++) {
        scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 2, .backlog = 40});
        CHECK_OK(weft_scheduler_start(scheduler));
        int goal = accepted + 10 * round;
        pthread_t threads[2];
        for (int i = 0; i < 2; i++) {
            CHECK_OK(pthread_create(&threads[i], NULL, submit_until_refused, &accepted));
        }
        WAIT_UNTIL(LOAD(accepted) >= goal);
        CHECK_OK(weft_scheduler_stop(scheduler));
        int ran = LOAD(done);
        for (int i = 0; i < 2; i++) {
            CHECK_OK(pthread_join(threads[i], NULL));
        }
        CHECK_EQ(ran, accepted);
        weft_scheduler_destroy(scheduler);
    }
}

static void *fail_to_stop(void *error)
{
    CHECK_EQ(weft_scheduler_stop(scheduler), AS_NUMBER(error));
    CHECK_EQ(weft_scheduler_shutdown(scheduler), AS_NUMBER(error));
    CHECK(!weft_shutdown_requested());
    return count_up(&done);
}

TEST_PLAIN(scheduler_stop_from_the_wrong_place_is_an_error)
{
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 2, .use_caller = true});
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, fail_to_stop, AS_POINTER(-EPERM)));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_OK(weft_run(fail_to_stop, AS_POINTER(-EBUSY), NULL));
    CHECK_OK(weft_scheduler_submit(scheduler, fail_to_stop, AS_POINTER(-EDEADLK), 0));
    CHECK_OK(weft_scheduler_submit(scheduler, fail_to_stop, AS_POINTER(-EDEADLK), 1));
    finish_scheduler(scheduler);
    CHECK_EQ(done, 4);
}

static void *destroy_own(void *unused)
{
    weft_scheduler_destroy(scheduler);
    return unused;
}

TEST_PLAIN(scheduler_destroy_from_a_task_panics)
{
    scheduler = started_scheduler(1);
    test_expect_panic("task", "cannot be stopped");
    weft_scheduler_call(scheduler, destroy_own, NULL, 0, NULL);
}

TEST_PLAIN(scheduler_destroy_runs_what_was_accepted)
{
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 2});
    CHECK_OK(weft_scheduler_submit(scheduler, count_up, &done, 1));
    weft_scheduler_destroy(scheduler);
    CHECK_EQ(done, 1);
}

static weft_sem_t permit;

static void *take_permit(void *unused)
{
    CHECK_OK(weft_sem_take(&permit, PATIENCE));
    return unused;
}

static void *give_permit_later(void *unused)
{
    CHECK_OK(weft_sleep(2000));
    CHECK_OK(weft_sem_give(&permit));
    return unused;
}

TEST(scheduler_stop_in_a_fiber_blocks_only_the_fiber)
{
    scheduler = started_scheduler(2);
    CHECK_OK(weft_scheduler_submit(scheduler, take_permit, NULL, 1));
    CHECK_OK(weft_spawn(NULL, give_permit_later, NULL, NULL));
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    finish_scheduler(scheduler);
    CHECK_EQ(weft_interrupt_clear(), EINTR);
}

static int asleep;

static void *sleep_until_cancelled(void *generations)
{
    ADD(asleep, 1);
    CHECK_EQ(weft_sleep(UINT64_MAX), -ECANCELED);
    if (AS_NUMBER(generations) != 0) {
        CHECK_OK(weft_spawn(NULL, sleep_until_cancelled, NULL, NULL));
        CHECK_OK(weft_scheduler_submit(scheduler, sleep_until_cancelled, NULL, WEFT_ANY_VCPU));
    }
    CHECK_OK(weft_shutdown(weft_self(), false));
    CHECK_OK(weft_sleep(100));
    return count_up(&done);
}

static void *sleep_briefly(void *unused)
{
    CHECK_OK(weft_sleep(10));
    return unused;
}

TEST_PLAIN(scheduler_shutdown_reaches_running_queued_and_later_fibers)
{
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 3, .use_caller = true});
    CHECK_OK(weft_scheduler_start(scheduler));
    for (int i = 0; i < 30; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, sleep_until_cancelled, AS_POINTER(1), i % 3));
    }
    WAIT_UNTIL(LOAD(asleep) == 20);
    CHECK_OK(weft_scheduler_shutdown(scheduler));
    CHECK_EQ(done, 90);
    weft_scheduler_destroy(scheduler);
    CHECK_OK(weft_run(sleep_briefly, NULL, NULL)); /* on a record of that scheduler */
}

static void *cancel_own(void *unused)
{
    CHECK_OK(weft_scheduler_cancel(weft_scheduler_self()));
    return unused;
}

static void *outlast_one_cancel(void *survived)
{
    CHECK_EQ(weft_sleep(UINT64_MAX), -ECANCELED);
    CHECK_OK(weft_shutdown(weft_self(), false));
    count_up(survived);
    CHECK_EQ(weft_sleep_until(PATIENCE), -ECANCELED);
    return NULL;
}

TEST_PLAIN(scheduler_second_cancel_reaches_a_fiber_that_switched_shutdown_off)
{
    int survived = 0;
    weft_scheduler_t *twice = started_scheduler(1);
    CHECK_OK(weft_scheduler_call(twice, echo_argument, NULL, 0, NULL));
    CHECK_OK(weft_scheduler_submit(twice, outlast_one_cancel, &survived, 0));
    CHECK_OK(weft_scheduler_cancel(twice));
    WAIT_UNTIL(LOAD(survived) == 1);
    CHECK_OK(weft_scheduler_shutdown(twice));
    weft_scheduler_destroy(twice);
}

TEST_PLAIN(scheduler_cancel_from_a_task_ends_a_stop)
{
    scheduler = started_scheduler(2);
    CHECK_OK(weft_scheduler_submit(scheduler, sleep_until_cancelled, NULL, 0));
    CHECK_OK(weft_scheduler_submit(scheduler, cancel_own, NULL, 1));
    finish_scheduler(scheduler);
    CHECK_EQ(done, 1);
}

static void *submit_late(void *unused)
{
    CHECK_OK(weft_sleep(5000));
    CHECK_EQ(weft_scheduler_stop(scheduler), -EDEADLK);
    CHECK_OK(weft_scheduler_submit(scheduler, count_up, &done, 0));
    CHECK_OK(weft_sleep(2000));
    count_up(&done);
    return unused;
}

static void *spawn_and_end(void *unused)
{
    CHECK_OK(weft_spawn(NULL, submit_late, NULL, NULL));
    return unused;
}

static void *go_abroad(void *vcpu)
{
    CHECK_OK(weft_migrate(weft_self(), *(weft_vcpu_t *)vcpu));
    CHECK(weft_scheduler_self() == NULL);
    return submit_late(NULL);
}

TEST(scheduler_stop_waits_for_children_and_for_tasks_abroad)
{
    weft_vcpu_t here = weft_vcpu_of(weft_self());
    weft_entry_t tasks[] = {spawn_and_end, go_abroad};
    for (int i = 0; i < 2; i++) {
        scheduler = started_scheduler(2);
        CHECK_OK(weft_scheduler_submit(scheduler, tasks[i], &here, 1));
        finish_scheduler(scheduler);
        CHECK_EQ(done, 2 * (i + 1));
    }
}

static void *expect_vcpu_1(void *adopt_self)
{
    if (adopt_self != NULL) {
        CHECK_OK(weft_scheduler_adopt(scheduler, weft_self(), 1));
    }
    CHECK_EQ(weft_scheduler_vcpu_index(), 1);
    CHECK_OK(weft_sleep(1000));
    return count_up(&done);
}

TEST(scheduler_adopts_fibers)
{
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 2});
    CHECK_EQ(weft_scheduler_adopt(scheduler, weft_self(), 1), -EAGAIN);
    CHECK_OK(weft_scheduler_start(scheduler));
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, expect_vcpu_1, NULL, NULL));
    CHECK_EQ(weft_scheduler_adopt(scheduler, fiber, 2), -EINVAL);
    CHECK_OK(weft_scheduler_adopt(scheduler, fiber, 1));
    CHECK_OK(weft_spawn(NULL, expect_vcpu_1, &done, NULL));
    weft_yield();
    CHECK_OK(weft_scheduler_stop(scheduler));
    CHECK_EQ(done, 2);
    CHECK_EQ(weft_scheduler_adopt(scheduler, weft_self(), 1), -ESHUTDOWN);
    weft_scheduler_destroy(scheduler);
}

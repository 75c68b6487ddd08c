/* Blocking calls on plain threads. */
#include "../../ports/linux/system.h"
#include "sandbox.h"
#include "server_support.h"

#include <sys/wait.h>
#include <unistd.h>

static int running;
static int finished;
static int released;

static void *block_until_released(void *arg)
{
    CHECK(weft_fiber_name(weft_self()) == NULL);
    ADD(running, 1);
    WAIT_UNTIL(LOAD(released) != 0);
    ADD(finished, 1);
    return arg;
}

/* Returns the error, or else the interrupt that is left pending. */
static void *offload_one(void *unused)
{
    (void)unused;
    void *result = NULL;
    int error = weft_offload(block_until_released, &result, &result, PATIENCE);
    CHECK(result == (error == 0 ? &result : NULL));
    return AS_POINTER(error != 0 ? error : weft_interrupt_clear());
}

TEST_PLAIN(offload_needs_a_fiber)
{
    CHECK_EQ(weft_offload(echo_argument, NULL, NULL, WEFT_NO_WAIT), -EPERM);
    CHECK_EQ(weft_offload_set_threads(0), -EINVAL);
}

TEST(offload_is_bounded_and_only_its_queue_can_be_left)
{
    CHECK_EQ(weft_offload(NULL, NULL, NULL, PATIENCE), -EINVAL);
    CHECK_OK(weft_offload_set_threads(2));
    weft_fiber_t fibers[8];
    for (int i = 0; i < 8; i++) {
        fibers[i] = start_fiber(offload_one, NULL);
    }
    WAIT_UNTIL(LOAD(running) == 2);
    long threads = process_status("Threads");
    CHECK_EQ(weft_offload(count_up, &finished, NULL, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_EQ(weft_offload(count_up, &finished, NULL, weft_after(1000)), -ETIMEDOUT);
    CHECK_OK(weft_interrupt(fibers[0], EINTR));
    CHECK_OK(weft_interrupt(fibers[7], EINTR));
    CHECK_EQ(test_join(fibers[7]), -EINTR);
    CHECK_EQ(LOAD(running), 2);
    CHECK_OK(weft_offload_set_threads(3));
    WAIT_UNTIL(LOAD(running) == 3);
    ADD(released, 1);
    for (int i = 0; i < 7; i++) {
        CHECK_EQ(test_join(fibers[i]), i == 0 ? EINTR : 0);
    }
    CHECK_EQ(LOAD(finished), 7);
    CHECK(process_status("Threads") <= threads + 1);
    WAIT_UNTIL(process_status("Threads") == threads - 2);
    CHECK_OK(weft_offload(count_up, &finished, NULL, WEFT_NO_WAIT));
}

static void *offload_many(void *unused)
{
    for (intptr_t i = 0; i < 50; i++) {
        void *result = NULL;
        CHECK_OK(weft_offload(echo_argument, AS_POINTER(i), &result, PATIENCE));
        CHECK_EQ(AS_NUMBER(result), i);
    }
    count_up(&finished);
    return unused;
}

TEST_PLAIN(offload_from_many_vcpus)
{
    CHECK_OK(weft_offload_set_threads(3));
    weft_scheduler_t *scheduler = started_scheduler(3);
    for (int i = 0; i < 12; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, offload_many, NULL, WEFT_ANY_VCPU));
    }
    finish_scheduler(scheduler);
    CHECK_EQ(finished, 12);
}

static int spins_in(struct weft_spin_history *history, int waits, bool they_pay)
{
    int spins = 0;
    for (int i = 0; i < waits; i++) {
        if (weft_spin_is_due(history)) {
            spins++;
            weft_spin_record(history, they_pay);
        }
    }
    return spins;
}

TEST_PLAIN(offload_threads_spin_only_while_that_pays)
{
    struct weft_spin_history history = {0};
    CHECK_EQ(spins_in(&history, 1000, true), 1000);
    CHECK(spins_in(&history, 1000, false) < 16);
    CHECK_EQ(spins_in(&history, 2560, false), 10);
    CHECK(spins_in(&history, 256, true) > 0);
    CHECK_EQ(spins_in(&history, 1000, true), 1000);
}

TEST_PLAIN(offload_starts_afresh_in_a_child)
{
    if (TEST_SANITIZED || sandbox_is_emulated()) {
        test_skip("a sanitizer or qemu-user allows no thread in the child of a threaded process");
    }
    CHECK_OK(weft_run(offload_many, NULL, NULL));
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(weft_run(offload_many, NULL, NULL) == 0 && finished == 2 ? 0 : 1);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

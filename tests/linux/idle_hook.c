/* A vCPU that shares its thread with another event loop. */
#include "server_support.h"

#include <pthread.h>

struct loop {
    weft_vcpu_t vcpu;
    weft_sem_t handled;
    int requests;
    int rounds;
    int blocked;
};

/* It handles requests before it blocks, so a fiber that it wakes must end that wait. */
static void run_loop_once(int fd, void *arg)
{
    struct loop *loop = arg;
    loop->rounds++;
    CHECK_EQ(weft_sleep(1), -EPERM);
    CHECK_EQ(weft_spawn(NULL, echo_argument, NULL, NULL), -EPERM);
    if (__atomic_exchange_n(&loop->requests, 0, __ATOMIC_SEQ_CST) != 0) {
        CHECK_OK(weft_sem_give(&loop->handled));
    }
    ADD(loop->blocked, 1);
    CHECK_EQ(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 30000), 1);
    ADD(loop->blocked, -1);
}

static void *request_from_thread(void *arg)
{
    struct loop *loop = arg;
    WAIT_UNTIL(LOAD(loop->blocked) != 0);
    ADD(loop->requests, 1);
    CHECK_OK(weft_vcpu_wake(loop->vcpu));
    return NULL;
}

static void *write_soon(void *fd)
{
    CHECK_OK(weft_sleep(2000));
    return AS_POINTER(weft_write(*(weft_fd_t *)fd, "x", 1, PATIENCE));
}

static void *share_thread(void *arg)
{
    struct loop *loop = arg;
    loop->vcpu = weft_vcpu_of(weft_self());
    CHECK_OK(weft_vcpu_set_idle_hook(run_loop_once, loop));
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        CHECK_OK(pthread_create(&thread, NULL, request_from_thread, loop));
        CHECK_OK(weft_sem_take(&loop->handled, WEFT_FOREVER));
        CHECK_OK(pthread_join(thread, NULL));
    }
    weft_fd_t ends[2];
    open_unix(ends);
    weft_fiber_t writer = start_fiber(write_soon, &ends[1]);
    CHECK_EQ(weft_read(ends[0], &(char){0}, 1, WEFT_FOREVER), 1);
    CHECK_EQ(test_join(writer), 1);
    return NULL;
}

static void *sleep_briefly(void *unused)
{
    CHECK_OK(weft_sleep(5000));
    return unused;
}

TEST_PLAIN(idle_hook_shares_the_thread_until_the_vcpu_ends)
{
    static struct loop loop;
    CHECK_EQ(weft_vcpu_set_idle_hook(run_loop_once, &loop), -EPERM);
    CHECK_EQ(weft_vcpu_wake(loop.vcpu), -ESRCH);
    CHECK_OK(weft_run(share_thread, &loop, NULL));
    CHECK_EQ(weft_vcpu_wake(loop.vcpu), -ESRCH);
    int rounds = loop.rounds;
    CHECK(rounds >= 40);
    CHECK_OK(weft_run(sleep_briefly, NULL, NULL));
    CHECK_EQ(loop.rounds, rounds);
}

/* What has to survive the failure of any one call, and tests that count calls. */
#include "failures.h"

#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define TASKS 300 /* more than a chunk of a queue holds */
#define REQUESTS 200

static int done;

static void run(weft_entry_t first)
{
    DESPITE_FAILURE(weft_run(first, NULL, NULL));
}

static void *sleep_and_count(void *unused)
{
    CHECK_OK(weft_sleep(100));
    count_up(&done);
    return unused;
}

static void *give_permit(void *sem)
{
    return AS_POINTER(weft_sem_give(sem));
}

static void *use_fibers(void *unused)
{
    DESPITE_FAILURE(weft_spawn(NULL, sleep_and_count, NULL, NULL));
    DESPITE_FAILURE(
        weft_spawn(NULL, sleep_and_count, NULL, &(weft_options_t){.stack_size = 1 << 20}));

    /* Another thread revokes the bias that this earns. */
    weft_sem_t sem = WEFT_SEM_INIT(0);
    for (int i = 0; i < 5000; i++) {
        give_permit(&sem);
    }
    pthread_t thread;
    while (pthread_create(&thread, NULL, give_permit, &sem) != 0) {
        errno = EDOM; /* as it was before the test's own call failed */
    }
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_EQ(weft_sem_count(&sem), 5001);
    return unused;
}

static void fibers(void)
{
    run(use_fibers);
    CHECK_EQ(done, 2);
}

TEST_PLAIN(failure_under_fibers)
{
    fail_each_call(fibers);
}

static void schedule(bool use_caller)
{
    static weft_task_t tasks[TASKS];
    for (int i = 0; i < TASKS; i++) {
        tasks[i] = (weft_task_t){count_up, &done};
    }
    weft_scheduler_t *scheduler;
    DESPITE_FAILURE(weft_scheduler_create(&scheduler, NULL));
    weft_scheduler_destroy(scheduler);
    const weft_scheduler_options_t options = {.vcpus = 3, .use_caller = use_caller};
    DESPITE_FAILURE(weft_scheduler_create(&scheduler, &options));
    for (size_t accepted = 0; accepted < TASKS;) {
        accepted += (size_t)DESPITE_FAILURE(weft_scheduler_submit_batch(
            scheduler, tasks + accepted, TASKS - accepted, WEFT_ANY_VCPU, WEFT_FOREVER));
    }
    DESPITE_FAILURE(weft_scheduler_submit(scheduler, sleep_and_count, NULL, 0));
    int error = weft_scheduler_start(scheduler);
    CHECK(error == 0 || (is_injected(error) && done == 0 && weft_scheduler_start(scheduler) == 0));
    const weft_options_t special = {.stack_size = 1 << 20, .arg_size = sizeof error, .priority = 1};
    DESPITE_FAILURE(
        weft_scheduler_submit_with(scheduler, sleep_and_count, &error, 1, &special, PATIENCE));
    DESPITE_FAILURE(weft_scheduler_call(scheduler, sleep_and_count, NULL, 2, NULL));
    DESPITE_FAILURE(weft_scheduler_stop(scheduler));
    CHECK_EQ(done, TASKS + 3);
    weft_scheduler_destroy(scheduler);
}

static void threads_only(void)
{
    schedule(false);
}

static void with_caller(void)
{
    schedule(true);
}

TEST_PLAIN(failure_under_a_scheduler)
{
    fail_each_call(threads_only);
    fail_each_call(with_caller);
}

static weft_fd_t ends[2];

static void *write_twice(void *unused)
{
    char byte = 'b';
    const struct iovec parts[] = {{NULL, 0}, {&byte, 1}};
    CHECK_OK(weft_sleep(100));
    CHECK_EQ(DESPITE_FAILURE(weft_write(ends[1], "a", 1, PATIENCE)), 1);
    CHECK_OK(weft_sleep(100));
    CHECK_EQ(DESPITE_FAILURE(weft_writev(ends[1], parts, 2, PATIENCE)), 1);
    return unused;
}

static int select_readable(void)
{
    weft_case_t readable = weft_case_fd(ends[0], WEFT_READABLE);
    CHECK_EQ(weft_select(&readable, 1, PATIENCE), 0);
    return readable.result;
}

static void converse(void)
{
    char text[2];
    const struct iovec parts[] = {{NULL, 0}, {&text[1], 1}};
    weft_fiber_t writer;
    DESPITE_FAILURE(weft_spawn(&writer, write_twice, NULL, &(weft_options_t){.joinable = true}));
    CHECK_EQ(DESPITE_FAILURE(weft_read(ends[0], text, 1, PATIENCE)), 1);
    DESPITE_FAILURE(select_readable());
    CHECK_EQ(DESPITE_FAILURE(weft_readv(ends[0], parts, 2, PATIENCE)), 1);
    CHECK(text[0] == 'a' && text[1] == 'b');
    test_join(writer);
    CHECK(weft_close(ends[0]) == 0 && weft_close(ends[1]) == 0);
}

static void *use_descriptors(void *unused)
{
    weft_fd_t listener;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    DESPITE_FAILURE(weft_socket(&listener, AF_INET, SOCK_STREAM, 0));
    CHECK(bind(listener.number, name, sizeof address) == 0 && listen(listener.number, 1) == 0);
    CHECK_OK(getsockname(listener.number, name, &(socklen_t){sizeof address}));
    DESPITE_FAILURE(weft_socket(&ends[1], AF_INET, SOCK_STREAM, 0));
    DESPITE_FAILURE(weft_connect(ends[1], name, sizeof address, PATIENCE));
    DESPITE_FAILURE(weft_accept(listener, &ends[0], NULL, NULL, PATIENCE));
    CHECK_OK(weft_close(listener));
    converse();

    for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
        int numbers[2];
        CHECK_OK(is_pipe ? pipe(numbers) : socketpair(AF_UNIX, SOCK_STREAM, 0, numbers));
        DESPITE_FAILURE(weft_fd_open(&ends[0], numbers[0]));
        DESPITE_FAILURE(weft_fd_open(&ends[1], numbers[1]));
        converse();
    }
    return unused;
}

static void descriptors(void)
{
    run(use_descriptors);
}

TEST_PLAIN(failure_under_io)
{
    fail_each_call(descriptors);
}

static void *raise_signal(void *unused)
{
    CHECK_OK(raise(SIGUSR1));
    return unused;
}

static void *use_signals_and_offload(void *unused)
{
    DESPITE_FAILURE(weft_signal_catch(SIGUSR1));
    DESPITE_FAILURE(weft_spawn(NULL, raise_signal, NULL, NULL));
    DESPITE_FAILURE(weft_signal_wait(SIGUSR1, PATIENCE));
    CHECK_OK(weft_offload_set_threads(1));
    DESPITE_FAILURE(weft_offload(count_up, &done, NULL, WEFT_NO_WAIT));
    DESPITE_FAILURE(weft_offload(count_up, &done, NULL, WEFT_NO_WAIT));
    CHECK_EQ(done, 2);
    return unused;
}

static void signals_and_offload(void)
{
    offload_threads = 1;
    run(use_signals_and_offload);
}

TEST_PLAIN(failure_under_signals_and_offload)
{
    fail_each_call(signals_and_offload);
}

static void *echo(void *unused)
{
    char buffer[8];
    while (weft_read(ends[0], buffer, sizeof buffer, PATIENCE) == 1) {
        CHECK_EQ(weft_write(ends[0], buffer, 1, PATIENCE), 1);
    }
    return unused;
}

/* It is held up now and then, as a thread is that loses its core. */
static void make_requests(void)
{
    char buffer[8];
    for (int i = 0; i < REQUESTS; i++) {
        if (i % (REQUESTS / 2) == REQUESTS / 4) {
            CHECK_OK(usleep(15000));
        }
        CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
        CHECK_EQ(weft_read(ends[1], buffer, sizeof buffer, PATIENCE), 1);
    }
}

TEST(calls_for_a_request_are_one_read_and_one_write)
{
    open_tcp(ends);
    weft_fiber_t server = start_fiber(echo, NULL);
    make_requests();
    int controls = calls_of("epoll_ctl");
    int reads = calls_of("recv");
    make_requests();
    CHECK_EQ(calls_of("epoll_ctl"), controls);
    CHECK_EQ(calls_of("recv"), reads + 2 * REQUESTS);
    CHECK_OK(weft_close(ends[1]));
    test_join(server);
}

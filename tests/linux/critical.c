/* Critical sections among threads, and the calls that only Linux has. */
#include "crew.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/linux.h>

struct books {
    weft_sem_t sem;
    uint32_t permits; /* always the semaphore's count, to anyone inside */
};

static void *keep_books(void *arg)
{
    struct books *books = arg;
    RACE
    {
        weft_critical_t outer = weft_critical_enter();
        uint32_t permits = books->permits;
        CHECK_OK(weft_sem_give(&books->sem));
        weft_critical_leave(weft_critical_enter());
        crew_dither();
        CHECK_EQ(weft_sem_count(&books->sem), permits + 1);
        books->permits = permits + 1;
        weft_critical_leave(outer);
        crew_relax();
    }
    return NULL;
}

TEST(critical_section_excludes_vcpus_and_plain_threads)
{
    struct books books = {WEFT_SEM_INIT(0), 0};
    struct outpost outpost;
    outpost_open(&outpost);
    weft_fiber_t fiber = crew_spawn(outpost.vcpu, keep_books, &books);
    pthread_t threads[] = {crew_thread(keep_books, &books), crew_thread(keep_books, &books)};
    keep_books(&books);
    test_join(fiber);
    crew_join(threads[0]);
    crew_join(threads[1]);
    outpost_close(&outpost);
    CHECK(books.permits >= 4);
    CHECK_EQ(weft_sem_count(&books.sem), books.permits);
}

static void *run_a_vcpu(void *unused)
{
    return AS_POINTER(weft_run(crew_return, unused, NULL));
}

TEST_PLAIN(critical_section_of_one_plain_thread_refuses_no_other)
{
    weft_critical_t earlier = weft_critical_enter();
    CHECK_OK(crew_join(crew_thread(run_a_vcpu, NULL)));
    weft_critical_leave(earlier);
}

static void *fork_and_enter(void *unused)
{
    pid_t child = fork();
    if (child == 0) {
        weft_critical_leave(weft_critical_enter());
        _exit(0);
    }
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_OK(status);
    return unused;
}

TEST_PLAIN(critical_section_is_free_in_the_child_of_a_fork)
{
    weft_critical_t earlier = weft_critical_enter();
    crew_join(crew_thread(fork_and_enter, NULL));
    weft_critical_leave(earlier);
}

TEST(critical_section_refuses_to_wait_for_another_thread)
{
    struct outpost outpost;
    outpost_open(&outpost);
    weft_scheduler_t *scheduler;
    CHECK_OK(weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.vcpus = 1}));
    CHECK_OK(weft_scheduler_start(scheduler));
    weft_critical_t earlier = weft_critical_enter();
    CHECK_EQ(weft_migrate(weft_self(), outpost.vcpu), -EPERM);
    CHECK_EQ(weft_offload(crew_return, NULL, NULL, WEFT_FOREVER), -EPERM);
    CHECK_OK(weft_scheduler_submit(scheduler, crew_return, NULL, 0));
    CHECK_EQ(weft_scheduler_call(scheduler, crew_return, NULL, 0, NULL), -EPERM);
    CHECK_EQ(weft_scheduler_stop(scheduler), -EPERM);
    weft_critical_leave(earlier);
    weft_scheduler_destroy(scheduler);
    outpost_close(&outpost);
}

#if WEFT_CHECKS
TEST(critical_section_admits_io_that_need_not_wait)
{
    static char bytes[1U << 21U]; /* more than a pipe holds */
    int numbers[2];
    weft_fd_t ends[2];
    CHECK_OK(pipe2(numbers, O_CLOEXEC));
    CHECK_OK(weft_fd_open(&ends[0], numbers[0]));
    CHECK_OK(weft_fd_open(&ends[1], numbers[1]));
    weft_critical_t earlier = weft_critical_enter();
    test_spin(5000); /* a tick, after which these calls would yield first */
    CHECK_EQ(weft_read(ends[0], bytes, 1, WEFT_FOREVER), -EPERM);
    ssize_t written = weft_write(ends[1], bytes, sizeof bytes, WEFT_FOREVER);
    CHECK(written > 0 && (size_t)written < sizeof bytes);
    CHECK_EQ(weft_read(ends[0], bytes, sizeof bytes, WEFT_FOREVER), written);
    weft_critical_leave(earlier);
    CHECK_OK(weft_interrupt_pending());
    CHECK_OK(weft_close(ends[0]));
    CHECK_OK(weft_close(ends[1]));
}
#endif

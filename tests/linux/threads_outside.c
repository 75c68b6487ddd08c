/* Threads that spawn and take locks outside weft_run, beside other threads. */
#include "crew.h"

#include <sys/wait.h>
#include <unistd.h>
#include <weft/offload.h>

#define ROUNDS 300

static weft_mutex_t mutex = WEFT_MUTEX_INIT;
static weft_rwlock_t rwlock = WEFT_RWLOCK_INIT;
static unsigned under_mutex;
static unsigned under_rwlock;

static void add_slowly(unsigned *count)
{
    unsigned before = *count;
    crew_relax();
    *count = before + 1;
}

static void *count_under_locks(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        weft_mutex_lock(&mutex);
        add_slowly(&under_mutex);
        weft_mutex_unlock(&mutex);
        CHECK_OK(weft_rwlock_write(&rwlock, WEFT_FOREVER));
        add_slowly(&under_rwlock);
        weft_rwlock_unlock(&rwlock);
    }
    return unused;
}

static void *count_before_and_in_run(void *unused)
{
    CHECK_OK(weft_spawn(NULL, count_under_locks, NULL, NULL));
    count_under_locks(NULL);
    CHECK_OK(weft_run(count_under_locks, NULL, &(weft_options_t){.priority = 1}));
    return count_under_locks(unused);
}

TEST_PLAIN(threads_outside_run_exclude_each_other_and_fibers)
{
    pthread_t plain = crew_thread(count_under_locks, NULL);
    pthread_t running = crew_thread(count_before_and_in_run, NULL);
    count_before_and_in_run(NULL);
    crew_join(plain);
    crew_join(running);
    CHECK_EQ(under_mutex, 9 * ROUNDS);
    CHECK_EQ(under_rwlock, 9 * ROUNDS);
}

static void *time_out_and_unlock(void *unused)
{
    CHECK_EQ(weft_mutex_lock_until(&mutex, weft_after(300)), -ETIMEDOUT);
    test_expect_panic(NULL, "non-owner");
    weft_mutex_unlock(&mutex);
    return unused;
}

TEST_PLAIN(threads_outside_run_own_their_mutexes)
{
    weft_mutex_lock(&mutex);
    crew_join(crew_thread(time_out_and_unlock, NULL));
}

static void *spawn(void *entry_is_missing)
{
    return AS_POINTER(weft_spawn(NULL, entry_is_missing ? NULL : crew_return, NULL, NULL));
}

TEST(threads_outside_run_do_not_lose_fibers_silently)
{
    CHECK_EQ(crew_join(crew_thread(spawn, AS_POINTER(true))), -EINVAL);
    void *result;
    CHECK_OK(weft_offload(spawn, NULL, &result, WEFT_FOREVER));
    CHECK_EQ(AS_NUMBER(result), -EPERM);
    test_expect_panic(NULL, "wait for its weft_run");
    crew_join(crew_thread(spawn, NULL));
}

TEST_PLAIN(threads_outside_run_keep_their_fibers_and_mutexes_in_a_child)
{
    if (CREW_SHADOW_MEMORY) {
        test_skip("a sanitizer may count a fiber as a thread, and refuse more after a fork");
    }
    CHECK_OK(weft_spawn(NULL, count_under_locks, NULL, NULL));
    weft_mutex_lock(&mutex);
    pid_t child = fork();
    weft_mutex_unlock(&mutex);
    CHECK_OK(weft_run(crew_return, NULL, NULL));
    if (child == 0) {
        _exit(under_mutex != ROUNDS);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    CHECK_EQ(under_mutex, ROUNDS);
}

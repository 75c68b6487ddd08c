/* A vCPU that is busy with I/O makes the ticks in the watcher's place. Load can spoil any one
 * round of these tests, so each looks for good ones. */
#include "sandbox.h"
#include "server_support.h"

#include <string.h>
#include <sys/resource.h>

#define BURST 200
#define TOUCHED_KIB 32L

static weft_fd_t ends[2];

/* Neither call has to wait. */
static void pass_a_byte(void)
{
    char byte = 'x';
    CHECK_EQ(weft_write(ends[1], &byte, 1, PATIENCE), 1);
    CHECK_EQ(weft_read(ends[0], &byte, 1, PATIENCE), 1);
}

static void pass_bytes_for(uint64_t us)
{
    for (uint64_t end = weft_now() + us; weft_now() < end;) {
        pass_a_byte();
    }
}

static void *sleep_until_due(void *due)
{
    CHECK_OK(weft_sleep_until(weft_at(*(uint64_t *)due)));
    *(uint64_t *)due = 0;
    return NULL;
}

/* The deadline passes just as the I/O ends, at several points of the cycle of ticks. */
static void check_lateness_after_io(void (*go_on)(void))
{
    open_unix(ends);
    for (uint64_t on_time = 0; on_time < 5;) {
        uint64_t due = weft_now() + 3000 + 200 * on_time;
        uint64_t pending = due;
        weft_fiber_t sleeper = start_fiber(sleep_until_due, &pending);
        while (weft_now() < due) {
            pass_a_byte();
        }
        while (pending != 0) {
            go_on();
        }
        on_time += weft_now() - due <= 1000;
        test_join(sleeper);
    }
}

TEST(io_ticks_keep_a_sleeper_on_time)
{
    check_lateness_after_io(pass_a_byte);
}

TEST(io_ticks_go_back_to_the_watcher_when_the_io_ends)
{
    check_lateness_after_io(weft_yield);
}

/* It would otherwise wake 20 times in a round. */
TEST(io_ticks_let_the_watcher_sleep)
{
    open_unix(ends);
    uint64_t fastest = UINT64_MAX;
    for (int round = 0; round < 20; round++) {
        uint64_t start = weft_now();
        for (int i = 0; i < 4; i++) {
            pass_a_byte();
        }
        fastest = weft_now() - start < fastest ? weft_now() - start : fastest;
    }
    if (fastest > 20) {
        test_skip("I/O calls are too slow here to keep the watcher's timer from expiring");
    }
    struct rusage before;
    struct rusage after;
    do {
        CHECK_OK(getrusage(RUSAGE_SELF, &before));
        pass_bytes_for(10000);
        CHECK_OK(getrusage(RUSAGE_SELF, &after));
    } while (after.ru_nvcsw - before.ru_nvcsw > 5);
}

static void *touch_stack(void *unused)
{
    char area[TOUCHED_KIB * 1024];
    memset(area, 1, sizeof area);
    __asm__ volatile("" : : "r"(area) : "memory");
    weft_yield();
    return unused;
}

TEST(io_ticks_leave_the_watcher_time_to_give_stacks_back)
{
    if (TEST_SANITIZED || sandbox_is_emulated()) {
        test_skip("a sanitizer or an emulator has memory of its own");
    }
    open_unix(ends);
    weft_group_t group = WEFT_GROUP_INIT;
    for (int i = 0; i < BURST; i++) {
        CHECK_OK(weft_group_spawn(&group, NULL, touch_stack, NULL, NULL));
    }
    CHECK_OK(weft_group_join(&group));
    long peak = process_status("VmRSS");
    while (process_status("VmRSS") > peak - BURST / 2 * TOUCHED_KIB) {
        pass_bytes_for(10000);
    }
}

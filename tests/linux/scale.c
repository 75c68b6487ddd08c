/* Many fibers, with each kind of guard. `make test-million` raises the count. */
#include "sandbox.h"
#include "server_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PAGE 4096
#define STACK_BYTES 65536
#define DEFAULT_MOST_MAPPINGS 65530

static const weft_options_t small = {.name = "sleeper", .stack_size = STACK_BYTES};
static int probe[2];
static int asleep;
static int woken;

static void prepare(void)
{
    if (TEST_SANITIZED) {
        test_skip("a sanitizer changes what a fiber costs");
    }
    CHECK_OK(pipe(probe));
}

/* Two pages below the usable size is past the control block's page, and well into the guard. A
 * system call reports that as EFAULT. */
static void *check_guard_and_sleep(void *us)
{
    const char *below = (char *)__builtin_frame_address(0) - STACK_BYTES - 2 * PAGE;
    CHECK(write(probe[1], below, 1) < 0 && errno == EFAULT);
    ADD(asleep, 1);
    CHECK_EQ(weft_sleep((uint64_t)AS_NUMBER(us)), AS_NUMBER(us) == INTPTR_MAX ? -ECANCELED : 0);
    return count_up(&woken);
}

static long resident_bytes(void)
{
    return process_status("VmRSS") * 1024;
}

static void require_guard_markers(void)
{
    if (!sandbox_has_guard_markers()) {
        test_skip("this kernel has no MADV_GUARD_INSTALL");
    }
}

TEST_PLAIN(scale_sleepers_take_a_page_each_and_give_it_back)
{
    prepare();
    require_guard_markers();
    const char *wanted = getenv("WEFT_TEST_FIBERS");
    long count = wanted != NULL ? strtol(wanted, NULL, 10) : 20000;
    if (sysconf(_SC_PHYS_PAGES) < 3 * count / 2) {
        test_skip("too little memory");
    }
    weft_scheduler_t *scheduler =
        new_scheduler((weft_scheduler_options_t){.vcpus = 2, .stack_size = STACK_BYTES});
    long before = resident_bytes();
    for (long i = 0; i < count; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, check_guard_and_sleep, AS_POINTER(INTPTR_MAX),
                                       WEFT_ANY_VCPU));
    }
    const long slack = 4 << 20;
    CHECK(resident_bytes() - before < count * 20 + slack); /* no task has a stack yet */
    CHECK_OK(weft_scheduler_start(scheduler));
    WAIT_UNTIL(LOAD(asleep) == count);
    CHECK(resident_bytes() - before < count * (PAGE + 32) + slack);

    CHECK_OK(weft_scheduler_cancel(scheduler));
    WAIT_UNTIL(LOAD(woken) == count);
    while (resident_bytes() - before > count * 32 + slack) {
        nap(10000);
    }
    finish_scheduler(scheduler);
}

/* From here on this process sees a kernel from before 6.13. */
static void hide_guard_markers(void)
{
    if (!sandbox_refuse_guard_markers(EINVAL)) {
        test_skip("this kernel has no seccomp filters");
    }
}

static long most_mappings(void)
{
    char text[32] = "";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
    CHECK(file != NULL && fgets(text, sizeof text, file) != NULL && fclose(file) == 0);
    long most = strtol(text, NULL, 10);
    if (most > DEFAULT_MOST_MAPPINGS) {
        test_skip("vm.max_map_count is too high to reach quickly");
    }
    return most;
}

TEST(scale_mprotect_guards_end_at_the_mapping_limit)
{
    prepare();
    long most = most_mappings();
    hide_guard_markers();
    weft_scheduler_t *scheduler = started_scheduler(1);
    CHECK_OK(weft_scheduler_call(scheduler, echo_argument, NULL, 0, NULL));
    weft_group_t group = WEFT_GROUP_INIT;
    int error;
    do {
        error =
            weft_group_spawn(&group, NULL, check_guard_and_sleep, AS_POINTER(INTPTR_MAX), &small);
    } while (error == 0);
    CHECK_EQ(error, -ENOMEM);
    long count = (long)weft_group_count(&group);
    CHECK(count < most / 2 - 1000 && count > most / 2 - 3000);

    /* A task that finds no stack waits for one. */
    CHECK_OK(weft_scheduler_submit_with(scheduler, check_guard_and_sleep, AS_POINTER(1), 0, &small,
                                        PATIENCE));
    CHECK_OK(weft_sleep(5000));
    CHECK_EQ(LOAD(asleep), count);
    weft_group_shutdown(&group);
    CHECK_OK(weft_group_join(&group));
    finish_scheduler(scheduler);
    CHECK_EQ(woken, count + 1);
}

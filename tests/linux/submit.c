/* The forms of submit, and back-pressure. */
#include "server_support.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

static weft_scheduler_t *scheduler;
static int done;

static void make_single(size_t backlog)
{
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 1, .backlog = backlog});
}

static int submit_with(weft_entry_t task, void *arg, weft_options_t options)
{
    return weft_scheduler_submit_with(scheduler, task, arg, 0, &options, WEFT_FOREVER);
}

static void *expect_turn(void *turn)
{
    CHECK_EQ(ADD(done, 1), AS_NUMBER(turn) + 1);
    return NULL;
}

TEST_PLAIN(submit_batch_keeps_its_order_through_a_small_backlog)
{
    static weft_task_t tasks[2000];
    for (int i = 0; i < 2000; i++) {
        tasks[i] = (weft_task_t){expect_turn, AS_POINTER(i)};
    }
    make_single(300);
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, NULL, 0, 0, WEFT_FOREVER), 0);
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, NULL, 1, 0, WEFT_FOREVER), -EINVAL);
    const weft_task_t bad[] = {tasks[0], {NULL, NULL}};
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, bad, 2, 0, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, tasks, 2000, 0, WEFT_FOREVER), 300);
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, tasks + 300, 1, 0, WEFT_FOREVER), -EAGAIN);
    CHECK_OK(weft_scheduler_start(scheduler));
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, tasks + 300, 1700, 0, WEFT_FOREVER), 1700);
    finish_scheduler(scheduler);
    CHECK_EQ(done, 2000);
}

static void *use_options(void *text)
{
    volatile char large[1 << 20];
    int priority = 0;
    large[0] = 1;
    CHECK_OK(strcmp(text, "copied"));
    CHECK_OK(strcmp(weft_fiber_name(weft_self()), "special"));
    CHECK_OK(weft_get_priority(weft_self(), &priority));
    CHECK_EQ(priority, -2);
    ADD(done, large[0]);
    return NULL;
}

TEST_PLAIN(submit_with_options)
{
    static char large[300000];
    char text[] = "copied";
    make_single(0);
    CHECK_EQ(submit_with(count_up, &done, (weft_options_t){.priority = 4}), -EINVAL);
    CHECK_EQ(submit_with(count_up, &done, (weft_options_t){.stack_size = 1}), -EINVAL);
    CHECK_EQ(submit_with(count_up, &done, (weft_options_t){.stack_size = SIZE_MAX}), -ENOMEM);
    CHECK_EQ(submit_with(count_up, &done, (weft_options_t){.stack = large, .stack_size = 99}),
             -EINVAL);
    CHECK_EQ(
        submit_with(count_up, &done, (weft_options_t){.pool = test_pool, .stack_size = 1 << 20}),
        -EINVAL);
    CHECK_EQ(submit_with(count_up, NULL, (weft_options_t){.arg_size = 1}), -EINVAL);
    CHECK_EQ(submit_with(count_up, large, (weft_options_t){.arg_size = sizeof large}), -EINVAL);
    CHECK_OK(submit_with(
        use_options, text,
        (weft_options_t){
            .name = "special", .stack_size = 2 << 20, .arg_size = sizeof text, .priority = -2}));
    text[0] = 'X';
    finish_scheduler(scheduler);
    CHECK_EQ(done, 1);
}

static void *mark(void *letter)
{
    test_mark((char)AS_NUMBER(letter));
    return NULL;
}

TEST_PLAIN(submit_starts_higher_priorities_first)
{
    make_single(0);
    CHECK_OK(submit_with(mark, AS_POINTER('e'), (weft_options_t){.priority = -4}));
    CHECK_OK(weft_scheduler_submit(scheduler, mark, AS_POINTER('c'), 0));
    CHECK_OK(submit_with(mark, AS_POINTER('b'), (weft_options_t){.priority = 1}));
    CHECK_OK(submit_with(mark, AS_POINTER('d'), (weft_options_t){0}));
    CHECK_OK(submit_with(mark, AS_POINTER('a'), (weft_options_t){.priority = 3}));
    finish_scheduler(scheduler);
    CHECK_ORDER("abcde");
}

static void *yield_until_done(void *count)
{
    ADD(done, 1);
    while (LOAD(done) < AS_NUMBER(count)) {
        weft_yield();
    }
    return NULL;
}

TEST_PLAIN(submit_to_a_vcpu_that_is_never_idle)
{
    scheduler = started_scheduler(1);
    for (int i = 0; i < 200; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, yield_until_done, AS_POINTER(202), 0));
    }
    CHECK_OK(submit_with(yield_until_done, AS_POINTER(202), (weft_options_t){.priority = 0}));
    WAIT_UNTIL(LOAD(done) == 201);
    CHECK_OK(submit_with(count_up, &done, (weft_options_t){.priority = 2}));
    finish_scheduler(scheduler);
}

static void *resubmit_until_done(void *unused)
{
    if (LOAD(done) == 0) {
        CHECK_OK(weft_scheduler_submit(scheduler, resubmit_until_done, NULL, 0));
    }
    return unused;
}

static void *sleep_and_count(void *unused)
{
    CHECK_OK(weft_sleep(100));
    count_up(&done);
    return unused;
}

TEST_PLAIN(submit_without_end_starves_no_sleeper)
{
    make_single(0);
    CHECK_OK(weft_scheduler_submit(scheduler, sleep_and_count, NULL, 0));
    CHECK_OK(weft_scheduler_submit(scheduler, resubmit_until_done, NULL, 0));
    finish_scheduler(scheduler);
    CHECK_EQ(done, 1);
}

static weft_local_t local = WEFT_LOCAL_INIT(NULL);

static void *leave_a_mess(void *unused)
{
    CHECK(weft_local_get(&local) == NULL && !weft_shutdown_requested());
    CHECK_EQ(weft_interrupt_pending(), 0);
    CHECK_OK(weft_local_set(&local, &done));
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    CHECK_OK(weft_shutdown(weft_self(), true));
    count_up(&done);
    weft_exit(unused);
}

static void *call_from_here(void *unused)
{
    void *result = NULL;
    for (int vcpu = WEFT_ANY_VCPU; vcpu < 2; vcpu++) {
        CHECK_OK(weft_scheduler_call(scheduler, leave_a_mess, AS_POINTER(vcpu + 5), vcpu, &result));
        CHECK_EQ(AS_NUMBER(result), vcpu + 5);
    }
    return unused;
}

TEST_PLAIN(submit_and_wait_from_a_thread_a_fiber_and_a_task)
{
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 2});
    CHECK_EQ(weft_scheduler_call(scheduler, count_up, &done, 0, NULL), -EAGAIN);
    CHECK_OK(weft_scheduler_start(scheduler));
    call_from_here(NULL);
    CHECK_OK(weft_run(call_from_here, NULL, NULL));
    CHECK_OK(weft_scheduler_call(scheduler, call_from_here, NULL, 1, NULL));
    CHECK_EQ(LOAD(done), 9);
    finish_scheduler(scheduler);
}

static int holding;
static int released;

static void *hold_thread(void *unused)
{
    ADD(holding, 1);
    while (LOAD(released) == 0) {
        sched_yield();
    }
    return unused;
}

static void jam_with_backlog_of_two(void)
{
    make_single(2);
    CHECK_OK(weft_scheduler_start(scheduler));
    CHECK_OK(weft_scheduler_submit(scheduler, hold_thread, NULL, 0));
    WAIT_UNTIL(LOAD(holding) == 1);
    CHECK_OK(weft_scheduler_submit(scheduler, count_up, &done, 0));
    CHECK_OK(weft_scheduler_submit(scheduler, count_up, &done, 0));
}

static void *submit_patiently(void *unused)
{
    (void)unused;
    return AS_POINTER(submit_with(count_up, &done, (weft_options_t){0}));
}

static void *submit_uninterruptibly(void *unused)
{
    (void)unused;
    return AS_POINTER(weft_scheduler_submit(scheduler, count_up, &done, WEFT_ANY_VCPU));
}

static void *submit_briefly(void *unused)
{
    uint64_t start = weft_now();
    CHECK_EQ(weft_scheduler_submit_with(scheduler, count_up, &done, 0, NULL, WEFT_NO_WAIT),
             -ETIMEDOUT);
    CHECK_EQ(weft_scheduler_submit_with(scheduler, count_up, &done, 0, NULL, weft_after(1000)),
             -ETIMEDOUT);
    CHECK(weft_now() - start >= 1000);
    return unused;
}

static uint64_t submit_in_callback(void *result)
{
    *(intptr_t *)result = AS_NUMBER(submit_uninterruptibly(NULL));
    return 0;
}

TEST(submit_waits_while_the_backlog_is_full)
{
    jam_with_backlog_of_two();
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, submit_briefly, NULL));
    submit_briefly(NULL);
    CHECK_OK(pthread_join(thread, NULL));
    intptr_t in_callback = 0;
    weft_timer_t timer = WEFT_TIMER_INIT(submit_in_callback, &in_callback);
    CHECK_OK(weft_timer_start(&timer, 1, false));
    WAIT_UNTIL(in_callback != 0);
    CHECK_EQ(in_callback, -EAGAIN);

    weft_fiber_t fibers[6];
    for (int i = 0; i < 6; i++) {
        fibers[i] = start_fiber(i % 2 == 0 ? submit_uninterruptibly : submit_patiently, NULL);
    }
    CHECK_OK(pthread_create(&thread, NULL, submit_uninterruptibly, NULL));
    CHECK_OK(weft_interrupt(fibers[4], EINTR));
    CHECK_OK(weft_interrupt(fibers[5], EINTR));
    CHECK_EQ(test_join(fibers[5]), -EINTR);
    CHECK_EQ(weft_scheduler_backlog(scheduler), 2);
    ADD(released, 1);
    for (int i = 0; i < 5; i++) {
        CHECK_OK(test_join(fibers[i]));
    }
    CHECK_OK(pthread_join(thread, NULL));
    finish_scheduler(scheduler);
    CHECK_EQ(done, 8);
}

static void *submit_and_keep_interrupt(void *unused)
{
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    CHECK_OK(AS_NUMBER(submit_uninterruptibly(unused)));
    return AS_POINTER(weft_interrupt_clear());
}

/* With so large a backlog, a submitter pauses before it asks to be woken. */
TEST(submit_to_a_large_backlog_that_is_full_keeps_the_rules)
{
    enum { LARGE = 16384 };
    make_single(LARGE);
    CHECK_OK(weft_scheduler_start(scheduler));
    CHECK_OK(weft_scheduler_submit(scheduler, hold_thread, NULL, 0));
    WAIT_UNTIL(LOAD(holding) == 1);
    for (int i = 0; i < LARGE; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, count_up, &done, 0));
    }
    submit_briefly(NULL);
    CHECK_EQ(weft_scheduler_submit_with(scheduler, count_up, &done, 0, NULL, weft_after(1)),
             -ETIMEDOUT);
    CHECK_OK(weft_interrupt(weft_self(), EIO));
    CHECK_EQ(AS_NUMBER(submit_patiently(NULL)), -EIO);
    weft_fiber_t submitter = start_fiber(submit_and_keep_interrupt, NULL);
    ADD(released, 1);
    CHECK_EQ(test_join(submitter), EINTR);
    finish_scheduler(scheduler);
    CHECK_EQ(done, LARGE + 1);
}

static void *submit_two_with_interrupt(void *code)
{
    const weft_task_t tasks[] = {{count_up, &done}, {count_up, &done}};
    CHECK_OK(weft_interrupt(weft_self(), (int)AS_NUMBER(code)));
    CHECK_EQ(weft_scheduler_submit_batch(scheduler, tasks, 2, 0, weft_at(1)), 1);
    return AS_POINTER(weft_interrupt_clear());
}

TEST(submit_short_batch_keeps_an_interrupt_of_any_code)
{
    static const int codes[] = {EINTR, EAGAIN, ENOMEM, ESHUTDOWN, ETIMEDOUT, ECANCELED};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        holding = released = 0;
        make_single(1);
        CHECK_OK(weft_scheduler_start(scheduler));
        CHECK_OK(weft_scheduler_submit(scheduler, hold_thread, NULL, 0));
        WAIT_UNTIL(LOAD(holding) == 1);
        CHECK_EQ(test_join(start_fiber(submit_two_with_interrupt, AS_POINTER(codes[i]))), codes[i]);
        const weft_task_t task = {count_up, &done};
        CHECK_EQ(weft_scheduler_submit_batch(scheduler, &task, 1, 0, weft_at(1)), -ETIMEDOUT);
        CHECK_EQ(weft_interrupt_pending(), 0);
        ADD(released, 1);
        finish_scheduler(scheduler);
    }
}

static void *submit_and_poll(void *unused)
{
    CHECK_OK(AS_NUMBER(submit_patiently(unused)));
    return AS_POINTER(weft_interrupt_clear());
}

/* The submitter cannot run, and so leave the line, until this fiber switches. */
TEST(submit_that_is_admitted_after_its_interrupt_keeps_that)
{
    jam_with_backlog_of_two();
    weft_fiber_t submitter = start_fiber(submit_and_poll, NULL);
    CHECK_OK(weft_interrupt(submitter, EINTR));
    CHECK_OK(weft_interrupt(submitter, EIO));
    ADD(released, 1);
    while (LOAD(done) != 2) {
        sched_yield();
    }
    CHECK_EQ(test_join(submitter), EINTR);
    finish_scheduler(scheduler);
}

static void *expect_refusal(void *unused)
{
    CHECK_EQ(AS_NUMBER(submit_uninterruptibly(NULL)), -ESHUTDOWN);
    ADD(released, 1);
    return unused;
}

TEST(submit_that_waits_is_refused_by_stop)
{
    jam_with_backlog_of_two();
    weft_fiber_t submitter = start_fiber(expect_refusal, NULL);
    CHECK_OK(weft_scheduler_stop(scheduler));
    test_join(submitter);
    weft_scheduler_destroy(scheduler);
    CHECK_EQ(done, 2);
}

TEST_PLAIN(submit_to_any_vcpu_fills_every_backlog)
{
    scheduler =
        new_scheduler((weft_scheduler_options_t){.vcpus = 3, .use_caller = true, .backlog = 4});
    int accepted = 0;
    while (submit_uninterruptibly(NULL) == NULL) {
        accepted++;
    }
    CHECK_EQ(accepted, 12);
    finish_scheduler(scheduler);
    CHECK_EQ(done, 12);
}

static void *release_later(void *unused)
{
    nap(20000);
    ADD(released, 1);
    return unused;
}

/* vCPU 1 is never idle again, so it would never steal a task that was left on vCPU 0. */
TEST_PLAIN(submit_and_wait_avoids_a_vcpu_that_waits_for_the_caller)
{
    scheduler =
        new_scheduler((weft_scheduler_options_t){.vcpus = 2, .use_caller = true, .backlog = 1});
    CHECK_OK(weft_scheduler_start(scheduler));
    CHECK_OK(weft_scheduler_submit(scheduler, hold_thread, NULL, 1));
    WAIT_UNTIL(LOAD(holding) == 1);
    CHECK_OK(weft_scheduler_submit(scheduler, yield_until_done, AS_POINTER(2), 1));
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, release_later, NULL));
    CHECK_OK(weft_scheduler_call(scheduler, count_up, &done, WEFT_ANY_VCPU, NULL));
    CHECK_OK(pthread_join(thread, NULL));
    finish_scheduler(scheduler);
}

/* An argument that submit accepts and spawn refuses would end in a panic. */
TEST_PLAIN(submit_accepts_only_an_argument_that_fits)
{
    static char large[400000];
    WEFT_STACK_POOL(pool, 1, 4096);
    WEFT_STACK(stack, 8192);
    weft_options_t kinds[] = {{.stack_size = 128},
                              {.stack_size = 0},
                              {.pool = &pool},
                              {.stack = stack + 1, .stack_size = sizeof stack - 2}};
    make_single(0);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        kinds[i].arg_size = sizeof large;
        while (submit_with(echo_argument, large, kinds[i]) == -EINVAL) {
            kinds[i].arg_size -= 16;
        }
        CHECK(kinds[i].arg_size >= 4096);
    }
    finish_scheduler(scheduler);
    CHECK_OK(weft_stack_pool_destroy(&pool));
}

TEST_PLAIN(submit_more_tasks_than_their_pool_has_stacks)
{
    WEFT_STACK_POOL(pool, 2, 4096);
    WEFT_STACK(stack, 4096);
    make_single(0);
    for (int i = 0; i < 10; i++) {
        CHECK_OK(
            submit_with(sleep_and_count, NULL, (weft_options_t){.pool = &pool, .joinable = true}));
        CHECK_OK(submit_with(
            sleep_and_count, NULL,
            (weft_options_t){.stack = stack, .stack_size = sizeof stack, .priority = 1}));
    }
    finish_scheduler(scheduler);
    CHECK_EQ(done, 20);
    CHECK_OK(weft_stack_pool_destroy(&pool));
}

/* Where a scheduler could hang, or leave work lying beside an idle vCPU. */
#include "server_support.h"

#include <sched.h>

WEFT_STACK_POOL(outer_pool, 2, 65536);
WEFT_STACK_POOL(inner_pool, 1, 65536);

static weft_scheduler_t *scheduler;
static weft_sem_t go;
static int done;
static int stuck;

static void start(unsigned vcpus, size_t backlog)
{
    done = 0;
    scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = vcpus, .backlog = backlog});
    CHECK_OK(weft_scheduler_start(scheduler));
}

static int submit_on(weft_stack_pool_t *pool, weft_entry_t task, void *arg, int vcpu,
                     weft_deadline_t deadline)
{
    return weft_scheduler_submit_with(scheduler, task, arg, vcpu, &(weft_options_t){.pool = pool},
                                      deadline);
}

/* Keeps its vCPU until it is set free. */
static void *stick(void *unused)
{
    for (int ticket = ADD(stuck, 1); LOAD(stuck) >= ticket;) {
        sched_yield();
    }
    return unused;
}

static void make_stuck(int vcpu)
{
    int before = LOAD(stuck);
    CHECK_OK(weft_scheduler_submit(scheduler, stick, NULL, vcpu));
    WAIT_UNTIL(LOAD(stuck) != before);
}

static void *await_go(void *unused)
{
    ADD(done, 1);
    CHECK_OK(weft_sem_take(&go, PATIENCE));
    return unused;
}

static void *give(void *sem)
{
    CHECK_OK(weft_sem_give(sem));
    return NULL;
}

static void *use_other_stacks(void *unused)
{
    static weft_sem_t helped;
    await_go(NULL);
    CHECK_OK(weft_scheduler_call(scheduler, echo_argument, NULL, WEFT_ANY_VCPU, NULL));
    CHECK_OK(submit_on(&inner_pool, give, &helped, 0, PATIENCE));
    CHECK_OK(weft_sem_take(&helped, PATIENCE));
    return unused;
}

TEST_PLAIN(progress_tasks_that_wait_for_a_pool_hold_up_no_others)
{
    for (unsigned vcpus = 1; vcpus <= 2; vcpus++) {
        start(vcpus, 3);
        int tasks = 0;
        for (int error = 0; error == 0 || LOAD(done) != 2; tasks += error == 0) {
            error =
                submit_on(&outer_pool, use_other_stacks, NULL, WEFT_ANY_VCPU, weft_after(20000));
            CHECK(tasks <= 2 + 2 * 4 * (int)vcpus); /* they still fill the backlog */
        }
        CHECK_OK(weft_sem_give_many(&go, (uint32_t)tasks));
        finish_scheduler(scheduler);
    }
    CHECK(weft_stack_pool_destroy(&outer_pool) == 0 && weft_stack_pool_destroy(&inner_pool) == 0);
}

static void *check_turn(void *turn)
{
    CHECK_EQ(ADD(done, 1), AS_NUMBER(turn));
    CHECK_EQ(weft_scheduler_vcpu_index(), AS_NUMBER(turn) % 2);
    return NULL;
}

TEST_PLAIN(progress_tasks_get_a_pool_in_order_and_stay_pinned)
{
    start(2, 0);
    CHECK_OK(submit_on(&inner_pool, await_go, NULL, 0, PATIENCE));
    WAIT_UNTIL(LOAD(done) == 1);
    for (int turn = 2; turn < 20; turn++) {
        CHECK_OK(submit_on(&inner_pool, check_turn, AS_POINTER(turn), turn % 2, PATIENCE));
        CHECK_OK(weft_scheduler_call(scheduler, echo_argument, NULL, turn % 2, NULL));
    }
    CHECK_EQ(weft_scheduler_backlog(scheduler), 18);
    CHECK_OK(weft_sem_give(&go));
    finish_scheduler(scheduler);
    CHECK_EQ(done, 19);
}

static void *check_turn_and_yield(void *turn)
{
    check_turn(turn);
    for (int left = (int)AS_NUMBER(turn) % 16; left != 0; left--) {
        weft_yield();
    }
    return NULL;
}

/* A deadline that passes has its vCPU try the tasks that were set aside. */
static void *keep_waking(void *last)
{
    while (LOAD(done) != AS_NUMBER(last)) {
        CHECK_OK(weft_sleep(1));
    }
    return NULL;
}

/* The stack may come free between the attempts for one vCPU's task and for the other's. */
TEST_PLAIN(progress_tasks_keep_their_order_when_a_stack_comes_free_during_a_retry)
{
    enum { LAST = 1500 };
    start(2, 0);
    CHECK_OK(submit_on(&inner_pool, await_go, NULL, 0, PATIENCE));
    WAIT_UNTIL(LOAD(done) == 1);
    for (int turn = 2; turn <= LAST; turn++) {
        CHECK_OK(
            submit_on(&inner_pool, check_turn_and_yield, AS_POINTER(turn), turn % 2, PATIENCE));
        CHECK_OK(weft_scheduler_call(scheduler, echo_argument, NULL, turn % 2, NULL));
    }
    CHECK_OK(weft_scheduler_submit(scheduler, keep_waking, AS_POINTER(LAST), 0));
    CHECK_OK(weft_scheduler_submit(scheduler, keep_waking, AS_POINTER(LAST), 1));
    CHECK_OK(weft_sem_give(&go));
    finish_scheduler(scheduler);
}

static void *park_on_a_stuck_vcpu(void *unused)
{
    CHECK_OK(submit_on(&inner_pool, count_up, &done, WEFT_ANY_VCPU, PATIENCE));
    CHECK_OK(weft_sleep(5000));
    return stick(unused);
}

TEST(progress_stack_freed_outside_reaches_a_task_of_a_stuck_vcpu)
{
    start(2, 0);
    CHECK_OK(weft_spawn(NULL, await_go, NULL, &(weft_options_t){.pool = &inner_pool}));
    CHECK_OK(weft_scheduler_submit(scheduler, park_on_a_stuck_vcpu, NULL, 0));
    WAIT_UNTIL(LOAD(stuck) == 1);
    CHECK_OK(weft_sem_give(&go));
    WAIT_UNTIL(LOAD(done) == 2);
    ADD(stuck, -1);
    finish_scheduler(scheduler);
}

static void *submit_to(void *vcpu)
{
    CHECK_OK(submit_on(NULL, count_up, &done, (int)AS_NUMBER(vcpu), PATIENCE));
    return NULL;
}

static void *stick_again(void *unused)
{
    ADD(stuck, 1);
    while (LOAD(stuck) != 0) {
        sched_yield();
    }
    return unused;
}

/* Each vCPU is stuck with a full backlog. The last then takes one task, and is stuck again. */
TEST(progress_one_free_place_admits_a_submitter)
{
    for (int round = 0; round < 3; round++) {
        start(2, 1024);
        for (int vcpu = 0; vcpu < 2; vcpu++) {
            make_stuck(vcpu);
            CHECK_OK(
                weft_scheduler_submit(scheduler, vcpu != 0 ? stick_again : count_up, &done, vcpu));
            while (submit_on(NULL, count_up, &done, vcpu, WEFT_NO_WAIT) == 0) {
            }
        }
        /* One for any vCPU first tries each in turn, so two rounds start from both. */
        weft_fiber_t submitter = start_fiber(submit_to, AS_POINTER(round == 0 ? 1 : WEFT_ANY_VCPU));
        ADD(stuck, -1);
        test_join(submitter);
        WAIT_UNTIL(LOAD(stuck) == 2);
        ADD(stuck, -2);
        finish_scheduler(scheduler);
    }
}

static uint64_t tick(void *unused)
{
    (void)unused;
    ADD(done, 1);
    return 0;
}

static weft_timer_t timers[3];

static void *start_timers(void *unused)
{
    for (int i = 0; i < 3; i++) {
        weft_timer_init(&timers[i], tick, NULL, i == 1 ? &(weft_options_t){0} : NULL);
        CHECK_OK(weft_timer_start(&timers[i], i < 2 ? 200 : UINT32_MAX, i < 2));
    }
    return unused;
}

TEST_PLAIN(progress_timers_do_not_outlast_a_shutdown)
{
    start(2, 0);
    CHECK_OK(weft_scheduler_call(scheduler, start_timers, NULL, 1, NULL));
    WAIT_UNTIL(LOAD(done) > 4);
    CHECK_OK(weft_scheduler_shutdown(scheduler));
    for (int i = 0; i < 3; i++) {
        CHECK(!weft_timer_is_armed(&timers[i]));
    }
    weft_scheduler_destroy(scheduler);
}

static void *sleep_for(void *us)
{
    ADD(done, weft_sleep((uint64_t)AS_NUMBER(us)) == 0 ? 1 : 100);
    return NULL;
}

static void check_drain(bool use_caller)
{
    for (int late = 0; late < 2; late++) {
        done = 0;
        scheduler = new_scheduler((weft_scheduler_options_t){.vcpus = 2, .use_caller = use_caller});
        CHECK_OK(
            weft_scheduler_submit(scheduler, sleep_for, AS_POINTER(late ? INT32_MAX : 2000), 1));
        uint64_t before = weft_now();
        CHECK_EQ(weft_scheduler_drain(scheduler, late ? weft_after(5000) : PATIENCE),
                 late ? -ETIMEDOUT : 0);
        CHECK(weft_now() - before >= (late ? 5000U : 2000U));
        CHECK_EQ(weft_scheduler_submit(scheduler, count_up, &done, 0), -ESHUTDOWN);
        finish_scheduler(scheduler);
        CHECK_EQ(done, late ? 100 : 1);
    }
}

TEST_PLAIN(progress_drain_cancels_at_its_deadline)
{
    check_drain(false);
    check_drain(true);
}

TEST(progress_drain_returns_beside_a_task_that_never_ends)
{
    check_drain(false);
    start(1, 0);
    make_stuck(0);
    CHECK_OK(weft_interrupt(weft_self(), EINTR));
    CHECK_EQ(weft_scheduler_drain(scheduler, PATIENCE), -EINTR);
    CHECK_EQ(weft_scheduler_drain(scheduler, weft_after(1000)), -ETIMEDOUT);
    CHECK_EQ(weft_scheduler_drain(scheduler, WEFT_NO_WAIT), -ETIMEDOUT);
    ADD(stuck, -1);
    finish_scheduler(scheduler);
}

#define BURST 200

static int placed[2];

static void *be_connection(void *unused)
{
    ADD(placed[weft_scheduler_vcpu_index()], 1);
    return await_go(unused);
}

static void *accept_burst(void *unused)
{
    for (int i = 0; i < BURST; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, be_connection, NULL, WEFT_ANY_VCPU));
    }
    return unused;
}

/* A thread that loses its core for long rightly loses its tasks, so five bursts in a row have to
 * do. */
TEST_PLAIN(progress_a_burst_of_tasks_that_block_is_spread)
{
    int lead = 0;
    for (int bursts = 0; lead < 5; bursts++) {
        CHECK(bursts < 100);
        start(2, 0);
        placed[0] = placed[1] = 0;
        CHECK_OK(weft_scheduler_submit(scheduler, accept_burst, NULL, 0));
        WAIT_UNTIL(LOAD(done) == BURST);
        lead = placed[0] >= BURST / 4 && placed[1] >= BURST / 4 ? lead + 1 : 0;
        CHECK_OK(weft_sem_give_many(&go, BURST));
        finish_scheduler(scheduler);
    }
}

TEST_PLAIN(progress_a_vcpu_with_more_fibers_helps_a_stuck_one)
{
    start(2, 0);
    for (int i = 0; i < 10; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, await_go, NULL, 0));
    }
    make_stuck(1);
    CHECK_OK(weft_scheduler_call(scheduler, accept_burst, NULL, 0, NULL));
    WAIT_UNTIL(LOAD(done) == 10 + BURST);
    CHECK_OK(weft_sem_give_many(&go, 10 + BURST));
    ADD(stuck, -1);
    finish_scheduler(scheduler);
}

static weft_fiber_t sleeper;

/* Keeps its vCPU until the sleeper has woken on another, unless it came too late for that. */
static void *hog_beside_sleeper(void *unused)
{
    if (weft_fiber_state(sleeper) == WEFT_WAITING) {
        while (LOAD(done) == 0) {
            sched_yield();
        }
    }
    return unused;
}

/* Returns whether it has moved. */
static void *sleep_beside_a_hog(void *on_a_semaphore)
{
    int home = weft_scheduler_vcpu_index();
    weft_fiber_t hog;
    sleeper = weft_self();
    CHECK_OK(weft_spawn(&hog, hog_beside_sleeper, NULL, &(weft_options_t){.joinable = true}));
    CHECK_OK(weft_set_stealable(true));
    uint64_t due = weft_now() + 10000;
    if (on_a_semaphore != NULL) {
        CHECK_EQ(weft_sem_take(&go, weft_at(due)), -ETIMEDOUT);
    } else {
        CHECK_OK(weft_sleep_until(weft_at(due)));
    }
    CHECK(weft_now() >= due);
    bool moved = weft_scheduler_vcpu_index() != home;
    ADD(done, 1);
    test_join(hog);
    return AS_POINTER(moved);
}

TEST_PLAIN(progress_a_stealable_sleeper_leaves_a_stuck_vcpu)
{
    start(2, 0);
    for (int round = 0; round < 4;) {
        void *moved;
        done = 0;
        CHECK_OK(weft_scheduler_call(scheduler, sleep_beside_a_hog, AS_POINTER(round / 2),
                                     round % 2, &moved));
        round += moved != NULL;
    }
    finish_scheduler(scheduler);
}

#define NAPPERS 6

static weft_fiber_t nappers[NAPPERS];
static int rescues;

/* Naps, and now and then keeps its vCPU for long enough that the others' naps run out. */
static void *nap_and_hog(void *index)
{
    uint32_t seed = (uint32_t)AS_NUMBER(index);
    nappers[seed] = weft_self();
    ADD(done, 1);
    while (LOAD(done) != NAPPERS) {
        weft_yield();
    }
    CHECK_OK(weft_set_stealable(true));
    while (LOAD(rescues) < 30) {
        int home = weft_scheduler_vcpu_index();
        uint64_t due = weft_now() + test_random(&seed, 1000);
        int result = weft_sem_take(&go, weft_at(due));
        CHECK(result == 0 || result == -EINTR || (result == -ETIMEDOUT && weft_now() >= due));
        ADD(rescues, weft_scheduler_vcpu_index() != home);
        weft_fiber_t other = nappers[test_random(&seed, NAPPERS)];
        switch (test_random(&seed, 8)) {
        case 0:
            test_spin(2500);
            break;
        case 1:
            weft_interrupt(other, EINTR);
            break;
        case 2:
            weft_set_priority(other, (int)test_random(&seed, 2));
            break;
        case 3:
            give(&go);
            break;
        default:
            break;
        }
    }
    return NULL;
}

TEST_PLAIN(progress_rescues_race_with_wakes_and_priorities)
{
    start(3, 0);
    for (int i = 0; i < NAPPERS; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, nap_and_hog, AS_POINTER(i), 0));
    }
    finish_scheduler(scheduler);
}

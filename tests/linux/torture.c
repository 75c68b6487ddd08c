/* Runs the torture test and watches its progress. The environment can set TORTURE_SEED, and for a
 * soak TORTURE_SECONDS or TORTURE_OPERATIONS. A seed fixes each worker's dice, not the timing. */
#include "torture.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define STALL_US 20000000U
#define LOOK_EVERY_US 10000U

struct step {
    const char *name;
    void (*take)(struct worker *);
    uint32_t weight;
    bool needs_fiber;
};

static const struct step steps[] = {
    {"semaphore", step_semaphore, 24, false},
    {"channel", step_channel, 24, false},
    {"select", step_select, 16, false},
    {"events", step_events, 12, false},
    {"pool", step_pool, 12, false},
    {"mutex", step_mutex, 16, true},
    {"cond", step_cond, 8, true},
    {"rwlock", step_rwlock, 12, true},
    {"disturb", step_disturb, 8, false},
    {"child", step_child, 4, true},
    {"group", step_group, 1, true},
    {"timer", step_timer, 1, true},
    {"task", step_task, 3, false},
    {"pipe", step_pipe, 2, false},
    {"close", step_close, 1, true},
    {"offload", step_offload, 1, true},
};

struct torture torture;

/* Each step as often as its weight. */
static const struct step *menu[256];
static uint32_t menu_length;

static weft_sem_t start;
static weft_sem_t dismissal;
static bool stopping;
static uint32_t off_the_menu; /* a bit for each step */

weft_vcpu_t torture_any_vcpu(struct worker *worker)
{
    return torture.vcpus[pick(worker, torture.vcpu_count)];
}

int8_t torture_any_priority(struct worker *worker)
{
    uint32_t position = pick(worker, WEFT_PRIORITY_MAX - WEFT_PRIORITY_MIN + 1);
    return (int8_t)(WEFT_PRIORITY_MIN + (int)position);
}

weft_deadline_t torture_deadline(struct worker *worker, bool must_end)
{
    uint32_t roll = worker->is_fiber ? pick(worker, 4) : 0;
    weft_deadline_t deadline = WEFT_NO_WAIT;
    if (roll > 1 && must_end) {
        deadline = WEFT_FOREVER;
    } else if (roll % 2 != 0) {
        deadline = weft_after(1 + pick(worker, 1U << pick(worker, 7)));
    }
    worker->deadline = deadline.private_;
    return deadline;
}

bool torture_succeeded(struct worker *worker, int result)
{
    count(worker, 1);
    if (result == -ETIMEDOUT) {
        CHECK(worker->deadline == 0 || weft_now() >= worker->deadline);
    } else if (result == -EINTR) {
        CHECK(SWAP(worker->owes_interrupt, false));
    } else if (result == -ECANCELED) {
        CHECK(LOAD(worker->has_been_stopped));
    } else {
        CHECK_OK(result);
    }
    return result == 0;
}

void torture_linger(struct worker *worker)
{
    uint32_t roll = worker->is_fiber ? pick(worker, 64) : UINT32_MAX;
    if (roll == 0) {
        int result = weft_sleep_until(torture_deadline(worker, false));
        torture_succeeded(worker, result == 0 ? -ETIMEDOUT : result);
    } else if (roll == 1) {
        CHECK_OK(weft_migrate(weft_self(), torture_any_vcpu(worker)));
        count(worker, 1);
    } else if (roll < 10) {
        weft_yield();
    }
}

static void take_steps(struct worker *worker)
{
    while (!LOAD(stopping)) {
        const struct step *step = menu[pick(worker, menu_length)];
        bool is_off = (LOAD(off_the_menu) >> (step - steps) & 1U) != 0;
        if (!is_off && (worker->is_fiber || !step->needs_fiber)) {
            STORE(worker->step, step->name);
            step->take(worker);
        }
        if (!worker->is_fiber && pick(worker, 64) == 0) {
            usleep(20);
        }
    }
    WEFT_PUBLISH(worker->step, NULL);
}

static void wait_for(struct worker *worker, weft_sem_t *sem)
{
    while (!torture_succeeded(worker, weft_sem_take(sem, WEFT_FOREVER))) {
    }
}

static void *work_in_fiber(void *arg)
{
    struct worker *worker = arg;
    wait_for(worker, &start);
    take_steps(worker);
    wait_for(worker, &dismissal);
    /* Every sender has finished, so an interrupt that is still owed must be pending. */
    CHECK_EQ(weft_interrupt_clear(), LOAD(worker->owes_interrupt) ? EINTR : 0);
    CHECK(!weft_shutdown_requested());
    /* With no mutex left, nothing is inherited. */
    int priority = 0;
    CHECK_OK(weft_set_priority(weft_self(), WEFT_PRIORITY_MIN));
    CHECK_OK(weft_get_priority(weft_self(), &priority));
    CHECK_EQ(priority, WEFT_PRIORITY_MIN);
    return NULL;
}

static void *work_in_thread(void *worker)
{
    take_steps(worker);
    return NULL;
}

/* Fails if a worker that has not finished is stalled. Returns whether all have finished. */
static bool look_at_workers(uint64_t *operations)
{
    static struct {
        uint64_t operations;
        uint64_t since;
    } seen[MOST_WORKERS];
    uint64_t now = weft_now();
    bool finished = true;
    *operations = 0;
    for (unsigned i = 0; i < torture.worker_count; i++) {
        uint64_t done = LOAD(torture.workers[i].operations);
        const char *step = WEFT_PEEK(torture.workers[i].step);
        if (done != seen[i].operations || seen[i].since == 0) {
            seen[i].operations = done;
            seen[i].since = now;
        }
        if (step != NULL && now - seen[i].since > STALL_US) {
            dprintf(STDOUT_FILENO, "worker %u is stalled in step \"%s\"\n", i, step);
            test_fail(__FILE__, __LINE__, "no progress");
        }
        *operations += done;
        finished = finished && step == NULL;
    }
    return finished;
}

/* A mix that keeps changing reaches states that an even one does not. The rare steps are the slow
 * ones, and without them the rest collide far more often. */
static void change_the_mix(uint32_t *seed)
{
    uint32_t off = 0;
    bool hurry = test_random(seed, 3) != 0;
    for (uint32_t i = 1; i < COUNT_OF(steps); i++) {
        bool is_off = (hurry && steps[i].weight < 4) || test_random(seed, 4) == 0;
        off |= (uint32_t)is_off << i;
    }
    STORE(off_the_menu, off);
    crew_stall_rarely(hurry);
}

/* Returns the number of operations. With a `seed` it varies the steps. */
static uint64_t supervise(uint64_t us, uint64_t enough, uint32_t *seed)
{
    uint64_t began = weft_now();
    uint64_t operations;
    while (!look_at_workers(&operations)) {
        if (weft_now() - began >= us || operations >= enough) {
            STORE(stopping, true);
        }
        test_renew_time_limit(); /* a soak outlasts the harness's limit */
        CHECK_OK(weft_sleep(LOOK_EVERY_US));
        if (seed != NULL) {
            change_the_mix(seed);
        }
    }
    return operations;
}

/* With a `focus`, only that step and the disturbances. */
static void write_menu(void (*focus)(struct worker *))
{
    for (const struct step *step = steps; step != steps + COUNT_OF(steps); step++) {
        uint32_t weight = focus == NULL                ? step->weight
                          : step->take == focus        ? 16
                          : step->take == step_disturb ? 1
                                                       : 0;
        for (; weight != 0; weight--) {
            menu[menu_length++] = step;
        }
    }
}

static void *note_vcpu(void *vcpu)
{
    *(weft_vcpu_t *)vcpu = crew_here();
    crew_stall_at_random();
    return NULL;
}

static void *stop_stalling(void *unused)
{
    crew_stop_stalling();
    return unused;
}

/* The small backlog makes submitters wait. */
static void start_vcpus(void)
{
    weft_scheduler_options_t options = {.vcpus = torture.vcpu_count, .backlog = 4};
    CHECK_OK(weft_scheduler_create(&torture.scheduler, &options));
    CHECK_OK(weft_scheduler_start(torture.scheduler));
    for (unsigned i = 0; i < torture.vcpu_count; i++) {
        CHECK_OK(
            weft_scheduler_call(torture.scheduler, note_vcpu, &torture.vcpus[i], (int)i, NULL));
    }
}

static void stop_vcpus(void)
{
    for (unsigned i = 0; i < torture.vcpu_count; i++) {
        CHECK_OK(weft_scheduler_submit(torture.scheduler, stop_stalling, NULL, (int)i));
    }
    CHECK_OK(weft_scheduler_stop(torture.scheduler));
    weft_scheduler_destroy(torture.scheduler);
}

static uint64_t run(unsigned vcpus, void (*focus)(struct worker *), uint64_t us, uint64_t enough)
{
    pthread_t threads[PLAIN_THREADS];
    uint32_t seed = (uint32_t)crew_setting("TORTURE_SEED", 1);
    crew_stall_at_random();
    write_menu(focus);
    torture_objects_prepare();
    torture_server_prepare();
    torture.vcpu_count = vcpus;
    torture.fiber_count = vcpus * FIBERS_PER_VCPU;
    torture.worker_count = torture.fiber_count + PLAIN_THREADS;
    start_vcpus();
    for (unsigned i = 0; i < torture.worker_count; i++) {
        struct worker *worker = &torture.workers[i];
        *worker = (struct worker){.seed = test_random(&seed, UINT32_MAX),
                                  .index = i,
                                  .is_fiber = i < torture.fiber_count,
                                  .step = "start"};
        if (worker->is_fiber) {
            worker->fiber = crew_spawn(torture.vcpus[i % vcpus], work_in_fiber, worker);
        }
    }
    for (unsigned i = 0; i < PLAIN_THREADS; i++) {
        threads[i] = crew_thread(work_in_thread, &torture.workers[torture.fiber_count + i]);
    }
    CHECK_OK(weft_sem_give_many(&start, torture.fiber_count));

    uint64_t operations = supervise(us, enough, focus == NULL ? &seed : NULL);

    CHECK_OK(weft_sem_give_many(&dismissal, torture.fiber_count));
    for (unsigned i = 0; i < torture.fiber_count; i++) {
        test_join(torture.workers[i].fiber);
    }
    for (unsigned i = 0; i < PLAIN_THREADS; i++) {
        crew_join(threads[i]);
    }
    stop_vcpus();
    torture_fibers_audit();
    torture_objects_audit();
    torture_server_audit();
    return operations;
}

/* The three sizes share a soak's time and operations equally. */
static void mix(unsigned vcpus)
{
    uint64_t seconds = crew_setting("TORTURE_SECONDS", 0);
    uint64_t enough = crew_setting("TORTURE_OPERATIONS", 0);
    if (seconds == 0 && enough == 0) {
        run(vcpus, NULL, 8 * crew_race_us(), UINT64_MAX);
        return;
    }
    uint64_t us = seconds != 0 && seconds < UINT32_MAX ? seconds * 1000000 / 3 : UINT64_MAX;
    uint64_t operations = run(vcpus, NULL, us, enough != 0 ? enough / 3 + 1 : UINT64_MAX);
    dprintf(STDOUT_FILENO, "%" PRIu64 " operations on %u vCPU%s\n", operations, vcpus,
            vcpus != 1 ? "s" : "");
}

TEST(torture_on_1_vcpu)
{
    mix(1);
}

TEST(torture_on_2_vcpus)
{
    mix(2);
}

TEST(torture_on_8_vcpus)
{
    mix(8);
}

/* One kind of object, so that two vCPUs fight over it all the time. */
#define FOCUS(name, step)                                                                          \
    TEST(threads_two_vcpus_##name)                                                                 \
    {                                                                                              \
        run(2, step, crew_race_us(), UINT64_MAX);                                                  \
    }

FOCUS(conserve_permits, step_semaphore)
FOCUS(conserve_messages, step_channel)
FOCUS(conserve_through_select, step_select)
FOCUS(conserve_flags, step_events)
FOCUS(conserve_blocks, step_pool)
FOCUS(share_mutexes, step_mutex)
FOCUS(share_a_condition, step_cond)
FOCUS(share_a_rwlock, step_rwlock)
FOCUS(join_children, step_child)
FOCUS(join_groups, step_group)
FOCUS(stop_and_free_timers, step_timer)
FOCUS(run_each_task_once, step_task)
FOCUS(conserve_bytes, step_pipe)
FOCUS(close_under_a_reader, step_close)

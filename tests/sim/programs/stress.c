/* Fibers, timers and nested ISRs use every primitive at random, for `make explore`. Nothing may be
 * lost or doubled, and an auditor looks for fibers that wait though they could go on. */
#include "stress.h"

#include <string.h>

#define OPERATIONS 1200U
#define LINES 3U

WEFT_STACK_POOL(child_stacks, 2, 1024);
WEFT_STACK_POOL(shared_stack, 1, 4096); /* for detached fibers, and the fiber of `shared_timer` */
static weft_timer_t shared_timer;
static weft_group_t group;
static weft_mutex_t mutexes[2] = {WEFT_MUTEX_INIT, WEFT_MUTEX_INIT_RECURSIVE};
static const struct actor *mutex_owners[2];
static weft_rwlock_t rwlock;
static int readers;
static int writers;

static weft_sim_irq_t lines[LINES];
static volatile unsigned surprises; /* changes whenever an ISR or a callback has run */
static unsigned operations;
static bool stopping;

/* About as long as a few operations take on this seed's CPU. */
static uint32_t beat_us;

static uint64_t short_time(void)
{
    return 1 + pick(beat_us * 2);
}

static weft_deadline_t any_deadline(void)
{
    uint32_t kind = pick(8);
    return kind == 0 ? WEFT_NO_WAIT : kind <= 2 ? WEFT_FOREVER : weft_after(short_time());
}

static void change_shared_timer(void)
{
    int error = pick(4) == 0 ? weft_timer_cancel(&shared_timer)
                             : weft_timer_start(&shared_timer, short_time(), false);
    MUST(error == 0 || error == -ENOMEM || error == -ECANCELED);
}

static void run_isr(unsigned line)
{
    surprises++;
    if (!stopping && pick(16) == 0) {
        change_shared_timer();
    }
    do {
        stress_operate(&stress_actors[WORKERS + line], WEFT_NO_WAIT);
    } while (pick(3) == 0);
    MUST(weft_sim_irq_start(&lines[line], weft_after(short_time()), 0) == 0);
}

static void isr_0(void)
{
    run_isr(0);
}

static void isr_1(void)
{
    run_isr(1);
}

static void isr_2(void)
{
    run_isr(2);
}

/* Lets others run, or not. */
static void dally(struct actor *self)
{
    weft_deadline_t deadline = weft_after(short_time());
    uint32_t kind = pick(4);
    if (kind == 0) {
        weft_yield();
    } else if (kind == 1) {
        weft_yield_to(stress_actors[pick(WORKERS)].fiber);
    } else if (kind == 2) {
        stress_begin_wait(self, deadline);
        int result = weft_sleep_until(deadline);
        stress_end_wait(self, result == 0 ? -ETIMEDOUT : result);
    }
    stress_check_turn(self);
}

static void hold_mutex(struct actor *self, unsigned index, weft_deadline_t deadline)
{
    weft_mutex_t *mutex = &mutexes[index];
    stress_begin_wait(self, deadline);
    self->wanted_mutex = mutex;
    int result = weft_mutex_lock_until(mutex, deadline);
    self->wanted_mutex = NULL;
    if (!stress_end_wait(self, result)) {
        return;
    }
    stress_check_inheritance(mutex);
    MUST(mutex_owners[index] == NULL);
    mutex_owners[index] = self;
    if (index == 0 && pick(2) == 0) {
        hold_mutex(self, 1, any_deadline());
    } else if (pick(3) == 0) {
        /* The auditor is not told: on the way out it may wait for the mutex, whatever comes. */
        mutex_owners[index] = NULL;
        self->deadline = weft_after(short_time());
        stress_end_wait(self, weft_cond_wait(&stress_cond, mutex, self->deadline));
        MUST(mutex_owners[index] == NULL);
        mutex_owners[index] = self;
    }
    dally(self);
    stress_check_inheritance(mutex);
    MUST(mutex_owners[index] == self);
    mutex_owners[index] = NULL;
    weft_mutex_unlock(mutex);
}

static void hold_rwlock(struct actor *self, weft_deadline_t deadline)
{
    bool writes = pick(3) == 0;
    stress_begin_wait(self, deadline);
    if (stress_end_wait(self, (writes ? weft_rwlock_write : weft_rwlock_read)(&rwlock, deadline))) {
        MUST(writers == 0 && (!writes || readers == 0));
        __atomic_fetch_add(writes ? &writers : &readers, 1, __ATOMIC_RELAXED);
        dally(self);
        __atomic_fetch_sub(writes ? &writers : &readers, 1, __ATOMIC_RELAXED);
        weft_rwlock_unlock(&rwlock);
    }
}

static void *child(void *arg)
{
    if (pick(2) == 0) {
        weft_sleep(short_time());
    }
    return arg;
}

/* The handle stays for ISRs to interrupt, also once it is stale. */
static void spawn_and_join(struct actor *self, weft_deadline_t deadline)
{
    weft_options_t options = {.name = "child",
                              .pool = &child_stacks,
                              .priority = (int8_t)stress_any_priority(),
                              .joinable = true};
    weft_fiber_t fiber;
    int error = weft_spawn(&fiber, child, self, &options);
    MUST(error == 0 || error == -ENOMEM);
    if (error != 0) {
        return;
    }
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    stress_bystander = fiber;
    weft_sim_unmask(mask);
    void *result = NULL;
    stress_begin_wait(self, deadline);
    if (!stress_end_wait(self, weft_join_until(fiber, &result, deadline))) {
        MUST(weft_join(fiber, &result) == 0);
    }
    MUST(result == self && weft_fiber_state(fiber) == -ESRCH);
}

/* The argument of a fiber that ends at once is its priority. */
static void *pass_through(void *priority)
{
    const struct actor self = {.priority = *(const int8_t *)priority};
    surprises++;
    stress_begin_turn(&self);
    stress_end_turn(&self);
    return NULL;
}

static uint64_t ring_shared_timer(void *priority)
{
    pass_through(priority);
    return 0;
}

static void spawn_detached(void)
{
    int8_t priority = (int8_t)stress_any_priority();
    weft_options_t options = {.name = "detached",
                              .pool = &shared_stack,
                              .arg_size = sizeof priority,
                              .priority = priority};
    int error = weft_group_spawn(&group, NULL, pass_through, &priority, &options);
    MUST(error == 0 || error == -ENOMEM);
}

struct alarm {
    weft_timer_t timer;
    uint64_t earliest;
    int priority;
    bool blocks;
};

static uint64_t ring(void *arg)
{
    const struct alarm *alarm = arg;
    surprises++;
    MUST(weft_now() >= alarm->earliest);
    const struct actor self = {.priority = alarm->priority};
    stress_begin_turn(&self);
    if (alarm->blocks) {
        stress_forbid_preemption(&self); /* the timers' fibers keep one set of books */
        stress_operate(&stress_actors[WORKERS + LINES + 1], WEFT_NO_WAIT);
        stress_allow_preemption(&self);
    } else {
        stress_operate(&stress_actors[WORKERS + LINES], WEFT_NO_WAIT);
    }
    stress_end_turn(&self);
    if (alarm->blocks) {
        MUST(weft_sleep(short_time()) == 0);
    }
    MUST(alarm->earliest != UINT64_MAX);
    return 0;
}

/* A callback after the stop would find the poison. */
static void run_timer(struct actor *self)
{
    uint64_t period = beat_us + short_time();
    struct alarm alarm = {.earliest = weft_now() + period, .blocks = pick(2) == 0};
    alarm.priority = alarm.blocks ? stress_any_priority() : 0;
    weft_options_t options = {
        .name = "timer", .stack_size = 4096, .priority = (int8_t)alarm.priority};
    weft_timer_init(&alarm.timer, ring, &alarm, alarm.blocks ? &options : NULL);
    /* A callback that overruns its period would leave no time to the background. */
    bool repeats = pick(2) == 0 && (alarm.blocks || stress_bands() != ALL_BANDS);
    MUST(weft_timer_start(&alarm.timer, period, repeats) == 0);
    for (uint32_t left = pick(8); left != 0; left--) {
        dally(self);
    }
    MUST(weft_timer_stop(&alarm.timer) == 0);
    memset(&alarm, 0xff, sizeof alarm);
    dally(self);
}

/* Nothing here gives up the CPU. */
static void keep_turn(struct actor *self)
{
    stress_begin_turn(self);
    for (uint32_t left = 1 + pick(4); left != 0; left--) {
        struct actor *worker = &stress_actors[pick(WORKERS)];
        uint32_t kind = pick(8);
        if (kind == 0) {
            stress_change_priority(worker);
        } else if (kind == 1 && worker != self) {
            stress_suspend(self, worker);
        } else if (kind == 2) {
            spawn_detached();
        } else if (kind == 3) {
            change_shared_timer();
        } else if (kind == 4) {
            stress_forbid_preemption(self);
            stress_operate(self, WEFT_NO_WAIT);
            stress_allow_preemption(self);
        } else {
            stress_operate(self, WEFT_NO_WAIT);
        }
        stress_check_turn(self);
    }
    stress_end_turn(self);
}

static void *work(void *arg)
{
    struct actor *self = arg;
    for (; !stopping; operations++) {
        weft_deadline_t deadline = any_deadline();
        stress_check_turn(self);
        stress_check_own_priority(self);
        switch (pick(20)) {
        case 0:
        case 1:
            hold_mutex(self, pick(2), deadline);
            break;
        case 2:
            hold_rwlock(self, deadline);
            break;
        case 3:
            spawn_and_join(self, deadline);
            break;
        case 4:
            run_timer(self);
            break;
        case 5:
            stress_change_priority(&stress_actors[pick(WORKERS)]);
            dally(self);
            break;
        case 6:
        case 7:
            keep_turn(self);
            break;
        case 8:
            weft_preempt_disable(); /* it may block all the same */
            stress_operate(self, deadline);
            weft_preempt_enable();
            break;
        case 9:
            if (pick(4) == 0) {
                stress_suspend(self, &stress_actors[pick(WORKERS)]);
            }
            break;
        default:
            stress_operate(self, deadline);
        }
        stopping = stopping || operations >= OPERATIONS;
    }
    return NULL;
}

/* The caller has the lowest priority, so after its yield no worker may be ready. */
static void audit(void)
{
    unsigned surprises_before = surprises;
    unsigned waits_before = stress_waits;
    bool excused = stress_any_held_up();
    uint64_t before = weft_now();
    weft_yield();
    weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
    bool any_suspended = false;
    for (const struct actor *worker = stress_actors; worker != stress_actors + WORKERS; worker++) {
        any_suspended = any_suspended || weft_fiber_state(worker->fiber) == WEFT_SUSPENDED;
    }
    bool quiet =
        !excused && !any_suspended && surprises == surprises_before && stress_waits == waits_before;
    for (const struct actor *worker = stress_actors; worker != stress_actors + WORKERS; worker++) {
        int state = weft_fiber_state(worker->fiber);
        /* Once the vCPU preempts, a wait can run out during a cooperative auditor's turn. */
        MUST(!quiet || state != WEFT_READY ||
             (stress_bands() == LATE_BANDS && worker->deadline.private_ <= weft_now()));
        /* A suspended worker may have entered in the books what it has yet to do. */
        if (state == WEFT_WAITING && worker->waiting && !worker->shut_down && !any_suspended) {
            MUST(!quiet || before < LATEST_ALARM_US ||
                 worker->deadline.private_ > before - LATEST_ALARM_US);
            stress_audit_wait(worker);
        }
    }
    weft_sim_unmask(mask);
}

static uint32_t measure_beat(void)
{
    weft_sem_t sem = WEFT_SEM_INIT(0);
    uint64_t start = weft_now();
    for (int i = 0; i < 30; i++) {
        MUST(weft_sem_give(&sem) == 0 && weft_sem_try_take(&sem) == 0);
    }
    return (uint32_t)(weft_now() - start + 1) << pick(3);
}

static void *direct(void *unused)
{
    beat_us = measure_beat();
    static int8_t timer_priority;
    timer_priority =
        (int8_t)(stress_bands() == LATE_BANDS ? WEFT_PRIORITY_URGENT(0) : stress_any_priority());
    weft_timer_init(
        &shared_timer, ring_shared_timer, &timer_priority,
        &(weft_options_t){.name = "shared", .pool = &shared_stack, .priority = timer_priority});
    weft_preempt_disable(); /* until every worker has its handle */
    for (struct actor *worker = stress_actors; worker != stress_actors + WORKERS; worker++) {
        worker->priority = stress_any_priority();
        weft_options_t options = {
            .name = "worker", .priority = (int8_t)worker->priority, .joinable = true};
        MUST(weft_group_spawn(&group, &worker->fiber, work, worker, &options) == 0);
    }
    const weft_sim_handler_t handlers[LINES] = {isr_0, isr_1, isr_2};
    for (unsigned i = 0; i < LINES; i++) {
        weft_sim_irq_init(&lines[i], handlers[i], (uint8_t)(i * 100));
        MUST(weft_sim_irq_start(&lines[i], weft_after(short_time()), 0) == 0);
    }
    weft_preempt_enable();
    while (!stopping) {
        audit();
        stress_resume(&stress_actors[pick(WORKERS)]);
        if (pick(4) == 0) {
            MUST(weft_sleep(short_time()) == 0);
        }
    }
    stress_ending = true;
    weft_group_shutdown(&group);
    MUST(weft_group_join(&group) == 0);
    for (unsigned i = 0; i < LINES; i++) {
        weft_sim_irq_stop(&lines[i]);
    }
    MUST(weft_timer_stop(&shared_timer) == 0);
    for (struct actor *worker = stress_actors; worker != stress_actors + WORKERS; worker++) {
        MUST(weft_join(worker->fiber, NULL) == 0);
    }
    return unused;
}

int main(void)
{
    weft_options_t options = {.name = "auditor",
                              .priority = stress_bands() == ALL_BANDS ? WEFT_PRIORITY_LOWEST
                                                                      : WEFT_PRIORITY_MIN};
    MUST(weft_run(direct, NULL, &options) == 0);
    MUST(weft_stack_pool_destroy(&child_stacks) == 0 &&
         weft_stack_pool_destroy(&shared_stack) == 0);
    stress_settle_accounts();
    printf("%u operations and %u waits in %" PRIu64 " us\n", operations, stress_waits, weft_now());
    return 0;
}

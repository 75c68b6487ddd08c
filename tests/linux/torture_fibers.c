/* The torture test's steps on fibers. Nobody disturbs a child, so a wake-up that one of them loses
 * is not made good by another, and its parent stops making progress. */
#include "torture.h"

#include <stdlib.h>

WEFT_STACK_POOL(shared_stacks, 4, 16384);
static int children; /* spawned, and not yet through their destructor */

void step_disturb(struct worker *worker)
{
    struct worker *victim = &torture.workers[pick(worker, torture.fiber_count)];
    uint32_t way = pick(worker, worker->is_fiber ? 7 : 2);
    int result = 0;
    if (way == 0) {
        if (SWAP(victim->owes_interrupt, true)) {
            return;
        }
        CHECK_OK(weft_interrupt(victim->fiber, EINTR));
    } else if (way == 1) {
        STORE(victim->has_been_stopped, true);
        CHECK_OK(weft_shutdown(victim->fiber, true));
        CHECK_OK(weft_shutdown(victim->fiber, false));
    } else if (way == 2) {
        CHECK_OK(weft_set_priority(victim->fiber, torture_any_priority(worker)));
    } else if (way == 3) {
        result = weft_yield_to(victim->fiber);
    } else if (way == 4) {
        CHECK_OK(weft_set_stealable(pick(worker, 4) != 0));
    } else {
        result = weft_migrate(victim->fiber, torture_any_vcpu(worker));
    }
    CHECK(result == 0 || result == -EBUSY);
    count(worker, 1);
}

/* Copied to the child's stack. */
struct assignment {
    weft_sem_t *go; /* or NULL */
    weft_vcpu_t next_stop;
    intptr_t result;
};

static void bury(void *unused)
{
    (void)unused;
    ADD(children, -1);
}

static void *run_assignment(void *arg)
{
    static weft_local_t key = WEFT_LOCAL_INIT(bury);
    const struct assignment *assignment = arg;
    CHECK_OK(weft_local_set(&key, arg));
    if (assignment->go != NULL) {
        int result = weft_sem_take(assignment->go, WEFT_FOREVER);
        CHECK_EQ(result, assignment->result < 0 ? assignment->result : 0);
    }
    if (assignment->next_stop.private_ != NULL) {
        CHECK_OK(weft_migrate(weft_self(), assignment->next_stop));
    }
    CHECK(weft_local_get(&key) == arg);
    return AS_POINTER(assignment->result);
}

static weft_fiber_t send_child(struct worker *worker, weft_group_t *group,
                               struct assignment assignment)
{
    if (pick(worker, 4) == 0) {
        assignment.next_stop = torture_any_vcpu(worker);
    }
    weft_options_t options = {.pool = pick(worker, 2) == 0 ? &shared_stacks : NULL,
                              .arg_size = sizeof assignment,
                              .priority = torture_any_priority(worker),
                              .joinable = group == NULL};
    weft_fiber_t child;
    int result;
    ADD(children, 1);
    while ((result = group != NULL
                         ? weft_group_spawn(group, &child, run_assignment, &assignment, &options)
                         : weft_spawn(&child, run_assignment, &assignment, &options)) != 0) {
        CHECK(result == -ENOMEM && options.pool != NULL);
        options.pool = NULL;
    }
    count(worker, 1);
    if (pick(worker, 2) == 0) {
        CHECK_OK(weft_migrate(child, torture_any_vcpu(worker)));
        count(worker, 1);
    }
    return child;
}

void step_child(struct worker *worker)
{
    if (pick(worker, 4) == 0) {
        weft_fiber_t child = send_child(worker, NULL, (struct assignment){.go = NULL});
        torture_linger(worker);
        CHECK_OK(weft_set_joinable(child, false));
        int result = weft_interrupt(child, ENOENT); /* no other fiber accepts this code */
        CHECK(result == 0 || result == -ESRCH);
        count(worker, 2);
        return;
    }
    weft_sem_t go = WEFT_SEM_INIT(0);
    intptr_t expected = pick(worker, 4) == 0 ? -EIO : (intptr_t)pick(worker, 1000);
    weft_fiber_t child =
        send_child(worker, NULL, (struct assignment){.go = &go, .result = expected});
    torture_linger(worker);
    CHECK_OK(expected < 0 ? weft_interrupt(child, EIO) : weft_sem_give(&go));
    void *value = NULL;
    weft_deadline_t deadline = torture_deadline(worker, true);
    if (!torture_succeeded(worker, weft_join_until(child, &value, deadline))) {
        CHECK_OK(weft_join(child, &value));
    }
    CHECK_EQ(AS_NUMBER(value), expected);
    CHECK_EQ(weft_fiber_state(child), -ESRCH);
    count(worker, 2);
}

void step_group(struct worker *worker)
{
    weft_group_t group = WEFT_GROUP_INIT;
    weft_sem_t go = WEFT_SEM_INIT(0);
    uint32_t members = 1 + pick(worker, 3);
    bool cancel = pick(worker, 2) == 0;
    for (uint32_t i = 0; i < members; i++) {
        send_child(worker, &group,
                   (struct assignment){.go = &go, .result = cancel ? -ECANCELED : 0});
    }
    torture_linger(worker);
    if (cancel) {
        weft_group_shutdown(&group);
    } else {
        CHECK_OK(weft_sem_give_many(&go, members));
    }
    if (!torture_succeeded(worker, weft_group_wait(&group, torture_deadline(worker, true)))) {
        CHECK_OK(weft_group_join(&group));
    }
    CHECK_EQ(weft_group_count(&group) + weft_sem_count(&go), 0);
    count(worker, 3);
}

struct alarm {
    weft_timer_t timer;
    weft_sem_t rung;
    uint64_t not_before;
    uint32_t rings;
    bool may_block;
    bool stopped;
};

static uint64_t ring(void *arg)
{
    struct alarm *alarm = arg;
    CHECK(weft_now() >= alarm->not_before);
    if (alarm->may_block) {
        weft_yield();
    }
    CHECK(!alarm->stopped);
    alarm->rings++;
    CHECK_OK(weft_sem_give(&alarm->rung));
    return 0;
}

/* In a fiber that nobody moves, since a timer belongs to a vCPU. */
static void *use_timer(void *arg)
{
    uint32_t seed = (uint32_t)AS_NUMBER(arg);
    struct alarm *alarm = calloc(1, sizeof *alarm);
    CHECK(alarm != NULL);
    uint64_t us = 5 + test_random(&seed, 40);
    alarm->not_before = weft_now() + us;
    alarm->may_block = test_random(&seed, 2) == 0;
    weft_timer_init(&alarm->timer, ring, alarm, alarm->may_block ? &(weft_options_t){0} : NULL);
    CHECK_OK(weft_timer_start(&alarm->timer, us, test_random(&seed, 2) == 0));
    int result = weft_sem_take(&alarm->rung, weft_after(us + test_random(&seed, 3) - 1));
    CHECK(result == 0 || result == -ETIMEDOUT);
    uint32_t taken = result == 0;
    if (test_random(&seed, 2) == 0) {
        CHECK_OK(weft_timer_reset(&alarm->timer, 0));
        CHECK_OK(weft_sem_take(&alarm->rung, WEFT_FOREVER));
        taken++;
    }
    CHECK_OK(weft_timer_stop(&alarm->timer));
    alarm->stopped = true;
    CHECK_EQ(alarm->rings, taken + weft_sem_count(&alarm->rung));
    free(alarm);
    return NULL;
}

void step_timer(struct worker *worker)
{
    void *seed = AS_POINTER(pick(worker, UINT32_MAX));
    test_join(crew_spawn(torture_any_vcpu(worker), use_timer, seed));
    count(worker, 6);
}

void torture_fibers_audit(void)
{
    CHECK_EQ(children, 0);
    CHECK_OK(weft_stack_pool_destroy(&shared_stacks));
}

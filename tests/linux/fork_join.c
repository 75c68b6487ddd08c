/* Tasks that submit others and wait for them. */
#include "server_support.h"

#define CHAIN_LIMIT 20000

struct subtree {
    unsigned branches;
    unsigned depth;
    weft_sem_t *done;
};

static int leaves;
static int waiting;
static int most_waiting;

static void *walk(void *arg)
{
    const struct subtree *tree = arg;
    if (tree->depth == 0) {
        ADD(leaves, 1);
    } else {
        int count = ADD(waiting, 1);
        if (count > LOAD(most_waiting)) {
            __atomic_store_n(&most_waiting, count, __ATOMIC_SEQ_CST);
        }
        weft_sem_t done = WEFT_SEM_INIT(0);
        struct subtree branch = {tree->branches, tree->depth - 1, &done};
        for (unsigned i = 0; i < tree->branches; i++) {
            CHECK_OK(weft_scheduler_submit(weft_scheduler_self(), walk, &branch, WEFT_ANY_VCPU));
        }
        for (unsigned i = 0; i < tree->branches; i++) {
            CHECK_OK(weft_sem_take(&done, WEFT_FOREVER));
        }
        ADD(waiting, -1);
    }
    return AS_POINTER(tree->done != NULL ? weft_sem_give(tree->done) : 0);
}

static void run_tree(unsigned branches, unsigned depth)
{
    leaves = most_waiting = 0;
    weft_scheduler_t *scheduler = started_scheduler(2);
    CHECK_OK(weft_scheduler_submit(scheduler, walk, &(struct subtree){branches, depth, NULL}, 0));
    finish_scheduler(scheduler);
}

/* In order of submission all 4,095 inner tasks would wait at once. Each tick opens another path, so
 * load can spoil a round. */
TEST_PLAIN(fork_join_needs_few_stacks)
{
    if (TEST_SANITIZED) {
        test_skip("a sanitizer makes a task take as long as a tick");
    }
    int rounds = 0;
    do {
        CHECK(++rounds < 50);
        run_tree(2, 12);
        CHECK_EQ(leaves, 4096);
    } while (most_waiting > 1000);
}

/* The queues grow and shrink across the ends of their chunks, while a thief takes the oldest. */
TEST_PLAIN(fork_join_runs_each_task_once)
{
    run_tree(TEST_SANITIZED ? 700 : 300, TEST_SANITIZED ? 1 : 2);
    CHECK_EQ(leaves, TEST_SANITIZED ? 700 : 300 * 300);
    run_tree(3, 5);
    CHECK_EQ(leaves, 243);
}

static int old_task_has_run;
static int thief_is_held;

static void *hold_vcpu(void *unused)
{
    ADD(thief_is_held, 1);
    while (LOAD(old_task_has_run) == 0) {
        test_spin(10);
    }
    return unused;
}

/* Each link waits only for the start of the next, so the chain needs few stacks. */
static void *extend_chain(void *started)
{
    if (started == NULL) {
        CHECK_OK(weft_scheduler_submit(weft_scheduler_self(), count_up, &old_task_has_run,
                                       WEFT_ANY_VCPU));
    } else {
        CHECK_OK(weft_sem_give(started));
    }
    if (LOAD(old_task_has_run) == 0) {
        CHECK(ADD(leaves, 1) < CHAIN_LIMIT);
        test_spin(100);
        weft_sem_t next = WEFT_SEM_INIT(0);
        CHECK_OK(weft_scheduler_submit(weft_scheduler_self(), extend_chain, &next, WEFT_ANY_VCPU));
        CHECK_OK(weft_sem_take(&next, WEFT_FOREVER));
    }
    return NULL;
}

TEST_PLAIN(fork_join_without_end_starves_no_older_task)
{
    weft_scheduler_t *scheduler = started_scheduler(2);
    CHECK_OK(weft_scheduler_submit(scheduler, hold_vcpu, NULL, 1));
    WAIT_UNTIL(LOAD(thief_is_held) != 0);
    CHECK_OK(weft_scheduler_submit(scheduler, extend_chain, NULL, 0));
    finish_scheduler(scheduler);
    CHECK_EQ(old_task_has_run, 1);
}

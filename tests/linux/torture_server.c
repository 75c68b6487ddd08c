/* The torture test's steps on the scheduler, descriptors and offloaded calls. */
#include "torture.h"

#include <unistd.h>

#define TOKENS 3
#define MOST_IN_A_BATCH 6

static uint64_t task_balance; /* the numbers of the tasks accepted, less those of the tasks run */

/* Holds one byte for each token that nobody has. */
static weft_fd_t token_pipe[2];
static bool token_is_out[TOKENS];

static void *run_task(void *number)
{
    ADD(task_balance, -(uint64_t)AS_NUMBER(number));
    if (AS_NUMBER(number) % 4 == 0) {
        weft_yield();
    }
    return number;
}

static void submit_batch(struct worker *worker, weft_task_t task, int vcpu)
{
    weft_task_t tasks[MOST_IN_A_BATCH];
    for (size_t i = 0; i < MOST_IN_A_BATCH; i++) {
        tasks[i] = task;
    }
    int accepted =
        weft_scheduler_submit_batch(torture.scheduler, tasks, 1 + pick(worker, MOST_IN_A_BATCH),
                                    vcpu, torture_deadline(worker, true));
    if (torture_succeeded(worker, accepted < 0 ? accepted : 0)) {
        ADD(task_balance, (uint64_t)accepted * (uint64_t)AS_NUMBER(task.arg));
    }
}

void step_task(struct worker *worker)
{
    uint64_t number = pick(worker, UINT32_MAX);
    void *arg = AS_POINTER(number);
    int vcpu = pick(worker, 2) == 0 ? WEFT_ANY_VCPU : (int)pick(worker, torture.vcpu_count);
    uint32_t way = pick(worker, 3);
    if (way == 0) {
        submit_batch(worker, (weft_task_t){run_task, arg}, vcpu);
    } else if (way == 1) {
        weft_options_t options = {.priority = torture_any_priority(worker)};
        int result = weft_scheduler_submit_with(torture.scheduler, run_task, arg, vcpu, &options,
                                                torture_deadline(worker, true));
        ADD(task_balance, torture_succeeded(worker, result) ? number : 0);
    } else {
        void *value = NULL;
        CHECK_OK(weft_scheduler_call(torture.scheduler, run_task, arg, vcpu, &value));
        CHECK(value == arg);
        ADD(task_balance, number);
        count(worker, 1);
    }
}

static void open_pipe(weft_fd_t ends[2])
{
    int numbers[2];
    CHECK_OK(pipe(numbers));
    CHECK_OK(weft_fd_open(&ends[0], numbers[0]));
    CHECK_OK(weft_fd_open(&ends[1], numbers[1]));
}

void step_pipe(struct worker *worker)
{
    if (pick(worker, 4) == 0) {
        weft_case_t readable = weft_case_fd(token_pipe[0], WEFT_READABLE);
        torture_succeeded(worker, weft_select(&readable, 1, torture_deadline(worker, true)));
    }
    uint8_t token = TOKENS;
    ssize_t result = weft_read(token_pipe[0], &token, 1, torture_deadline(worker, true));
    if (torture_succeeded(worker, result == 1 ? 0 : (int)result)) {
        CHECK(token < TOKENS && !SWAP(token_is_out[token], true));
        torture_linger(worker);
        STORE(token_is_out[token], false);
        CHECK_EQ(weft_write(token_pipe[1], &token, 1, WEFT_NO_WAIT), 1);
        count(worker, 1);
    }
}

static void *read_one(void *fd)
{
    uint8_t byte = 0;
    ssize_t result = weft_read(*(weft_fd_t *)fd, &byte, 1, WEFT_FOREVER);
    return AS_POINTER(result == 1 ? byte : result);
}

/* The numbers are reused at once, so a reader that reached the wrong pipe would take its byte. */
void step_close(struct worker *worker)
{
    weft_fd_t ends[2];
    open_pipe(ends);
    weft_fiber_t reader = crew_spawn(torture_any_vcpu(worker), read_one, &ends[0]);
    torture_linger(worker);
    if (pick(worker, 2) == 0) {
        CHECK_OK(weft_close(ends[0]));
        CHECK_EQ(test_join(reader), -EBADF);
    } else {
        uint8_t byte = (uint8_t)(1 + worker->index);
        CHECK_EQ(weft_write(ends[1], &byte, 1, WEFT_NO_WAIT), 1);
        CHECK_EQ(test_join(reader), byte);
        CHECK_OK(weft_close(ends[0]));
    }
    CHECK_OK(weft_close(ends[1]));
    count(worker, 6);
}

static void *increment(void *number)
{
    ++*(int *)number;
    return number;
}

void step_offload(struct worker *worker)
{
    int calls = 0;
    int result = weft_offload(increment, &calls, NULL, torture_deadline(worker, true));
    CHECK_EQ(calls, torture_succeeded(worker, result));
}

void torture_server_prepare(void)
{
    CHECK_OK(weft_offload_set_threads(2));
    open_pipe(token_pipe);
    for (uint8_t token = 0; token < TOKENS; token++) {
        CHECK_EQ(weft_write(token_pipe[1], &token, 1, WEFT_NO_WAIT), 1);
    }
}

void torture_server_audit(void)
{
    uint8_t tokens[TOKENS + 1];
    CHECK_EQ(weft_read(token_pipe[0], tokens, sizeof tokens, WEFT_NO_WAIT), TOKENS);
    for (size_t i = 0; i < TOKENS; i++) {
        CHECK(!SWAP(token_is_out[tokens[i]], true));
    }
    CHECK_EQ(task_balance, 0);
}

/* Many fibers that wait for one descriptor. */
#include "server_support.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#define CROWD 500

enum way { BY_READ, BY_WAIT, BY_SELECT, WAYS };

static weft_fd_t ends[2];
static enum way way;
static int served;
static intptr_t last_served;
static weft_sem_t never;

static void open_datagrams(void)
{
    int numbers[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, numbers));
    CHECK(weft_fd_open(&ends[0], numbers[0]) == 0 && weft_fd_open(&ends[1], numbers[1]) == 0);
}

static ssize_t take_message(void)
{
    char byte;
    weft_case_t cases[] = {weft_case_take(&never), weft_case_fd(ends[0], WEFT_READABLE)};
    int error = way == BY_WAIT     ? weft_fd_wait(ends[0], WEFT_READABLE, PATIENCE)
                : way == BY_SELECT ? weft_select(cases, 2, PATIENCE)
                                   : 0;
    return error < 0 ? error
                     : weft_read(ends[0], &byte, 1, way == BY_READ ? PATIENCE : WEFT_NO_WAIT);
}

static void *serve(void *name)
{
    while (take_message() == 1) {
        __atomic_store_n(&last_served, AS_NUMBER(name), __ATOMIC_SEQ_CST);
        ADD(served, 1);
    }
    return NULL;
}

static void *serve_and_mark(void *name)
{
    while (take_message() == 1) {
        test_mark((char)AS_NUMBER(name));
        served++;
    }
    return NULL;
}

static void deliver(int count)
{
    int goal = LOAD(served) + count;
    test_settle(); /* a wait for readiness that has not begun would find the message at once */
    for (int i = 0; i < count; i++) {
        CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
    }
    WAIT_UNTIL(LOAD(served) == goal);
}

static void start_servers(weft_fiber_t servers[4])
{
    open_datagrams();
    for (int i = 0; i < 4; i++) {
        servers[i] = start_fiber(serve_and_mark, AS_POINTER('a' + i));
    }
}

static void stop_servers(weft_fiber_t *servers, int count)
{
    CHECK_OK(weft_close(ends[0]));
    for (int i = 0; i < count; i++) {
        test_join(servers[i]);
    }
}

TEST(io_turns_go_round_however_fibers_wait)
{
    for (way = 0; way < WAYS; way++) {
        weft_fiber_t servers[4];
        start_servers(servers);
        for (int i = 0; i < 9; i++) {
            deliver(1);
        }
        CHECK_ORDER("abcdabcda");
        stop_servers(servers, 4);
    }
}

TEST(io_turns_share_out_a_burst)
{
    weft_fiber_t servers[4];
    start_servers(servers);
    deliver(3);
    deliver(6);
    CHECK_ORDER("abcdabcda");
    stop_servers(servers, 4);
}

TEST(io_turns_follow_priority_and_outlast_those_who_leave)
{
    for (way = 0; way < WAYS; way++) {
        weft_fiber_t servers[4];
        start_servers(servers);
        CHECK_OK(weft_set_priority(servers[2], 1));
        deliver(1);
        deliver(1);
        CHECK_OK(weft_interrupt(servers[2], EINTR));
        CHECK_OK(weft_interrupt(servers[0], EINTR));
        deliver(1);
        deliver(1);
        deliver(1);
        CHECK_ORDER("ccbdb");
        stop_servers(servers, 4);
    }
}

TEST(io_turns_tell_everyone_of_what_nobody_takes)
{
    weft_fiber_t servers[4];
    for (way = 0; way < WAYS; way++) {
        open_unix(ends);
        for (int i = 0; i < 4; i++) {
            servers[i] = start_fiber(serve, NULL);
        }
        CHECK_OK(weft_close(ends[1]));
        for (int i = 0; i < 4; i++) {
            CHECK_OK(weft_join_until(servers[i], NULL, weft_after(10000000)));
        }
    }
}

/* Each fiber that is woken for nothing leaves its wait, and that is seen from above. */
TEST(io_turns_leave_a_crowd_asleep)
{
    static weft_fiber_t servers[CROWD];
    CHECK_OK(weft_set_priority(weft_self(), -1));
    open_datagrams();
    for (int i = 0; i < CROWD; i++) {
        servers[i] = start_fiber(serve, AS_POINTER(i));
    }
    CHECK_OK(weft_set_priority(weft_self(), 0));
    for (int round = 0; round < 10; round++) {
        CHECK_EQ(weft_write(ends[1], "x", 1, PATIENCE), 1);
        while (served == round) {
            int awake = 0;
            for (int i = 0; i < CROWD; i++) {
                awake += weft_fiber_state(servers[i]) != WEFT_WAITING;
            }
            CHECK(awake <= 1);
            weft_yield();
        }
        CHECK_EQ(last_served, round);
    }
    stop_servers(servers, CROWD);
}

static void *write_block(void *name)
{
    static char blocks[3][1U << 19U];
    char *block = memset(blocks[AS_NUMBER(name) - 'a'], (int)AS_NUMBER(name), sizeof *blocks);
    CHECK_EQ(weft_write(ends[1], block, sizeof *blocks, PATIENCE), sizeof *blocks);
    return NULL;
}

TEST(io_turns_let_each_writer_finish)
{
    open_unix(ends);
    weft_fiber_t writers[3];
    for (int i = 0; i < 3; i++) {
        writers[i] = start_fiber(write_block, AS_POINTER('a' + i));
    }
    for (size_t done = 0; done < 3U << 19U; done += 4096) {
        char part[4096];
        CHECK_EQ(weft_recv(ends[0], part, sizeof part, MSG_WAITALL, PATIENCE), sizeof part);
        CHECK(part[0] == 'a' + (char)(done >> 19U) && part[sizeof part - 1] == part[0]);
    }
    stop_servers(writers, 3);
}

static int stuck;

static void *stick(void *unused)
{
    ADD(stuck, 1);
    while (LOAD(stuck) != 0) {
        sched_yield();
    }
    return unused;
}

static weft_scheduler_t *start_servers_abroad(void)
{
    weft_scheduler_t *scheduler = started_scheduler(2);
    open_datagrams();
    for (int i = 0; i < 4; i++) {
        CHECK_OK(weft_scheduler_submit(scheduler, serve, AS_POINTER(i), i / 2));
        CHECK_OK(weft_scheduler_call(scheduler, echo_argument, NULL, i / 2, NULL));
    }
    return scheduler;
}

TEST(io_turns_go_round_the_vcpus)
{
    weft_scheduler_t *scheduler = start_servers_abroad();
    for (unsigned seen = 0; seen != 15; seen |= 1U << LOAD(last_served)) {
        deliver(1);
    }
    CHECK_OK(weft_close(ends[0]));
    finish_scheduler(scheduler);
}

TEST(io_turns_pass_over_a_stuck_vcpu)
{
    weft_scheduler_t *scheduler = start_servers_abroad();
    CHECK_OK(weft_scheduler_submit(scheduler, stick, NULL, 0));
    WAIT_UNTIL(LOAD(stuck) != 0);
    for (int i = 0; i < 4; i++) {
        deliver(1);
        CHECK(LOAD(last_served) >= 2);
    }
    ADD(stuck, -1);
    CHECK_OK(weft_close(ends[0]));
    finish_scheduler(scheduler);
}

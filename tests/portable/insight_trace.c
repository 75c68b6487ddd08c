/* Statistics and tracing. tests/insight/trace_test.py parses whole exports. */
#include "insight.h"

#include <weft/trace.h>

#if WEFT_INSIGHT

#define EVENTS 36

static weft_sem_t sem;

static void *take_three_turns(void *unused)
{
    test_spin(300);
    weft_yield();
    test_spin(2000);
    weft_sleep(20000);
    test_spin(300);
    return unused;
}

TEST(statistics_count_switches_and_time)
{
    uint64_t start = weft_now();
    weft_fiber_t fiber = test_spawn(take_three_turns, NULL, 0);
    CHECK_EQ(info_of(fiber).cpu_ns, 0);
    while (weft_fiber_state(fiber) != WEFT_DONE) {
        weft_yield();
    }
    weft_fiber_info_t info = info_of(fiber);
    CHECK_EQ(info.switches, 3);
    CHECK(info.longest_turn_ns >= 1999000 && info.longest_turn_ns + 598000 <= info.cpu_ns);
    CHECK(info.cpu_ns / 1000 + 19000 <= weft_now() - start);
    test_join(fiber);
    fiber = test_spawn(take_three_turns, NULL, 0); /* on the same stack */
    info = info_of(fiber);
    CHECK(info.switches == 0 && info.cpu_ns == 0 && info.longest_turn_ns == 0);
    test_join(fiber);
}

TEST(statistics_end_a_turn_at_a_yield_that_finds_nobody_else)
{
    for (int turn = 0; turn < 3; turn++) {
        test_spin(2000); /* on Linux, long enough to send the yield down its slow path */
        weft_yield();
    }
    test_spin(1000);
    weft_fiber_info_t info = info_of(weft_self());
    CHECK_EQ(info.switches, 1);
    CHECK(info.longest_turn_ns + 4990000 <= info.cpu_ns);
}

/* Looks for lines in order. Each is given as the pieces that it must have in it, split by '|'. */
struct reader {
    const char *const *expected;
    size_t length;
    char line[240];
};

static bool has_pieces(const char *line, const char *pieces)
{
    while (*pieces != '\0') {
        size_t length = strcspn(pieces, "|");
        while (*line != '\0' && strncmp(line, pieces, length) != 0) {
            line++;
        }
        if (*line == '\0') {
            return false;
        }
        pieces += length + (pieces[length] == '|');
    }
    return true;
}

static int read_lines(void *context, const char *text, size_t size)
{
    struct reader *reader = context;
    CHECK_EQ(weft_trace_start(reader->line, sizeof reader->line), -EBUSY);
    for (size_t i = 0; i < size; i++) {
        CHECK(reader->length < sizeof reader->line);
        reader->line[reader->length++] = text[i];
        if (text[i] == '\n') {
            reader->line[reader->length - 1] = '\0';
            reader->length = 0;
            reader->expected +=
                *reader->expected != NULL && has_pieces(reader->line, *reader->expected);
        }
    }
    return 0;
}

static void check_export(const char *const *expected)
{
    struct reader reader = {.expected = expected};
    CHECK_OK(weft_trace_export(read_lines, &reader));
    if (*reader.expected != NULL) {
        test_fail(__FILE__, __LINE__, *reader.expected);
    }
}

static void start_trace(size_t events)
{
    static char *memory;
    memory = memory != NULL ? memory : borrow(WEFT_TRACE_SIZE(EVENTS) + 1);
    CHECK_OK(weft_trace_start(memory + 1, WEFT_TRACE_SIZE(events)));
}

static void give(void)
{
    CHECK_OK(weft_sem_give(&sem));
}

static void *take_until_shut_down(void *unused)
{
    while (weft_sem_take(&sem, WEFT_FOREVER) != -ECANCELED) {
    }
    weft_trace_mark("cleaning up", -7);
    return unused;
}

TEST(trace_tells_why_each_fiber_woke)
{
    start_trace(EVENTS);
    weft_fiber_t fiber = spawn_named("taker", take_until_shut_down, NULL);
    weft_yield();
    give();
    weft_yield();
    CHECK_OK(weft_interrupt(fiber, EPIPE));
    weft_yield();
    board_interrupt(give);
    weft_yield();
    CHECK_OK(weft_shutdown(fiber, true));
    test_join(fiber);
    CHECK_OK(weft_sleep(100));
    static const char *const expected[] = {"\"overwritten\":0}",
                                           "\"cause\":\"spawn\",\"by\":\"main\"",
                                           "\"X\"|\"main\"|\"then\":\"ready\"",
                                           "\"X\"|\"taker\"|\"then\":\"semaphore\"",
                                           "\"cause\":\"semaphore\",\"by\":\"main\",\"result\":0",
                                           "\"cause\":\"interruption\"|\"result\":-32",
                                           "\"cause\":\"semaphore\"",
                                           "\"cause\":\"shutdown\"",
                                           "\"X\"|\"main\"|\"then\":\"join\"",
                                           "\"mark\"|\"cleaning up\"|\"value\":-7",
                                           "\"X\"|\"taker\"|\"then\":\"exit\"",
                                           "\"cause\":\"join\"",
                                           "\"cause\":\"deadline\",\"by\":\"kernel\"",
                                           "\"X\"|\"main\"|\"then\":\"running\"",
                                           "]}",
                                           NULL};
    check_export(expected);
    check_export(expected);
}

static uint64_t give_from_timer(void *unused)
{
    (void)unused;
    give();
    return 0;
}

TEST(trace_shows_timers_and_interrupts)
{
    start_trace(EVENTS);
    weft_timer_t timer = WEFT_TIMER_INIT(give_from_timer, NULL);
    CHECK_OK(weft_timer_start(&timer, 100, false));
    CHECK_OK(weft_sem_take(&sem, WEFT_FOREVER));
    weft_trace_interrupt_begin(77);
    weft_trace_interrupt_end(77);
    check_export((const char *const[]){"\"timers of vCPU 0\"", "\"X\"|\"timer\":\"0x",
                                       "\"by\":\"timer\"", "\"interrupt 77\"",
                                       "\"X\"|\"number\":77", NULL});
}

TEST(trace_keeps_its_own_copy_of_a_name)
{
    char name[] = AWKWARD_NAME;
    start_trace(EVENTS);
    test_join(spawn_named(name, return_argument, NULL));
    memset(name, 'x', sizeof name - 1);
    check_export((const char *const[]){
        "\"X\"|\"a\\\"b\\\\\\u000a\\u001b[2J\xc3\xa9\\ufffd\\ufffd\\ufffd<&\",", NULL});
}

TEST(trace_overwrites_the_oldest_events)
{
    start_trace(4);
    for (int32_t i = 0; i < 10; i++) {
        weft_trace_mark(NULL, i);
    }
    CHECK_OK(weft_trace_stop());
    weft_trace_mark("too late", 0);
    check_export((const char *const[]){"\"overwritten\":7}", "\"value\":7", "\"value\":8",
                                       "\"value\":9", "\"main\"|\"running\"", NULL});
    start_trace(1);
    check_export((const char *const[]){"\"overwritten\":0}", "\"running\"", NULL});
}

TEST_PLAIN(trace_reports_errors)
{
    int calls = 0;
    uint64_t little[7];
    CHECK_OK(weft_trace_stop());
    CHECK_EQ(weft_trace_export(refuse_write, &calls), -ENODATA);
    CHECK_EQ(weft_trace_start(NULL, 1000), -EINVAL);
    CHECK_EQ(weft_trace_start(little, sizeof little), -EINVAL);
    start_trace(EVENTS);
    CHECK_EQ(weft_trace_start(&calls, 1000), -EBUSY);
    CHECK_EQ(weft_trace_export(NULL, NULL), -EINVAL);
    CHECK_EQ(weft_trace_export(refuse_write, &calls), -ENOSPC);
    CHECK_EQ(calls, 1);
    start_trace(EVENTS);
}

#else

TEST(trace_says_that_it_is_not_built_in)
{
    int calls = 0;
    weft_trace_mark("ignored", 0);
    CHECK_EQ(weft_trace_start(&calls, 1000), -ENOTSUP);
    CHECK_EQ(weft_trace_stop(), -ENOTSUP);
    CHECK_EQ(weft_trace_export(refuse_write, &calls), -ENOTSUP);
    CHECK_EQ(info_of(weft_self()).switches, 0);
}

#endif

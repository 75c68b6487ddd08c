#include "insight.h"

static struct capture *out;
static weft_fiber_info_t info;
static weft_sem_t sem;
static weft_mutex_t mutex;

static void inspect(weft_fiber_t fiber)
{
    info = info_of(fiber);
    out = out != NULL ? out : borrow(sizeof *out);
}

static void check_wait(size_t index, const char *kind, const void *object)
{
    CHECK(index < info.wait_count);
    CHECK(strcmp(info.waits[index].kind, kind) == 0);
    CHECK(info.waits[index].object == object && info.waits[index].descriptor == -1);
}

static void cancel(weft_fiber_t fiber)
{
    CHECK_OK(weft_shutdown(fiber, true));
    test_join(fiber);
}

static void *take_until(void *deadline)
{
    return AS_POINTER(weft_sem_take(&sem, weft_at(*(uint64_t *)deadline)));
}

TEST(table_follows_a_fiber_through_its_states)
{
    uint64_t deadline = weft_now() + 50000000U;
    weft_fiber_t fiber = test_spawn(take_until, &deadline, -2);
    inspect(weft_self());
    CHECK(strcmp(info.name, "main") == 0 && weft_fiber_equal(info.fiber, weft_self()));
    CHECK_EQ(info.state, WEFT_RUNNING);
    inspect(fiber);
    CHECK_EQ(info.state, WEFT_READY);
    CHECK_EQ(info.priority, -2);
    CHECK(info.wait_count == 0 && info.deadline == UINT64_MAX);
    test_settle();
    inspect(fiber);
    CHECK_EQ(info.state, WEFT_WAITING);
    CHECK_EQ(info.deadline, deadline);
    check_wait(0, "semaphore", &sem);
    CHECK_OK(weft_sem_give(&sem));
    inspect(fiber);
    CHECK(info.state == WEFT_READY && info.wait_count == 0 && info.deadline == UINT64_MAX);
    test_settle();
    inspect(fiber);
    CHECK_EQ(info.state, WEFT_DONE);
    test_join(fiber);
    CHECK_EQ(weft_fiber_info(fiber, &info), -ESRCH);
}

static void *lock_and_wait(void *unused)
{
    (void)unused;
    weft_mutex_lock(&mutex);
    weft_sem_take(&sem, WEFT_FOREVER);
    weft_mutex_unlock(&mutex);
    return NULL;
}

static void *join_other(void *fiber)
{
    return AS_POINTER(test_join(*(weft_fiber_t *)fiber));
}

TEST(table_names_the_fiber_that_another_depends_on)
{
    inspect(weft_self());
    weft_fiber_t holder = spawn_named("holder", lock_and_wait, NULL);
    weft_fiber_t locker = spawn_named("locker", lock_and_wait, NULL);
    weft_fiber_t joiner = spawn_named("joiner", join_other, &locker);
    test_settle();
    CHECK_OK(weft_set_priority(locker, 2));
    inspect(locker);
    check_wait(0, "mutex", &mutex);
    CHECK(weft_fiber_equal(info.blocker, holder));
    inspect(holder);
    CHECK(info.priority == 2 && info.blocker.id_ == 0);
    CHECK_OK(weft_waits_print(capture_write, out));
    CHECK(strcmp(out->text, "\"joiner\" waits for join of \"locker\"\n"
                            "\"locker\" waits for mutex held by \"holder\"\n"
                            "\"holder\" waits for semaphore\n") == 0);
    CHECK_OK(weft_sem_give_many(&sem, 2));
    test_join(joiner);
    test_join(holder);
}

static weft_chan_t chan;
static weft_events_t events;
static weft_cond_t cond;
static weft_rwlock_t rwlock;

static void *wait_as(void *kind)
{
    int item = 0;
    switch (AS_NUMBER(kind)) {
    case 0:
        return AS_POINTER(weft_sleep(UINT64_MAX));
    case 1:
        return AS_POINTER(weft_chan_send(&chan, &item, WEFT_FOREVER));
    case 2:
        return AS_POINTER(weft_chan_recv(&chan, &item, WEFT_FOREVER));
    case 3:
        return AS_POINTER(weft_events_wait(&events, 1, 0, NULL, WEFT_FOREVER));
    case 4:
        return AS_POINTER(weft_rwlock_read(&rwlock, WEFT_FOREVER));
    default:
        weft_mutex_lock(&mutex);
        weft_cond_wait(&cond, &mutex, WEFT_FOREVER);
        weft_mutex_unlock(&mutex);
        return NULL;
    }
}

TEST(table_tells_each_kind_of_wait)
{
    static const struct {
        const char *kind;
        const void *object;
    } expected[] = {{"sleep", NULL},     {"channel send", &chan}, {"channel receive", &chan},
                    {"events", &events}, {"rwlock", &rwlock},     {"condition", &cond}};
    CHECK_OK(weft_chan_init(&chan, NULL, sizeof(int), 0));
    CHECK_OK(weft_rwlock_write(&rwlock, WEFT_FOREVER));
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        weft_fiber_t fiber = test_spawn(wait_as, AS_POINTER(i), 0);
        weft_yield();
        inspect(fiber);
        CHECK_EQ(info.wait_count, 1);
        check_wait(0, expected[i].kind, expected[i].object);
        CHECK_EQ(weft_fiber_equal(info.blocker, weft_self()), expected[i].object == &rwlock);
        cancel(fiber);
    }
    weft_rwlock_unlock(&rwlock);
}

static void *select_seven(void *cases)
{
    return AS_POINTER(weft_select(cases, 7, WEFT_FOREVER));
}

TEST(table_lists_the_cases_of_a_select)
{
    int item;
    CHECK_OK(weft_chan_init(&chan, NULL, sizeof item, 0));
    weft_case_t cases[7] = {{0}};
    cases[0] = weft_case_recv(&chan, &item);
    for (size_t i = 2; i < 7; i++) {
        cases[i] = weft_case_take(&sem);
    }
    weft_fiber_t fiber = spawn_named("s", select_seven, cases);
    weft_yield();
    inspect(fiber);
    CHECK_EQ(info.wait_count, 6);
    check_wait(0, "channel receive", &chan);
    check_wait(1, "semaphore", &sem);
    CHECK_OK(weft_waits_print(capture_write, out));
    CHECK(strcmp(out->text, "\"s\" waits for channel receive or semaphore or semaphore or semaphore"
                            " or 2 more\n") == 0);
    cancel(fiber);
}

static void check_name_prints_as(const char *name, const char *printed)
{
    weft_fiber_t fiber = spawn_named(name, take_forever, &sem);
    weft_yield();
    out->length = 0;
    CHECK_OK(weft_fibers_print(capture_write, out));
    CHECK(strstr(out->text, printed) != NULL);
    size_t lines = 0;
    for (const char *at = out->text; (at = strchr(at, '\n')) != NULL; at++) {
        lines++;
    }
    CHECK_EQ(lines, 3);
    cancel(fiber);
}

TEST(table_keeps_names_as_text)
{
    inspect(weft_self());
    check_name_prints_as(AWKWARD_NAME, " \"a\\\"b\\\\\\x0a\\x1b[2J\xc3\xa9\\xff\\xc0\\x80<&\" ");
    check_name_prints_as("\xc2\x9b\xed\xa0\x80\xe2\x80",
                         " \"\\xc2\\x9b\\xed\\xa0\\x80\\xe2\\x80\" ");
    check_name_prints_as(NULL, " \"unnamed\" ");
    check_name_prints_as("", " \"\" ");
    check_name_prints_as("exactly thirty-one bytes long..",
                         " \"exactly thirty-one bytes long..\" ");
    check_name_prints_as("the cut falls in the euro: \xe2\x82\xac sign",
                         " \"the cut falls in the euro: ...\" ");
}

static __attribute__((noinline, no_sanitize("address"))) void *dig(void *unused)
{
    char hole[320];
    memset(hole, 1, sizeof hole);
    __asm__ volatile("" : : "r"(hole) : "memory");
    return unused;
}

static size_t mark_of(weft_entry_t entry)
{
    weft_fiber_t fiber = test_spawn(entry, NULL, 0);
    test_settle();
    inspect(fiber);
    CHECK(info.stack_size >= TEST_STACK_BYTES && info.stack_used < info.stack_size);
    test_join(fiber);
    return info.stack_used;
}

TEST(table_marks_the_deepest_use_of_a_stack_afresh_for_each_fiber)
{
    mark_of(return_argument); /* on Linux, the first call of a libc function goes deep */
    size_t shallow = mark_of(return_argument);
    CHECK(shallow > 0 && mark_of(dig) >= 320);
    CHECK(mark_of(return_argument) < 320 || shallow >= 320);
}

static weft_fiber_t crowd[4];

/* At the first fiber, ends that one and the next, and starts another. */
static int meddle(void *unused, const weft_fiber_info_t *seen)
{
    (void)unused;
    test_mark(seen->name[0]);
    if (seen->name[0] == 'd') {
        cancel(crowd[3]);
        cancel(crowd[2]);
        crowd[2] = spawn_named("e", take_forever, &sem);
        weft_yield();
        CHECK_OK(weft_waits_print(capture_write, out));
    }
    return seen->name[0] == 'a' ? 7 : 0;
}

TEST(table_walk_survives_fibers_that_end_under_it)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    inspect(weft_self());
    for (size_t i = 0; i < 4; i++) {
        crowd[i] = spawn_named(names[i], take_forever, &sem);
    }
    CHECK_EQ(weft_fibers_visit(meddle, NULL), 7);
    CHECK_ORDER("dba");
    CHECK(strcmp(out->text, "\"e\" waits for semaphore\n\"b\" waits for semaphore\n"
                            "\"a\" waits for semaphore\n") == 0);
    for (size_t i = 0; i < 3; i++) {
        cancel(crowd[i]);
    }
}

static void print_table(void)
{
    CHECK_OK(weft_fibers_print(capture_write, out));
}

TEST(table_prints_from_an_interrupt)
{
    inspect(weft_self());
    weft_fiber_t fiber = spawn_named("parked", take_forever, &sem);
    weft_yield();
    board_interrupt(print_table);
    const char *parked = strstr(out->text, " waiting   0 ");
    CHECK(strncmp(out->text, "ID ", 3) == 0 && parked != NULL);
    CHECK(strstr(parked, " \"parked\"        semaphore 0x") != NULL);
    CHECK(strstr(parked, " running   0 ") != NULL);
    cancel(fiber);
}

TEST(table_reports_errors)
{
    inspect(weft_self());
    int calls = 0;
    CHECK_EQ(weft_fibers_print(refuse_write, &calls), -ENOSPC);
    CHECK_EQ(calls, 1);
    CHECK_EQ(weft_fibers_print(NULL, NULL), -EINVAL);
    CHECK_EQ(weft_waits_print(NULL, NULL), -EINVAL);
    CHECK_EQ(weft_fibers_visit(NULL, NULL), -EINVAL);
    CHECK_EQ(weft_fiber_info(weft_self(), NULL), -EINVAL);
    CHECK_EQ(weft_fiber_info((weft_fiber_t){NULL, 0}, &info), -ESRCH);
}

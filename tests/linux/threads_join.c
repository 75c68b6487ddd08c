/* A join whose two fibers share a vCPU parks without the usual locks, and the exit hands over to it
 * directly. These disturb both from other threads. */
#include "crew.h"

#include <string.h>
#include <weft/scheduler.h>

#define CODE 77

static struct outpost outpost;
static weft_sem_t go;

/* A yield first serves the vCPU, so the join takes its direct path unless a tick comes just then.
 * The new fiber starts only once the caller has parked. */
static intptr_t spawn_and_join(weft_entry_t entry, void *arg, weft_options_t options)
{
    weft_fiber_t fiber;
    options.joinable = true;
    weft_yield();
    CHECK_OK(weft_spawn(&fiber, entry, arg, &options));
    intptr_t result = test_join(fiber);
    CHECK_EQ(weft_fiber_state(fiber), -ESRCH);
    return result;
}

/* An even number of moves ends at home. */
static void *commute(void *moves)
{
    weft_vcpu_t home = crew_here();
    for (intptr_t i = 0; i < AS_NUMBER(moves); i++) {
        CHECK_OK(weft_migrate(weft_self(), i % 2 == 0 ? outpost.vcpu : home));
    }
    crew_dither();
    return moves;
}

RACE_TEST(threads_join_outlasts_the_migration_of_its_target)
{
    outpost_open(&outpost);
    weft_vcpu_t home = crew_here();
    RACE
    {
        for (int moves = 0; moves < 4; moves++) {
            weft_options_t options = {.priority = (int8_t)(moves % 3 - 1)};
            CHECK_EQ(spawn_and_join(commute, AS_POINTER(moves), options), moves);
            CHECK(weft_vcpu_equal(crew_here(), home));
        }
    }
    outpost_close(&outpost);
}

static void *keep_busy(void *over)
{
    while (!LOAD(*(bool *)over)) {
        weft_yield();
    }
    return NULL;
}

static void *wait_to_be_stolen(void *result)
{
    CHECK_OK(weft_set_stealable(true));
    AWAIT(weft_scheduler_vcpu_index() != 0);
    return result;
}

static void *join_stolen_fibers(void *unused)
{
    bool over = false;
    weft_fiber_t rival = crew_spawn(crew_here(), keep_busy, &over); /* a lone fiber is not stolen */
    RACE
    {
        CHECK_EQ(spawn_and_join(wait_to_be_stolen, AS_POINTER(CODE), (weft_options_t){0}), CODE);
        CHECK_EQ(weft_scheduler_vcpu_index(), 0);
    }
    STORE(over, true);
    test_join(rival);
    return unused;
}

TEST_PLAIN(threads_join_outlasts_the_theft_of_its_target)
{
    weft_scheduler_t *scheduler = NULL;
    CHECK_OK(weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.vcpus = 2}));
    CHECK_OK(weft_scheduler_submit(scheduler, join_stolen_fibers, NULL, 0));
    CHECK_OK(weft_scheduler_stop(scheduler));
    weft_scheduler_destroy(scheduler);
}

/* Everything that a thread can aim at a fiber. A plain thread cannot set a priority. */
static void harass(weft_fiber_t fiber, int priority)
{
    CHECK_OK(weft_interrupt(fiber, CODE));
    CHECK_OK(weft_shutdown(fiber, true));
    CHECK_EQ(weft_set_priority(fiber, priority), weft_self().private_ != NULL ? 0 : -EPERM);
}

static bool has_priority(weft_fiber_t fiber, int wanted)
{
    int priority;
    CHECK_OK(weft_get_priority(fiber, &priority));
    return priority == wanted;
}

static void expect_harassment(void)
{
    CHECK_EQ(weft_interrupt_clear(), CODE);
    CHECK(weft_shutdown_requested());
    CHECK_OK(weft_shutdown(weft_self(), false));
}

static weft_fiber_t joiner;
static weft_sem_t parked;

static void *report_and_take(void *unused)
{
    (void)unused;
    CHECK_OK(weft_sem_give(&parked));
    return crew_take(&go);
}

static void *harass_while_parked(void *priority)
{
    AWAIT(weft_sem_try_take(&parked) == 0);
    harass(joiner, (int)AS_NUMBER(priority));
    AWAIT(has_priority(joiner, (int)AS_NUMBER(priority)));
    CHECK_EQ(weft_fiber_state(joiner), WEFT_WAITING);
    CHECK_OK(weft_sem_give(&go));
    return NULL;
}

TEST(threads_parked_joiner_keeps_what_other_threads_aim_at_it)
{
    joiner = weft_self();
    pthread_t thread = crew_thread(harass_while_parked, AS_POINTER(0));
    CHECK_OK(spawn_and_join(report_and_take, NULL, (weft_options_t){0}));
    expect_harassment();
    crew_join(thread);

    outpost_open(&outpost);
    for (int priority = WEFT_PRIORITY_MIN; priority <= WEFT_PRIORITY_MAX; priority++) {
        weft_fiber_t other = crew_spawn(outpost.vcpu, harass_while_parked, AS_POINTER(priority));
        CHECK_OK(spawn_and_join(report_and_take, NULL, (weft_options_t){0}));
        expect_harassment();
        CHECK(has_priority(joiner, priority));
        test_join(other);
    }
    outpost_close(&outpost);
}

static int asked;
static int answered;

static int priority_of_round(int round)
{
    return round % 3 - 1;
}

static void *harass_on_request(void *unused)
{
    for (int round = 1;; round++) {
        AWAIT(WEFT_PEEK(asked) != round - 1);
        if (LOAD(asked) < 0) {
            return unused;
        }
        crew_dither();
        harass(joiner, priority_of_round(round));
        WEFT_PUBLISH(answered, round);
    }
}

RACE_TEST(threads_join_and_exit_race_with_what_is_aimed_at_the_joiner)
{
    joiner = weft_self();
    outpost_open(&outpost);
    weft_fiber_t other = crew_spawn(outpost.vcpu, harass_on_request, NULL);
    int round = 0;
    RACE
    {
        WEFT_PUBLISH(asked, ++round);
        for (int i = 0; WEFT_PEEK(answered) != round; i++) {
            int moves = i % 8 == 7 ? 1 + round % 2 : 0;
            CHECK_EQ(spawn_and_join(commute, AS_POINTER(moves), (weft_options_t){0}), moves);
        }
        expect_harassment();
        AWAIT(has_priority(joiner, priority_of_round(round)));
    }
    WEFT_PUBLISH(asked, -1);
    test_join(other);
    outpost_close(&outpost);
}

WEFT_STACK(own_stack, 16384);
static const weft_options_t on_own_stack = {
    .stack = own_stack, .stack_size = sizeof own_stack, .joinable = true};

/* The writes fault if the guard is still there, and a late write by the exit shows. */
RACE_TEST(threads_joined_stack_is_the_callers_again_at_once)
{
    static char poison[sizeof own_stack];
    memset(poison, 0xa5, sizeof poison);
    outpost_open(&outpost);
    RACE
    {
        for (int moves = 0; moves < 3; moves++) {
            weft_fiber_t fiber;
            weft_yield();
            CHECK_OK(weft_spawn(&fiber, commute, AS_POINTER(moves), &on_own_stack));
            CHECK_EQ(test_join(fiber), moves);
            memcpy(own_stack, poison, sizeof poison);
            crew_dither();
            CHECK_OK(memcmp(own_stack, poison, sizeof poison));
        }
    }
    outpost_close(&outpost);
}

static int spawners_turn;

/* The turn keeps two spawns on the free stack apart. The next starts while this fiber lives. */
static void *take_turns_on_the_stack(void *side)
{
    int mine = (int)AS_NUMBER(side);
    RACE
    {
        AWAIT(WEFT_PEEK(spawners_turn) != 1 - mine);
        weft_fiber_t fiber;
        int result;
        AWAIT((result = weft_spawn(&fiber, crew_return, &fiber, &on_own_stack)) != -EBUSY);
        CHECK_OK(result);
        __atomic_compare_exchange_n(&spawners_turn, &(int){mine}, 1 - mine, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED);
        crew_dither();
        CHECK_EQ(test_join(fiber), AS_NUMBER(&fiber));
    }
    AWAIT(WEFT_PEEK(spawners_turn) != 1 - mine);
    WEFT_PUBLISH(spawners_turn, -1);
    return NULL;
}

RACE_TEST(threads_joined_stack_goes_to_another_vcpu_at_once)
{
    outpost_open(&outpost);
    weft_fiber_t rival = crew_spawn(outpost.vcpu, take_turns_on_the_stack, AS_POINTER(1));
    take_turns_on_the_stack(AS_POINTER(0));
    test_join(rival);
    outpost_close(&outpost);
}

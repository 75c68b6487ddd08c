/* A mutex that several vCPUs share, and that is tried again before a fiber queues for it. */
#include "crew.h"

#define FIBERS 8U

static struct outpost outpost;
static weft_mutex_t mutex;
static weft_sem_t go;
static size_t served[FIBERS];
static size_t uses; /* under the mutex */
static bool over;

static void *hold_while_blocked(void *unused)
{
    weft_mutex_lock(&mutex);
    CHECK_OK(weft_sem_take(&go, WEFT_FOREVER));
    weft_mutex_unlock(&mutex);
    return unused;
}

static void *hold_while_running(void *unused)
{
    weft_mutex_lock(&mutex);
    AWAIT(weft_sem_try_take(&go) == 0);
    weft_mutex_unlock(&mutex);
    return unused;
}

static void *note_turn(void *index)
{
    weft_mutex_lock(&mutex);
    served[uses++] = (size_t)AS_NUMBER(index);
    weft_mutex_unlock(&mutex);
    return NULL;
}

static weft_fiber_t have_it_held(weft_entry_t hold)
{
    weft_fiber_t owner = crew_spawn(outpost.vcpu, hold, NULL);
    AWAIT(weft_fiber_equal(weft_mutex_owner(&mutex), owner));
    return owner;
}

static void queue_behind(weft_entry_t hold)
{
    weft_fiber_t fibers[FIBERS];
    weft_fiber_t owner = have_it_held(hold);
    uses = 0;
    for (size_t i = 0; i < FIBERS; i++) {
        fibers[i] = crew_spawn(i % 3 == 0 ? outpost.vcpu : crew_here(), note_turn, AS_POINTER(i));
        crew_await_state(fibers[i], WEFT_WAITING);
    }
    CHECK_OK(weft_sem_give(&go));
    weft_mutex_lock(&mutex); /* a newcomer, which tries again while it is handed on */
    CHECK_EQ(uses, FIBERS);
    weft_mutex_unlock(&mutex);
    test_join(owner);
    for (size_t i = 0; i < FIBERS; i++) {
        test_join(fibers[i]);
        CHECK_EQ(served[i], i);
    }
}

TEST(shared_mutex_serves_its_queue_in_order_and_before_newcomers)
{
    outpost_open(&outpost);
    for (int round = 0; round < 3; round++) {
        queue_behind(hold_while_blocked);
        queue_behind(hold_while_running);
    }
    outpost_close(&outpost);
}

TEST(shared_mutex_heeds_deadlines_and_interrupts)
{
    outpost_open(&outpost);
    weft_fiber_t owner = have_it_held(hold_while_running);
    CHECK_EQ(weft_mutex_lock_until(&mutex, WEFT_NO_WAIT), -ETIMEDOUT);
    CHECK_OK(weft_interrupt(weft_self(), ECANCELED));
    CHECK_EQ(weft_mutex_lock_until(&mutex, WEFT_FOREVER), -ECANCELED);
    CHECK_EQ(weft_mutex_lock_until(&mutex, weft_after(100)), -ETIMEDOUT);
    CHECK_OK(weft_sem_give(&go));
    test_join(owner);
    outpost_close(&outpost);
}

/* Returns its number of uses. It gives up its vCPU only inside the mutex, or to wait for it. */
static void *hammer(void *unused)
{
    (void)unused;
    intptr_t own = 0;
    for (; !LOAD(over); own++) {
        weft_mutex_lock(&mutex);
        size_t before = uses;
        if (own % 64 == 0) {
            weft_yield();
        }
        CHECK_EQ(uses, before);
        uses = before + 1;
        weft_mutex_unlock(&mutex);
    }
    return AS_POINTER(own);
}

RACE_TEST(shared_mutex_excludes_and_starves_nobody)
{
    weft_fiber_t fibers[FIBERS];
    intptr_t expected = 0;
    outpost_open(&outpost);
    for (size_t i = 0; i < FIBERS; i++) {
        fibers[i] = crew_spawn(i % 2 == 0 ? outpost.vcpu : crew_here(), hammer, NULL);
    }
    RACE
    {
        weft_mutex_lock(&mutex);
        uses++;
        weft_mutex_unlock(&mutex);
        expected++;
        weft_yield();
    }
    STORE(over, true);
    for (size_t i = 0; i < FIBERS; i++) {
        expected += test_join(fibers[i]);
    }
    CHECK_EQ(uses, expected);
    outpost_close(&outpost);
}

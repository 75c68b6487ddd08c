/* The rules that all waits share, each tried on every kind of wait. */
#include "support.h"

enum kind {
    /* Any context can release these, one waiter at a time. */
    SEM,
    SEND,
    FRONT,
    RECV,
    EVENTS,
    POOL,
    SELECT,
    COND,
    /* One release lets every waiter through in turn. */
    MUTEX,
    READ,
    WRITE,
    GROUP,
    JOIN,
    KINDS
};

static const char *const kind_names[KINDS] = {"sem",   "send",   "front", "recv",  "events",
                                              "pool",  "select", "cond",  "mutex", "read",
                                              "write", "group",  "join"};

/* Objects on which the wait of `kind` blocks until release is called. */
struct scene {
    enum kind kind;
    weft_deadline_t deadline;
    struct {
        weft_sem_t sem;
        weft_chan_t chan;
        weft_events_t events;
        weft_pool_t pool;
        weft_cond_t cond;
        weft_mutex_t mutex;
        weft_rwlock_t rwlock;
        weft_group_t group;
    } objects;
    int slot;
    weft_fiber_t awaited;
    _Alignas(WEFT_POOL_ALIGN) char block[WEFT_POOL_SIZE(1, 8)];
};

static void expect(const struct scene *scene, int line, intptr_t actual, intptr_t expected)
{
    if (actual != expected) {
        test_fail(__FILE__, line, kind_names[scene->kind]);
    }
}
#define EXPECT(actual, expected) expect(scene, __LINE__, actual, expected)

static int wait_in_select(struct scene *scene, weft_deadline_t deadline)
{
    int item;
    weft_case_t cases[2];
    cases[0] = weft_case_take(&scene->objects.sem);
    cases[1] = weft_case_recv(&scene->objects.chan, &item);
    return weft_select(cases, 2, deadline);
}

static int wait_on_cond(struct scene *scene, weft_deadline_t deadline)
{
    int result = weft_mutex_lock_until(&scene->objects.mutex, WEFT_NO_WAIT);
    if (result == 0) {
        result = weft_cond_wait(&scene->objects.cond, &scene->objects.mutex, deadline);
        weft_mutex_unlock(&scene->objects.mutex);
    }
    return result;
}

static int pass_through_lock(struct scene *scene, weft_deadline_t deadline)
{
    weft_rwlock_t *rwlock = &scene->objects.rwlock;
    int result = scene->kind == MUTEX  ? weft_mutex_lock_until(&scene->objects.mutex, deadline)
                 : scene->kind == READ ? weft_rwlock_read(rwlock, deadline)
                                       : weft_rwlock_write(rwlock, deadline);
    if (result == 0 && scene->kind == MUTEX) {
        weft_mutex_unlock(&scene->objects.mutex);
    } else if (result == 0) {
        weft_rwlock_unlock(rwlock);
    }
    return result;
}

static int wait_once(void *arg)
{
    struct scene *scene = arg;
    weft_deadline_t deadline = scene->deadline;
    int item = 0;
    void *block;
    switch (scene->kind) {
    case SEM:
        return weft_sem_take(&scene->objects.sem, deadline);
    case SEND:
        return weft_chan_send(&scene->objects.chan, &item, deadline);
    case FRONT:
        return weft_chan_send_front(&scene->objects.chan, &item, deadline);
    case RECV:
        return weft_chan_recv(&scene->objects.chan, &item, deadline);
    case EVENTS:
        return weft_events_wait(&scene->objects.events, 1, WEFT_EVENTS_CONSUME, NULL, deadline);
    case POOL:
        return weft_pool_alloc(&scene->objects.pool, &block, deadline);
    case SELECT:
        return wait_in_select(scene, deadline);
    case COND:
        return wait_on_cond(scene, deadline);
    case GROUP:
        return weft_group_wait(&scene->objects.group, deadline);
    case JOIN:
        return weft_join_until(scene->awaited, NULL, deadline);
    default:
        return pass_through_lock(scene, deadline);
    }
}

static int release(void *arg)
{
    struct scene *scene = arg;
    int item = 0;
    switch (scene->kind) {
    case SEND:
    case FRONT:
        return weft_chan_recv(&scene->objects.chan, &item, WEFT_NO_WAIT);
    case RECV:
        return weft_chan_send(&scene->objects.chan, &item, WEFT_NO_WAIT);
    case EVENTS:
        weft_events_set(&scene->objects.events, 1);
        return 0;
    case POOL:
        return weft_pool_free(&scene->objects.pool, scene->block);
    case COND:
        weft_cond_signal(&scene->objects.cond);
        return 0;
    case MUTEX:
        weft_mutex_unlock(&scene->objects.mutex);
        return 0;
    case READ:
    case WRITE:
        weft_rwlock_unlock(&scene->objects.rwlock);
        return 0;
    case GROUP:
    case JOIN:
        EXPECT(give_sem(&scene->objects.sem), 0);
        return weft_yield_to(scene->awaited);
    default:
        return give_sem(&scene->objects.sem);
    }
}

/* The objects start as all zero, which the headers promise is valid. */
static void prepare(struct scene *scene)
{
    CHECK_OK(weft_chan_init(&scene->objects.chan, &scene->slot, sizeof scene->slot, 1));
    CHECK_EQ(weft_pool_init(&scene->objects.pool, scene->block, sizeof scene->block, 8), 1);
    weft_options_t options = {.pool = test_pool, .joinable = scene->kind == JOIN};
    switch (scene->kind) {
    case SEND:
    case FRONT:
    case POOL:
        EXPECT(wait_once(scene), 0);
        break;
    case MUTEX:
        weft_mutex_lock(&scene->objects.mutex);
        break;
    case READ:
        EXPECT(weft_rwlock_write(&scene->objects.rwlock, WEFT_NO_WAIT), 0);
        break;
    case WRITE:
        EXPECT(weft_rwlock_read(&scene->objects.rwlock, WEFT_NO_WAIT), 0);
        break;
    case GROUP:
    case JOIN:
        EXPECT(weft_group_spawn(&scene->objects.group, &scene->awaited, await_sem,
                                &scene->objects.sem, &options),
               0);
        run_until_blocked(scene->awaited);
        break;
    default:
        break;
    }
}

/* A wait with a deadline takes another path than one without, so each trial gets both. */
static void try_kinds_below(enum kind end, void (*trial)(struct scene *scene))
{
    for (unsigned i = 0; i < 2U * end; i++) {
        struct scene scene = {.kind = (enum kind)(i / 2)};
        prepare(&scene);
        scene.deadline = i % 2 == 0 ? WEFT_FOREVER : weft_after(LONG_US);
        trial(&scene);
    }
}

#define TEST_KINDS_BELOW(end, name)                                                                \
    static void name(struct scene *scene);                                                         \
    TEST(wait_##name)                                                                              \
    {                                                                                              \
        try_kinds_below(end, name);                                                                \
    }                                                                                              \
    static void name(struct scene *scene)
#define TEST_EVERY_KIND(name) TEST_KINDS_BELOW(KINDS, name)

static weft_fiber_t park(struct scene *scene)
{
    return park_call(wait_once, scene, 0, 0);
}

static int wait_until(struct scene *scene, weft_deadline_t deadline,
                      int (*place)(call_t call, void *object))
{
    weft_deadline_t usual = scene->deadline;
    scene->deadline = deadline;
    int result = place(wait_once, scene);
    scene->deadline = usual;
    return result;
}

/* Shows that the objects are intact. */
static void finish(struct scene *scene)
{
    weft_fiber_t waiter = park(scene);
    EXPECT(release(scene), 0);
    EXPECT(test_join(waiter), 0);
}

TEST_EVERY_KIND(runs_out_and_never_early)
{
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_fiber), -ETIMEDOUT);
    EXPECT(wait_until(scene, weft_at(1), call_in_fiber), -ETIMEDOUT);
    uint64_t start = weft_now();
    EXPECT(wait_until(scene, weft_after(SHORT_US), call_in_fiber), -ETIMEDOUT);
    EXPECT(weft_now() - start >= SHORT_US, true);
    finish(scene);
}

TEST_EVERY_KIND(without_waiting_does_not_switch)
{
    weft_deadline_t usual = scene->deadline;
    scene->deadline = WEFT_NO_WAIT;
    weft_fiber_t trier = start_call(wait_once, scene, 'a', 0);
    weft_fiber_t other = start_call(do_nothing, NULL, 'b', 0);
    EXPECT(test_join(trier), -ETIMEDOUT);
    test_join(other);
    CHECK_ORDER("ab");
    scene->deadline = usual;
    finish(scene);
}

TEST_KINDS_BELOW(GROUP, is_released_without_a_switch)
{
    weft_fiber_t waiter = park_call(wait_once, scene, 'w', WEFT_PRIORITY_MAX);
    EXPECT(release(scene), 0);
    EXPECT(weft_fiber_state(waiter), WEFT_READY);
    test_mark('m');
    weft_yield();
    CHECK_ORDER("mw");
    EXPECT(test_join(waiter), 0);
}

TEST_EVERY_KIND(ends_with_the_code_of_an_interrupt)
{
    weft_fiber_t waiter = park(scene);
    EXPECT(weft_interrupt(waiter, EIO), 0);
    EXPECT(test_join(waiter), -EIO);
    waiter = park(scene);
    EXPECT(call_in_interrupt(interrupt_fiber, &waiter), 0);
    EXPECT(test_join(waiter), -EINTR);
    finish(scene);
}

static int wait_twice(void *arg)
{
    struct scene *scene = arg;
    EXPECT(wait_once(scene), -EINTR);
    return wait_once(scene);
}

TEST_EVERY_KIND(gets_a_pending_interrupt_once)
{
    weft_fiber_t waiter = start_call(wait_twice, scene, 0, 0);
    EXPECT(weft_interrupt(waiter, EINTR), 0);
    run_until_blocked(waiter);
    EXPECT(release(scene), 0);
    EXPECT(test_join(waiter), 0);
}

static int succeed_and_poll(void *arg)
{
    struct scene *scene = arg;
    EXPECT(wait_once(scene), 0);
    return weft_interrupt_pending();
}

TEST_EVERY_KIND(that_need_not_block_ignores_interrupt_and_shutdown)
{
    if (scene->kind == COND) {
        return; /* it always blocks */
    }
    EXPECT(release(scene), 0);
    weft_fiber_t waiter = start_call(succeed_and_poll, scene, 0, 0);
    EXPECT(weft_interrupt(waiter, EINTR), 0);
    EXPECT(weft_shutdown(waiter, true), 0);
    EXPECT(test_join(waiter), EINTR);
}

TEST_KINDS_BELOW(GROUP, that_has_won_keeps_a_later_interrupt_pending)
{
    weft_fiber_t waiter = park_call(succeed_and_poll, scene, 0, 0);
    EXPECT(release(scene), 0);
    EXPECT(weft_interrupt(waiter, EINTR), 0);
    EXPECT(test_join(waiter), EINTR);
}

TEST_EVERY_KIND(that_has_failed_takes_nothing)
{
    weft_fiber_t loser = park(scene);
    EXPECT(weft_interrupt(loser, EINTR), 0);
    EXPECT(release(scene), 0);
    EXPECT(test_join(loser), -EINTR);
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_fiber), scene->kind == COND ? -ETIMEDOUT : 0);
}

TEST_KINDS_BELOW(JOIN, that_has_failed_is_passed_over)
{
    weft_fiber_t first = park(scene);
    weft_fiber_t second = park(scene);
    weft_fiber_t third = park(scene);
    EXPECT(weft_interrupt(first, EINTR), 0);
    EXPECT(weft_shutdown(second, true), 0);
    EXPECT(release(scene), 0);
    EXPECT(test_join(first), -EINTR);
    EXPECT(test_join(second), -ECANCELED);
    EXPECT(test_join(third), 0);
}

static int wait_through_shutdown(void *arg)
{
    struct scene *scene = arg;
    EXPECT(wait_once(scene), -ECANCELED);
    EXPECT(wait_once(scene), -ECANCELED);
    EXPECT(weft_shutdown(weft_self(), false), 0);
    return wait_once(scene);
}

TEST_EVERY_KIND(is_cancelled_until_shutdown_is_off)
{
    weft_fiber_t waiter = park_call(wait_through_shutdown, scene, 0, 0);
    EXPECT(weft_shutdown(waiter, true), 0);
    run_until_blocked(waiter);
    EXPECT(release(scene), 0);
    EXPECT(test_join(waiter), 0);
}

static int ignore_shutdown(void *scene)
{
    while (wait_once(scene) != 0) {
    }
    return 0;
}

TEST_EVERY_KIND(that_ignores_shutdown_starves_nobody)
{
    weft_fiber_t stubborn = park_call(ignore_shutdown, scene, 0, WEFT_PRIORITY_MAX);
    EXPECT(weft_shutdown(stubborn, true), 0);
    EXPECT(test_join(start_call(do_nothing, NULL, 0, WEFT_PRIORITY_MIN)), 0);
    EXPECT(weft_shutdown(stubborn, false), 0);
    while (weft_fiber_state(stubborn) != WEFT_DONE) {
        EXPECT(release(scene), 0);
        if (scene->kind != COND) {
            break; /* only a signal is forgotten while the fiber is between two waits */
        }
        EXPECT(weft_sleep(SHORT_US), 0);
    }
    EXPECT(test_join(stubborn), 0);
}

static void release_and_join(struct scene *scene, const weft_fiber_t *waiters, size_t count)
{
    for (size_t i = 0; i < (scene->kind < MUTEX ? count : 1); i++) {
        EXPECT(release(scene), 0);
        test_settle();
    }
    for (size_t i = 0; i < count; i++) {
        EXPECT(test_join(waiters[i]), 0);
    }
}

TEST_KINDS_BELOW(JOIN, is_served_by_priority_then_arrival)
{
    static const int priorities[] = {0, -2, 3, 0, 3, -2};
    weft_fiber_t waiters[COUNT_OF(priorities)];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        waiters[i] = park_call(wait_once, scene, (char)('a' + i), priorities[i]);
    }
    release_and_join(scene, waiters, COUNT_OF(waiters));
    CHECK_ORDER("ceadbf");
}

TEST_KINDS_BELOW(JOIN, follows_a_change_of_priority)
{
    weft_fiber_t waiters[4];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        waiters[i] = park_call(wait_once, scene, (char)('a' + i), 0);
    }
    EXPECT(weft_set_priority(waiters[0], -1), 0);
    EXPECT(weft_set_priority(waiters[3], 1), 0);
    EXPECT(weft_set_priority(waiters[2], 1), 0);
    release_and_join(scene, waiters, COUNT_OF(waiters));
    CHECK_ORDER("dcba");
}

TEST_KINDS_BELOW(MUTEX, is_released_from_an_interrupt_or_a_callback)
{
    weft_fiber_t waiter = park(scene);
    EXPECT(call_in_interrupt(release, scene), 0);
    EXPECT(test_join(waiter), 0);
    waiter = park(scene);
    EXPECT(call_in_callback(release, scene), 0);
    EXPECT(test_join(waiter), 0);
}

TEST_KINDS_BELOW(COND, without_waiting_works_anywhere)
{
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_interrupt), -ETIMEDOUT);
    EXPECT(release(scene), 0);
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_interrupt), 0);
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_callback), -ETIMEDOUT);
    EXPECT(release(scene), 0);
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_callback), 0);
    finish(scene);
}

#if WEFT_CHECKS
static int wait_in_critical_section(void *scene)
{
    weft_critical_t earlier = weft_critical_enter();
    int result = wait_once(scene);
    weft_critical_leave(earlier);
    return result;
}

TEST_EVERY_KIND(in_a_critical_section_is_refused)
{
    EXPECT(call_in_fiber(wait_in_critical_section, scene), -EPERM);
    EXPECT(priority_of(weft_self()), 0);
    finish(scene);
}

TEST_EVERY_KIND(outside_a_fiber_is_refused)
{
    weft_fiber_t waiter = park(scene);
    if (WEFT_PORT_HAS_ISRS || scene->kind < MUTEX) { /* a thread may wait for a lock */
        EXPECT(call_in_interrupt(wait_once, scene), -EPERM);
    }
    EXPECT(call_in_callback(wait_once, scene), -EPERM);
    EXPECT(release(scene), 0);
    EXPECT(test_join(waiter), 0);
}
#endif

static int wait_and_free(void *arg)
{
    struct scene *scene = arg;
    int result = wait_once(scene);
    poison(&scene->objects, sizeof scene->objects);
    return result;
}

TEST_EVERY_KIND(lets_the_last_user_free_the_object)
{
    weft_fiber_t waiter = park_call(wait_and_free, scene, 0, WEFT_PRIORITY_MAX);
    EXPECT(scene->kind < MUTEX ? call_in_interrupt(release, scene) : release(scene), 0);
    EXPECT(test_join(waiter), 0);
    test_settle();
    EXPECT(is_poisoned(&scene->objects, sizeof scene->objects), true);
}

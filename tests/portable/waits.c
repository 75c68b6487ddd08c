/* The rules that all waits share, each tried on every kind of wait. */
#include "wait_scene.h"

#define TEST_KINDS_BELOW(end, name)                                                                \
    static void name(struct scene *scene);                                                         \
    TEST(wait_##name)                                                                              \
    {                                                                                              \
        scene_try_kinds_below(end, name);                                                          \
    }                                                                                              \
    static void name(struct scene *scene)
#define TEST_EVERY_KIND(name) TEST_KINDS_BELOW(KINDS, name)

static weft_fiber_t park(struct scene *scene)
{
    return park_call(scene_wait, scene, 0, 0);
}

static int wait_until(struct scene *scene, weft_deadline_t deadline,
                      int (*place)(call_t call, void *object))
{
    weft_deadline_t usual = scene->deadline;
    scene->deadline = deadline;
    int result = place(scene_wait, scene);
    scene->deadline = usual;
    return result;
}

/* Shows that the objects are intact. */
static void finish(struct scene *scene)
{
    weft_fiber_t waiter = park(scene);
    EXPECT(scene_release(scene), 0);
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
    weft_fiber_t trier = start_call(scene_wait, scene, 'a', 0);
    weft_fiber_t other = start_call(do_nothing, NULL, 'b', 0);
    EXPECT(test_join(trier), -ETIMEDOUT);
    test_join(other);
    CHECK_ORDER("ab");
    scene->deadline = usual;
    finish(scene);
}

TEST_KINDS_BELOW(GROUP, is_released_without_a_switch)
{
    weft_fiber_t waiter = park_call(scene_wait, scene, 'w', WEFT_PRIORITY_MAX);
    EXPECT(scene_release(scene), 0);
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
    EXPECT(scene_wait(scene), -EINTR);
    return scene_wait(scene);
}

TEST_EVERY_KIND(gets_a_pending_interrupt_once)
{
    weft_fiber_t waiter = start_call(wait_twice, scene, 0, 0);
    EXPECT(weft_interrupt(waiter, EINTR), 0);
    run_until_blocked(waiter);
    EXPECT(scene_release(scene), 0);
    EXPECT(test_join(waiter), 0);
}

static int succeed_and_poll(void *arg)
{
    struct scene *scene = arg;
    EXPECT(scene_wait(scene), 0);
    return weft_interrupt_pending();
}

TEST_EVERY_KIND(that_need_not_block_ignores_interrupt_and_shutdown)
{
    if (scene->kind == COND) {
        return; /* it always blocks */
    }
    EXPECT(scene_release(scene), 0);
    weft_fiber_t waiter = start_call(succeed_and_poll, scene, 0, 0);
    EXPECT(weft_interrupt(waiter, EINTR), 0);
    EXPECT(weft_shutdown(waiter, true), 0);
    EXPECT(test_join(waiter), EINTR);
}

TEST_KINDS_BELOW(GROUP, that_has_won_keeps_a_later_interrupt_pending)
{
    weft_fiber_t waiter = park_call(succeed_and_poll, scene, 0, 0);
    EXPECT(scene_release(scene), 0);
    EXPECT(weft_interrupt(waiter, EINTR), 0);
    EXPECT(test_join(waiter), EINTR);
}

TEST_EVERY_KIND(that_has_failed_takes_nothing)
{
    weft_fiber_t loser = park(scene);
    EXPECT(weft_interrupt(loser, EINTR), 0);
    EXPECT(scene_release(scene), 0);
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
    EXPECT(scene_release(scene), 0);
    EXPECT(test_join(first), -EINTR);
    EXPECT(test_join(second), -ECANCELED);
    EXPECT(test_join(third), 0);
}

static int wait_through_shutdown(void *arg)
{
    struct scene *scene = arg;
    EXPECT(scene_wait(scene), -ECANCELED);
    EXPECT(scene_wait(scene), -ECANCELED);
    EXPECT(weft_shutdown(weft_self(), false), 0);
    return scene_wait(scene);
}

TEST_EVERY_KIND(is_cancelled_until_shutdown_is_off)
{
    weft_fiber_t waiter = park_call(wait_through_shutdown, scene, 0, 0);
    EXPECT(weft_shutdown(waiter, true), 0);
    run_until_blocked(waiter);
    EXPECT(scene_release(scene), 0);
    EXPECT(test_join(waiter), 0);
}

static int ignore_shutdown(void *scene)
{
    while (scene_wait(scene) != 0) {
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
        EXPECT(scene_release(scene), 0);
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
        EXPECT(scene_release(scene), 0);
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
        waiters[i] = park_call(scene_wait, scene, (char)('a' + i), priorities[i]);
    }
    release_and_join(scene, waiters, COUNT_OF(waiters));
    CHECK_ORDER("ceadbf");
}

TEST_KINDS_BELOW(JOIN, follows_a_change_of_priority)
{
    weft_fiber_t waiters[4];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        waiters[i] = park_call(scene_wait, scene, (char)('a' + i), 0);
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
    EXPECT(call_in_interrupt(scene_release, scene), 0);
    EXPECT(test_join(waiter), 0);
    waiter = park(scene);
    EXPECT(call_in_callback(scene_release, scene), 0);
    EXPECT(test_join(waiter), 0);
}

TEST_KINDS_BELOW(COND, without_waiting_works_anywhere)
{
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_interrupt), -ETIMEDOUT);
    EXPECT(scene_release(scene), 0);
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_interrupt), 0);
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_callback), -ETIMEDOUT);
    EXPECT(scene_release(scene), 0);
    EXPECT(wait_until(scene, WEFT_NO_WAIT, call_in_callback), 0);
    finish(scene);
}

#if WEFT_CHECKS
static int wait_in_critical_section(void *scene)
{
    weft_critical_t earlier = weft_critical_enter();
    int result = scene_wait(scene);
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
        EXPECT(call_in_interrupt(scene_wait, scene), -EPERM);
    }
    EXPECT(call_in_callback(scene_wait, scene), -EPERM);
    EXPECT(scene_release(scene), 0);
    EXPECT(test_join(waiter), 0);
}
#endif

static int wait_and_free(void *arg)
{
    struct scene *scene = arg;
    int result = scene_wait(scene);
    poison(&scene->objects, sizeof scene->objects);
    return result;
}

TEST_EVERY_KIND(lets_the_last_user_free_the_object)
{
    weft_fiber_t waiter = park_call(wait_and_free, scene, 0, WEFT_PRIORITY_MAX);
    EXPECT(scene->kind < MUTEX ? call_in_interrupt(scene_release, scene) : scene_release(scene), 0);
    EXPECT(test_join(waiter), 0);
    test_settle();
    EXPECT(is_poisoned(&scene->objects, sizeof scene->objects), true);
}

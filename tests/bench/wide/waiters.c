/* Calls that wait or wake, with few and with many objects. Waiters have mixed priorities and random
 * deadlines. A figure is the cost for each fiber or timer affected, its two switches included. */
#include "wide.h"

#include <stdlib.h>

#define ODD_SIZE 13U

static weft_sem_t sem;
static weft_mutex_t mutex;
static weft_cond_t cond;
static weft_rwlock_t rwlock;
static weft_chan_t chan;
static weft_events_t events;
static weft_pool_t pool;

static void *take_permits(void *index)
{
    fibers[(size_t)index] = weft_self();
    while (weft_sem_take(&sem, distant()) != -ECANCELED) {
        served++;
    }
    return NULL;
}

static void give_permits(size_t size)
{
    for (size_t i = 0; i < size; i++) {
        weft_sem_give(&sem);
    }
    weft_yield();
}

static double sem_give(size_t size)
{
    return time_waiters(take_permits, give_permits, size);
}
WIDE(sem_give);

static void interrupt_each(size_t size)
{
    for (size_t i = 0; i < size; i++) {
        weft_interrupt(fibers[i], EINTR);
    }
    weft_yield();
}

static double interrupt(size_t size)
{
    return time_waiters(take_permits, interrupt_each, size);
}
WIDE(interrupt);

static void reprioritise_some(size_t size)
{
    for (size_t i = 0; i < size; i++) {
        weft_fiber_t fiber = fibers[bench_random((uint32_t)size)];
        served += weft_set_priority(fiber, (int)bench_random(7) - 3) == 0;
    }
}

static double set_priority(size_t size)
{
    return time_waiters(take_permits, reprioritise_some, size);
}
WIDE(set_priority);

static void wake_while_suspended(size_t size)
{
    for (size_t i = 0; i < size; i++) {
        weft_suspend(fibers[i]);
    }
    weft_sem_give_many(&sem, (uint32_t)size);
    for (size_t i = 0; i < size; i++) {
        weft_resume(fibers[i]);
    }
    weft_yield();
}

static double suspend_waiter(size_t size)
{
    return time_waiters(take_permits, wake_while_suspended, size);
}
WIDE(suspend_waiter);

/* From the last, which is the worst order for a queue that is linked one way. */
static void suspend_once_ready(size_t size)
{
    weft_sem_give_many(&sem, (uint32_t)size);
    for (size_t i = size; i-- != 0;) {
        weft_suspend(fibers[i]);
    }
    for (size_t i = 0; i < size; i++) {
        weft_resume(fibers[i]);
    }
    weft_yield();
}

static double suspend_ready(size_t size)
{
    return time_waiters(take_permits, suspend_once_ready, size);
}
WIDE(suspend_ready);

static void *contend_for_mutex(void *unused)
{
    (void)unused;
    while (weft_sem_take(&sem, WEFT_FOREVER) == 0) {
        BENCH_CHECK(weft_mutex_lock_until(&mutex, distant()) == 0);
        served++;
        weft_mutex_unlock(&mutex);
    }
    return NULL;
}

static void *return_at_once(void *unused)
{
    return unused;
}

static void hold_mutex(size_t size)
{
    weft_mutex_lock(&mutex);
    weft_sem_give_many(&sem, (uint32_t)size);
    /* A yield would not let in those below the priority that this fiber inherits. */
    bench_join(bench_spawn(return_at_once, NULL, WEFT_PRIORITY_MIN));
    weft_mutex_unlock(&mutex);
    weft_yield();
}

static double mutex_handover(size_t size)
{
    return time_waiters(contend_for_mutex, hold_mutex, size);
}
WIDE(mutex_handover);

static void *await_condition(void *unused)
{
    (void)unused;
    weft_mutex_lock(&mutex);
    while (weft_cond_wait(&cond, &mutex, distant()) == 0) {
        served++;
    }
    weft_mutex_unlock(&mutex);
    return NULL;
}

static void broadcast(size_t unused)
{
    (void)unused;
    weft_cond_broadcast(&cond);
    weft_yield();
}

static double cond_broadcast(size_t size)
{
    return time_waiters(await_condition, broadcast, size);
}
WIDE(cond_broadcast);

static void *read_or_write(void *index)
{
    while (weft_sem_take(&sem, WEFT_FOREVER) == 0) {
        int result = (size_t)index % 10 == 9 ? weft_rwlock_write(&rwlock, distant())
                                             : weft_rwlock_read(&rwlock, distant());
        served += result == 0;
        weft_rwlock_unlock(&rwlock);
    }
    return NULL;
}

static void hold_rwlock(size_t size)
{
    weft_rwlock_write(&rwlock, WEFT_FOREVER);
    weft_sem_give_many(&sem, (uint32_t)size);
    weft_yield();
    weft_rwlock_unlock(&rwlock);
    weft_yield();
}

static double rwlock_handover(size_t size)
{
    return time_waiters(read_or_write, hold_rwlock, size);
}
WIDE(rwlock_handover);

static void *receive(void *unused)
{
    (void)unused;
    char item[ODD_SIZE];
    while (weft_chan_recv(&chan, item, distant()) == 0) {
        served += item[ODD_SIZE - 1] == '!';
    }
    return NULL;
}

static void send_to_each(size_t size)
{
    for (size_t i = 0; i < size; i++) {
        weft_chan_send(&chan, "odd message!!", WEFT_FOREVER);
    }
    weft_yield();
}

static double chan_send(size_t size)
{
    weft_chan_init(&chan, NULL, ODD_SIZE, 0);
    return time_waiters(receive, send_to_each, size);
}
WIDE(chan_send);

static void *select_one_of_three(void *unused)
{
    (void)unused;
    char item[ODD_SIZE];
    weft_case_t cases[] = {weft_case_take(&sem), weft_case_recv(&chan, item),
                           weft_case_events(&events, 1, WEFT_EVENTS_ANY, NULL)};
    while (weft_select(cases, 3, distant()) == 1) {
        served++;
    }
    return NULL;
}

static double select_waiters(size_t size)
{
    weft_chan_init(&chan, NULL, ODD_SIZE, 0);
    return time_waiters(select_one_of_three, send_to_each, size);
}
WIDE(select_waiters);

static void *await_flag(void *index)
{
    uint32_t flag = 1U << (size_t)index % 32;
    while (weft_events_wait(&events, flag, WEFT_EVENTS_ALL, NULL, distant()) == 0) {
        served++;
    }
    return NULL;
}

static void pulse_flags(size_t unused)
{
    (void)unused;
    weft_events_set(&events, UINT32_MAX);
    weft_events_clear(&events, UINT32_MAX);
    weft_yield();
}

static double events_wake(size_t size)
{
    return time_waiters(await_flag, pulse_flags, size);
}
WIDE(events_wake);

static void *await_all_flags(void *unused)
{
    (void)unused;
    BENCH_CHECK(weft_events_wait(&events, 3, WEFT_EVENTS_ALL, NULL, distant()) == -ECANCELED);
    return NULL;
}

static void pulse_one_flag(size_t size)
{
    weft_events_set(&events, 1);
    served += weft_events_clear(&events, 1) * size;
}

static double events_examine(size_t size)
{
    return time_waiters(await_all_flags, pulse_one_flag, size);
}
WIDE(events_examine);

static void *contend_for_block(void *unused)
{
    (void)unused;
    void *block;
    while (weft_sem_take(&sem, WEFT_FOREVER) == 0 &&
           weft_pool_alloc(&pool, &block, distant()) == 0) {
        served += weft_pool_free(&pool, block) == 0;
    }
    return NULL;
}

static void hold_block(size_t size)
{
    void *block;
    weft_pool_alloc(&pool, &block, WEFT_NO_WAIT);
    weft_sem_give_many(&sem, (uint32_t)size);
    weft_yield();
    weft_pool_free(&pool, block);
    weft_yield();
}

static double pool_handover(size_t size)
{
    static _Alignas(WEFT_POOL_ALIGN) char memory[WEFT_POOL_SIZE(1, ODD_SIZE)];
    BENCH_CHECK(weft_pool_init(&pool, memory, sizeof memory, ODD_SIZE) == 1);
    return time_waiters(contend_for_block, hold_block, size);
}
WIDE(pool_handover);

static void count_destruction(void *value)
{
    served += value == &served;
}

static void *live_until_shutdown(void *unused)
{
    (void)unused;
    static weft_local_t key = WEFT_LOCAL_INIT(count_destruction);
    weft_local_set(&key, &served);
    weft_sleep_until(distant());
    return weft_local_get(&key);
}

/* Spawn into a group, local storage, sleep, shut all down, wait for all. */
static double group_life(size_t size)
{
    if (!bench_has_stacks(size)) {
        return BENCH_ABSENT;
    }
    size_t rounds = rounds_for(size);
    for (size_t round = 0; round <= rounds; round++) {
        if (round == 1) { /* the first has paid for the stacks' pages */
            served = 0;
            bench_begin();
        }
        bench_crowd_begin(live_until_shutdown, size, true);
        bench_crowd_end();
    }
    double cost = bench_end(rounds * size);
    BENCH_CHECK(served == rounds * size);
    return cost;
}
WIDE(group_life);

/* For each case: one select among `size` semaphores, which blocks and is woken by a random one. */
static void *give_one_of(void *sems)
{
    while (weft_sem_take(&sem, WEFT_FOREVER) == 0) {
        weft_sem_give((weft_sem_t *)sems + served);
    }
    return NULL;
}

static double select_cases(size_t size)
{
    if (!bench_has_stacks(size / 4)) {
        return BENCH_ABSENT;
    }
    weft_sem_t *sems = bench_allocate(size, sizeof *sems);
    weft_case_t *cases = bench_allocate(size, sizeof *cases);
    for (size_t i = 0; i < size; i++) {
        cases[i] = weft_case_take(&sems[i]);
    }
    weft_fiber_t giver = bench_spawn(give_one_of, sems, 0);
    size_t rounds = rounds_for(size);
    bench_begin();
    for (size_t round = 0; round < rounds; round++) {
        served = bench_random((uint32_t)size);
        weft_sem_give(&sem);
        BENCH_CHECK(weft_select(cases, size, distant()) == (int)served);
    }
    double cost = bench_end(rounds * size);
    weft_shutdown(giver, true);
    bench_join(giver);
    free(cases);
    free(sems);
    return cost;
}
WIDE(select_cases);

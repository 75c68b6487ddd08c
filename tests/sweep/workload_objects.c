/* The calls on objects and fibers. Every kind of wait comes with one waiter and with many of mixed
 * priority, ended in every way, from a fiber and from an interrupt. */
#include "workloads.h"

#include <bare_metal.h>

struct item {
    uint32_t words[4];
};

WEFT_POOL(pool, 1, 16);

static weft_sem_t sem, other_sem;
static weft_chan_t chan;
static struct item buffer[2], item;
static weft_stream_t stream;
static char ring[256], bytes[sizeof ring];
static weft_events_t events;
static weft_mutex_t mutex;
static weft_cond_t cond;
static weft_rwlock_t rwlock;
static weft_group_t group;
static void *block;

static weft_deadline_t deadline;
static weft_fiber_t waiters[MANY];
static size_t waiter_count;
static size_t ended;

/* What makes a wait block. */

static void open_rendezvous(void)
{
    weft_chan_init(&chan, NULL, sizeof item, 0);
}

static void open_buffer(void)
{
    weft_chan_init(&chan, buffer, sizeof item, 2);
}

static void fill_buffer(void)
{
    open_buffer();
    while (weft_chan_send(&chan, &item, WEFT_NO_WAIT) == 0) {
    }
}

static void open_stream(void)
{
    weft_stream_init(&stream, ring, sizeof ring, sizeof ring / 2);
}

static void fill_stream(void)
{
    open_stream();
    weft_stream_advance(&stream, sizeof ring, 0);
}

static void hold_mutex(void)
{
    weft_mutex_lock(&mutex);
}

static void hold_to_write(void)
{
    weft_rwlock_write(&rwlock, WEFT_FOREVER);
}

static void hold_to_read(void)
{
    weft_rwlock_read(&rwlock, WEFT_FOREVER);
}

static void empty_pool(void)
{
    weft_pool_alloc(&pool, &block, WEFT_NO_WAIT);
}

static void *be_member(void *unused)
{
    weft_sem_take(&other_sem, WEFT_FOREVER);
    return unused;
}

static void add_member(void)
{
    weft_group_init(&group);
    EXPECT(weft_group_spawn(&group, NULL, be_member, NULL, NULL) == 0);
}

/* The waits. `turn` counts the waiters. */

static int select_with(weft_case_t choice)
{
    weft_case_t cases[] = {weft_case_take(&other_sem), choice};
    return weft_select(cases, 2, deadline);
}

static int take(size_t turn)
{
    return turn % 3 == 1 ? select_with(weft_case_take(&sem)) : weft_sem_take(&sem, deadline);
}

static int send(size_t turn)
{
    return turn % 3 == 1 ? select_with(weft_case_send(&chan, &item))
                         : weft_chan_send(&chan, &item, deadline);
}

static int receive(size_t turn)
{
    return turn % 3 == 1 ? select_with(weft_case_recv(&chan, &item))
                         : weft_chan_recv(&chan, &item, deadline);
}

static int send_either_way(size_t turn)
{
    return turn % 2 == 0 ? weft_chan_send_front(&chan, &item, deadline) : send(turn);
}

static int peek_or_receive(size_t turn)
{
    return turn % 4 != 3 ? weft_chan_peek(&chan, &item, deadline) : receive(turn);
}

/* An end takes one call at a time, so the others select. */
static int read_bytes(size_t turn)
{
    return turn == 0 ? weft_stream_read(&stream, bytes, sizeof bytes, deadline)
                     : select_with(weft_case_stream_readable(&stream));
}

static int write_bytes(size_t turn)
{
    return turn == 0 ? weft_stream_write(&stream, bytes, sizeof bytes, deadline)
                     : select_with(weft_case_stream_writable(&stream));
}

static int await_flags(size_t turn)
{
    uint32_t mask = 3U << turn % 5;
    unsigned mode = turn % 4;
    uint32_t matched;
    return turn % 3 == 1 ? select_with(weft_case_events(&events, mask, mode, &matched))
                         : weft_events_wait(&events, mask, mode, &matched, deadline);
}

static int lock(size_t turn)
{
    (void)turn;
    int result = weft_mutex_lock_until(&mutex, deadline);
    if (result == 0) {
        weft_mutex_unlock(&mutex);
    }
    return result;
}

static int await_signal(size_t turn)
{
    (void)turn;
    weft_mutex_lock(&mutex);
    int result = weft_cond_wait(&cond, &mutex, deadline);
    weft_mutex_unlock(&mutex);
    return result;
}

static int read_or_write(size_t turn)
{
    int result = (turn % 5 == 0 ? weft_rwlock_write : weft_rwlock_read)(&rwlock, deadline);
    if (result == 0) {
        weft_rwlock_unlock(&rwlock);
    }
    return result;
}

static int allocate(size_t turn)
{
    (void)turn;
    void *own;
    int result = weft_pool_alloc(&pool, &own, deadline);
    return result == 0 ? weft_pool_free(&pool, own) : result;
}

static int await_group(size_t turn)
{
    (void)turn;
    return weft_group_wait(&group, deadline);
}

/* What ends them. */

static void give_one(void)
{
    weft_sem_give(&sem);
}

static void give_many(void)
{
    weft_sem_give_many(&sem, MANY);
}

static void send_one(void)
{
    weft_chan_send(&chan, &item, WEFT_NO_WAIT);
}

static void receive_one(void)
{
    weft_chan_recv(&chan, &item, WEFT_NO_WAIT);
}

static void close_channel(void)
{
    weft_chan_close(&chan);
}

static void overwrite_often(void)
{
    for (int i = 0; i < MANY / 2; i++) {
        weft_chan_overwrite(&chan, &item);
    }
}

static void reset_channel(void)
{
    weft_chan_reset(&chan);
}

static void write_and_overrun(void)
{
    weft_stream_write(&stream, bytes, sizeof bytes / 2, WEFT_NO_WAIT);
    weft_stream_advance(&stream, sizeof ring, 1);
}

static void consume_all(void)
{
    const void *span;
    weft_stream_consume(&stream, (size_t)weft_stream_peek(&stream, &span, WEFT_NO_WAIT));
}

static void set_flags(void)
{
    weft_events_set(&events, 0x2aU);
    weft_events_set(&events, 0x55U);
    weft_events_wait(&events, UINT32_MAX, WEFT_EVENTS_CONSUME, NULL, WEFT_NO_WAIT);
}

static void look_at_flags(void)
{
    static uint32_t calls;
    weft_events_get(&events);
    board_one_shot_start(BOARD_TIMER, 3U + calls++ % 5U);
}

/* An interrupt that lands in a pause of the set completes it. */
static void set_flags_under_fire(void)
{
    board_irq_attach(BOARD_TIMER_IRQ, look_at_flags);
    board_one_shot_start(BOARD_TIMER, 4);
    set_flags();
    board_one_shot_stop(BOARD_TIMER);
}

static void signal_one(void)
{
    weft_cond_signal(&cond);
}

static void signal_all(void)
{
    weft_cond_broadcast(&cond);
}

static void unlock_mutex(void)
{
    weft_mutex_unlock(&mutex);
}

static void unlock_rwlock(void)
{
    weft_rwlock_unlock(&rwlock);
}

static void free_block(void)
{
    weft_pool_free(&pool, block);
}

static void end_members(void)
{
    weft_group_shutdown(&group);
}

static const struct workload {
    void (*prepare)(void);
    int (*wait)(size_t turn);
    void (*release)(void);
    bool from_interrupt_too;
} workloads[] = {
    {NULL, take, give_one, true},
    {NULL, take, give_many, true},
    {open_rendezvous, receive, send_one, true},
    {open_buffer, receive, send_one, true},
    {open_buffer, receive, close_channel, true},
    {open_rendezvous, send, receive_one, true},
    {fill_buffer, send, receive_one, true},
    {fill_buffer, send, close_channel, true},
    {open_buffer, peek_or_receive, overwrite_often, true},
    {fill_buffer, send_either_way, reset_channel, true},
    {open_stream, read_bytes, write_and_overrun, true},
    {fill_stream, write_bytes, consume_all, true},
    {NULL, await_flags, set_flags, true},
    {NULL, await_flags, set_flags_under_fire, false},
    {hold_mutex, lock, unlock_mutex, false},
    {NULL, await_signal, signal_one, true},
    {NULL, await_signal, signal_all, true},
    {hold_to_write, read_or_write, unlock_rwlock, false},
    {hold_to_read, read_or_write, unlock_rwlock, false},
    {empty_pool, allocate, free_block, true},
    {add_member, await_group, end_members, true},
};

static const struct workload *workload;

/* What happens to the waiters just before the release. */
enum upset { NOTHING, NEW_PRIORITIES, SOME_INTERRUPTED, ALL_EXPIRED, UPSETS };

/* The waiters' priorities lie within 3 of this. */
static int middle;

static int priority_for(size_t turn)
{
    static const int8_t priorities[MANY] = {-1, -3, -3, 0, -2, 1, 1, -1, 2, 1, 3, -3};
    return middle + priorities[turn % MANY];
}

static void *run_waiter(void *turn)
{
    workload->wait((size_t)turn);
    ended++;
    return NULL;
}

static void set_own_priority(int priority)
{
    EXPECT(weft_set_priority(weft_self(), priority) == 0);
}

static void upset_waiters(enum upset upset)
{
    if (upset == ALL_EXPIRED) {
        set_own_priority(middle + 3); /* so that they are still in their queues */
        weft_sleep_until(deadline);
    }
    for (size_t i = 0; i < waiter_count; i++) {
        if (upset == NEW_PRIORITIES) {
            weft_set_priority(waiters[i], priority_for(i + 5));
        } else if (upset == SOME_INTERRUPTED && i % 4 != 3) {
            weft_interrupt(waiters[i], EINTR);
        }
    }
}

static void run_workload(size_t count, enum upset upset, bool from_interrupt)
{
    weft_sem_init(&sem, 0);
    weft_events_init(&events, 0);
    deadline = upset == NOTHING ? WEFT_FOREVER : weft_after(TICK_US);
    waiter_count = count;
    ended = 0;
    if (workload->prepare != NULL) {
        workload->prepare();
    }
    for (size_t i = 0; i < count; i++) {
        weft_options_t options = {.priority = (int8_t)priority_for(i), .joinable = true};
        EXPECT(weft_spawn(&waiters[i], run_waiter, (void *)i, &options) == 0);
        weft_yield();
    }
    EXPECT(ended == 0 || workload->prepare == hold_to_read);
    upset_waiters(upset);
    if (from_interrupt && workload->from_interrupt_too) {
        board_interrupt(workload->release);
    } else {
        workload->release();
    }
    set_own_priority(WEFT_PRIORITY_MIN);
    for (size_t i = 0; i < count; i++) {
        weft_shutdown(waiters[i], true);
    }
    for (size_t i = 0; i < count; i++) {
        EXPECT(weft_join(waiters[i], NULL) == 0);
    }
    EXPECT(ended == count);
    weft_yield(); /* urgent waiters may have ended before the member of the group */
}

void run_every_wait(int middle_priority)
{
    middle = middle_priority;
    for (workload = workloads; workload < workloads + sizeof workloads / sizeof *workloads;
         workload++) {
        for (int upset = NOTHING; upset < UPSETS; upset++) {
            run_workload(1, (enum upset)upset, false);
            run_workload(1, (enum upset)upset, true);
            run_workload(MANY, (enum upset)upset, upset % 2 != 0);
        }
    }
}

void use_without_blocking(void)
{
    weft_interrupt(weft_self(), EINTR);
    weft_interrupt_pending();
    EXPECT(weft_sleep(TICK_US) == -EINTR);
    weft_interrupt_clear();
    weft_shutdown_requested();
    weft_sem_init_max(&sem, 1, 1);
    EXPECT(weft_sem_give(&sem) == -EOVERFLOW);
    weft_sem_count(&sem);
    weft_sem_try_take(&sem);
    weft_events_clear(&events, 1);
    fill_buffer();
    while (weft_chan_count(&chan) != 0) {
        receive_one();
    }
    weft_mutex_init_recursive(&mutex);
    hold_mutex();
    hold_mutex();
    unlock_mutex();
    unlock_mutex();
}

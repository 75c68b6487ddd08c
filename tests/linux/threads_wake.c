/* Every kind of wait, ended by every cause, from another vCPU and from a plain thread. */
#include "crew.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/io.h>

#define ITEM 42
#define POISON 0xa5

/* All that a waker may touch. */
struct objects {
    weft_sem_t sem;
    weft_chan_t chan;
    int slot;
    weft_events_t events;
    weft_pool_t pool;
    void *block;
    _Alignas(WEFT_POOL_ALIGN) char blocks[WEFT_POOL_SIZE(1, 1)];
    weft_mutex_t mutex;
    weft_cond_t cond;
    bool signalled;
    weft_rwlock_t rwlock;
    weft_group_t group;
    weft_fiber_t child;
};

/* `hold` makes `wait` block, and the same caller's `release` then lets it succeed. */
struct kind {
    void (*hold)(struct objects *);
    int (*wait)(struct objects *, weft_deadline_t);
    void (*release)(struct objects *);
    bool needs_fiber;
};

static void hold_nothing(struct objects *objects)
{
    (void)objects;
}

static int take(struct objects *objects, weft_deadline_t deadline)
{
    return weft_sem_take(&objects->sem, deadline);
}

static void give(struct objects *objects)
{
    CHECK_OK(weft_sem_give(&objects->sem));
}

static int receive(struct objects *objects, weft_deadline_t deadline)
{
    int item = 0;
    int result = weft_chan_recv(&objects->chan, &item, deadline);
    CHECK_EQ(item, result == 0 ? ITEM : 0);
    return result;
}

static int send_item(struct objects *objects, weft_deadline_t deadline)
{
    return weft_chan_send(&objects->chan, &(int){ITEM}, deadline);
}

static void fill(struct objects *objects)
{
    CHECK_OK(send_item(objects, WEFT_NO_WAIT));
}

static void empty(struct objects *objects)
{
    CHECK_OK(receive(objects, WEFT_NO_WAIT));
}

static int await_close(struct objects *objects, weft_deadline_t deadline)
{
    int result = receive(objects, deadline);
    CHECK(result != 0);
    return result == -EPIPE ? 0 : result;
}

static void close_chan(struct objects *objects)
{
    weft_chan_close(&objects->chan);
}

static int await_flags(struct objects *objects, weft_deadline_t deadline)
{
    uint32_t matched = 0;
    int result = weft_events_wait(&objects->events, 6, WEFT_EVENTS_ALL, &matched, deadline);
    CHECK_EQ(matched, result == 0 ? 6 : 0);
    return result;
}

static void set_flags(struct objects *objects)
{
    weft_events_set(&objects->events, 3);
    weft_events_set(&objects->events, 4);
}

static int select_any(struct objects *objects, weft_deadline_t deadline)
{
    int item = 0;
    weft_case_t cases[] = {weft_case_recv(&objects->chan, &item), weft_case_take(&objects->sem),
                           weft_case_events(&objects->events, 4, WEFT_EVENTS_ANY, NULL)};
    int result = weft_select(cases, COUNT_OF(cases), deadline);
    CHECK_EQ(item, result == 0 ? ITEM : 0);
    return result < 0 ? result : 0;
}

static void hold_block(struct objects *objects)
{
    CHECK_OK(weft_pool_alloc(&objects->pool, &objects->block, WEFT_NO_WAIT));
}

static int allocate(struct objects *objects, weft_deadline_t deadline)
{
    void *block = objects;
    int result = weft_pool_alloc(&objects->pool, &block, deadline);
    CHECK(block == (result == 0 ? objects->blocks : NULL));
    return result;
}

static void free_block(struct objects *objects)
{
    CHECK_OK(weft_pool_free(&objects->pool, objects->block));
}

static void hold_mutex(struct objects *objects)
{
    weft_mutex_lock(&objects->mutex);
}

static void unlock_mutex(struct objects *objects)
{
    weft_mutex_unlock(&objects->mutex);
}

static int pass_mutex(struct objects *objects, weft_deadline_t deadline)
{
    int result = weft_mutex_lock_until(&objects->mutex, deadline);
    if (result == 0) {
        unlock_mutex(objects);
    }
    return result;
}

static int await_signal(struct objects *objects, weft_deadline_t deadline)
{
    hold_mutex(objects);
    int result = objects->signalled ? 0 : weft_cond_wait(&objects->cond, &objects->mutex, deadline);
    CHECK(result != 0 || objects->signalled);
    unlock_mutex(objects);
    return result;
}

static void signal_cond(struct objects *objects)
{
    hold_mutex(objects);
    objects->signalled = true;
    weft_cond_signal(&objects->cond);
    unlock_mutex(objects);
}

static void hold_reading(struct objects *objects)
{
    CHECK_OK(weft_rwlock_read(&objects->rwlock, WEFT_NO_WAIT));
}

static void hold_writing(struct objects *objects)
{
    CHECK_OK(weft_rwlock_write(&objects->rwlock, WEFT_NO_WAIT));
}

static int lock_to_read(struct objects *objects, weft_deadline_t deadline)
{
    return weft_rwlock_read(&objects->rwlock, deadline);
}

static int lock_to_write(struct objects *objects, weft_deadline_t deadline)
{
    return weft_rwlock_write(&objects->rwlock, deadline);
}

static void unlock_rwlock(struct objects *objects)
{
    weft_rwlock_unlock(&objects->rwlock);
}

static void hold_member(struct objects *objects)
{
    CHECK_OK(weft_group_spawn(&objects->group, NULL, crew_take, &objects->sem, NULL));
}

static int await_group(struct objects *objects, weft_deadline_t deadline)
{
    return weft_group_wait(&objects->group, deadline);
}

static void hold_child(struct objects *objects)
{
    objects->child = crew_spawn(crew_here(), crew_take, &objects->sem);
}

static int join_child(struct objects *objects, weft_deadline_t deadline)
{
    return weft_join_until(objects->child, NULL, deadline);
}

static const struct kind kinds[] = {
    {hold_nothing, take, give, false},
    {hold_nothing, receive, fill, false},
    {fill, send_item, empty, false},
    {hold_nothing, await_close, close_chan, false},
    {hold_nothing, await_flags, set_flags, false},
    {hold_nothing, select_any, fill, false},
    {hold_nothing, select_any, give, false},
    {hold_nothing, select_any, set_flags, false},
    {hold_block, allocate, free_block, false},
    {hold_member, await_group, give, false},
    {hold_child, join_child, give, false},
    {hold_mutex, pass_mutex, unlock_mutex, true},
    {hold_nothing, await_signal, signal_cond, true},
    {hold_reading, lock_to_write, unlock_rwlock, true},
    {hold_writing, lock_to_read, unlock_rwlock, true},
};

/* One wait on the outpost, for objects that the test's own fiber holds. */
struct trial {
    const struct kind *kind;
    struct objects *objects;
    weft_deadline_t deadline;
    weft_fiber_t waiter;
    int first_result;
    bool retrying;
};

static struct outpost outpost;

/* Waits again after a failure, which must have taken nothing, and then reuses the memory. */
static void *wait_then_poison(void *arg)
{
    struct trial *trial = arg;
    trial->first_result = trial->kind->wait(trial->objects, trial->deadline);
    if (trial->first_result != 0) {
        CHECK(trial->first_result != -ETIMEDOUT || weft_now() >= trial->deadline.private_);
        CHECK_OK(weft_shutdown(weft_self(), false));
        WEFT_PUBLISH(trial->retrying, true);
        int result = trial->kind->wait(trial->objects, WEFT_FOREVER);
        if (result == -EINTR && trial->first_result == -ETIMEDOUT) {
            trial->first_result = result;
            result = trial->kind->wait(trial->objects, WEFT_FOREVER);
        }
        CHECK_OK(result);
    }
    memset(trial->objects, POISON, sizeof *trial->objects);
    return NULL;
}

static void begin(struct trial *trial, const struct kind *kind, weft_deadline_t deadline,
                  weft_entry_t waiter)
{
    struct objects *objects = calloc(1, sizeof *objects);
    CHECK(objects != NULL);
    CHECK_OK(weft_chan_init(&objects->chan, &objects->slot, sizeof objects->slot, 1));
    CHECK_EQ(weft_pool_init(&objects->pool, objects->blocks, sizeof objects->blocks, 1), 1);
    kind->hold(objects);
    *trial = (struct trial){.kind = kind, .objects = objects, .deadline = deadline};
    trial->waiter = crew_spawn(outpost.vcpu, waiter, trial);
}

/* Returns what the waiter did. */
static intptr_t end(const struct trial *trial)
{
    intptr_t result = test_join(trial->waiter);
    const unsigned char *bytes = (const unsigned char *)trial->objects;
    for (size_t i = 0; i < sizeof *trial->objects; i++) {
        CHECK_EQ(bytes[i], POISON);
    }
    free(trial->objects);
    return result;
}

static void *release(void *arg)
{
    const struct trial *trial = arg;
    trial->kind->release(trial->objects);
    return NULL;
}

static void *interrupt(void *arg)
{
    CHECK_OK(weft_interrupt(((const struct trial *)arg)->waiter, EINTR));
    return NULL;
}

static void *shut_down(void *arg)
{
    CHECK_OK(weft_shutdown(((const struct trial *)arg)->waiter, true));
    return NULL;
}

static void end_each_wait(weft_entry_t cause, bool from_thread, int expected)
{
    outpost_open(&outpost);
    for (const struct kind *kind = kinds; kind != kinds + COUNT_OF(kinds); kind++) {
        struct trial trial;
        begin(&trial, kind, cause != NULL ? WEFT_FOREVER : weft_after(200), wait_then_poison);
        crew_await_state(trial.waiter, WEFT_WAITING);
        if (from_thread && (cause != release || !kind->needs_fiber)) {
            crew_join(crew_thread(cause, &trial));
        } else if (cause != NULL) {
            cause(&trial);
        }
        if (cause != release) {
            AWAIT(WEFT_PEEK(trial.retrying));
            release(&trial);
        }
        end(&trial);
        CHECK_EQ(trial.first_result, expected);
    }
    outpost_close(&outpost);
}

TEST(threads_vcpu_satisfies_every_wait)
{
    end_each_wait(release, false, 0);
}

TEST(threads_plain_thread_satisfies_every_wait)
{
    end_each_wait(release, true, 0);
}

TEST(threads_vcpu_interrupts_every_wait)
{
    end_each_wait(interrupt, false, -EINTR);
}

TEST(threads_plain_thread_interrupts_every_wait)
{
    end_each_wait(interrupt, true, -EINTR);
}

TEST(threads_vcpu_shuts_down_every_wait)
{
    end_each_wait(shut_down, false, -ECANCELED);
}

TEST(threads_plain_thread_shuts_down_every_wait)
{
    end_each_wait(shut_down, true, -ECANCELED);
}

TEST(threads_every_wait_times_out)
{
    end_each_wait(NULL, false, -ETIMEDOUT);
}

RACE_TEST(threads_waiter_frees_the_object_at_once)
{
    outpost_open(&outpost);
    RACE
    {
        for (const struct kind *kind = kinds; kind != kinds + COUNT_OF(kinds); kind++) {
            struct trial trial;
            begin(&trial, kind, WEFT_FOREVER, wait_then_poison);
            crew_dither();
            release(&trial);
            end(&trial);
            CHECK_OK(trial.first_result);
        }
    }
    outpost_close(&outpost);
}

static bool interrupt_sent;

/* Returns how often the one interrupt showed. */
static void *count_interrupts(void *arg)
{
    const struct trial *trial = arg;
    wait_then_poison(arg);
    AWAIT(WEFT_PEEK(interrupt_sent));
    return AS_POINTER((trial->first_result == -EINTR) + (weft_interrupt_clear() == EINTR));
}

/* A lost permit leaves the second wait hanging, and a doubled one shows in the torture test. */
RACE_TEST(threads_release_deadline_and_interrupt_race)
{
    uint32_t seed = 1;
    outpost_open(&outpost);
    RACE_FOR(3 * crew_race_us())
    {
        struct trial trial;
        const struct kind *kind = &kinds[test_random(&seed, COUNT_OF(kinds))];
        STORE(interrupt_sent, false);
        begin(&trial, kind, weft_after(1 + test_random(&seed, 6)), count_interrupts);
        bool release_first = test_random(&seed, 2) != 0;
        crew_dither();
        (release_first ? release : interrupt)(&trial);
        crew_dither();
        (release_first ? interrupt : release)(&trial);
        WEFT_PUBLISH(interrupt_sent, true);
        CHECK_EQ(end(&trial), 1);
    }
    outpost_close(&outpost);
}

static void *overfill(void *fd)
{
    static const char bytes[1 << 20];
    ssize_t written = weft_write(*(weft_fd_t *)fd, bytes, sizeof bytes, WEFT_FOREVER);
    CHECK(written > 0 && written < (ssize_t)sizeof bytes);
    return AS_POINTER(weft_interrupt_clear());
}

/* A write that is cut short keeps an interrupt pending. A shutdown that is over is not one. */
TEST(threads_brief_shutdown_leaves_no_interrupt_behind)
{
    for (int by_interrupt = 0; by_interrupt < 2; by_interrupt++) {
        int ends[2];
        weft_fd_t fd;
        CHECK_OK(pipe(ends));
        CHECK_OK(weft_fd_open(&fd, ends[1]));
        weft_fiber_t writer = crew_spawn(crew_here(), overfill, &fd);
        crew_await_state(writer, WEFT_WAITING);
        CHECK_OK(by_interrupt ? weft_interrupt(writer, ECANCELED) : 0);
        CHECK_OK(weft_shutdown(writer, true));
        CHECK_OK(weft_shutdown(writer, by_interrupt));
        CHECK_EQ(test_join(writer), by_interrupt ? ECANCELED : 0);
    }
}

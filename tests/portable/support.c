#include "support.h"

#include <string.h>

#define POISON 0xa5

char scratch[2 * SCRATCH_STACK_SIZE] __attribute__((aligned(WEFT_PORT_STACK_ALIGN)));

struct job {
    call_t call;
    void *object;
    int result;
    char mark;
};

static struct job *interrupt_job;
static uint32_t seed;
static uint32_t random_state;

static void *run_job(void *arg)
{
    const struct job *job = arg;
    int result = job->call(job->object);
    if (job->mark != 0) {
        test_mark(job->mark);
    }
    return AS_POINTER(result);
}

weft_fiber_t start_call(call_t call, void *object, char mark, int priority)
{
    struct job job = {call, object, 0, mark};
    weft_options_t options = {.name = "helper",
                              .pool = test_pool,
                              .arg_size = sizeof job,
                              .priority = (int8_t)priority,
                              .joinable = true};
    weft_fiber_t fiber = {0};
    CHECK_OK(weft_spawn(&fiber, run_job, &job, &options));
    return fiber;
}

void run_until_blocked(weft_fiber_t fiber)
{
    while (weft_fiber_state(fiber) == WEFT_READY) {
        CHECK_OK(weft_yield_to(fiber));
    }
    CHECK_STATE(fiber, WEFT_WAITING);
}

weft_fiber_t park_call(call_t call, void *object, char mark, int priority)
{
    weft_fiber_t fiber = start_call(call, object, mark, priority);
    run_until_blocked(fiber);
    return fiber;
}

int call_in_fiber(call_t call, void *object)
{
    return (int)test_join(start_call(call, object, 0, 0));
}

static void run_interrupt_job(void)
{
    interrupt_job->result = interrupt_job->call(interrupt_job->object);
}

int call_in_interrupt(call_t call, void *object)
{
    struct job job = {call, object, 0, 0};
    interrupt_job = &job;
    board_interrupt(run_interrupt_job);
    interrupt_job = NULL;
    return job.result;
}

struct callback_job {
    struct job job;
    bool done;
};

static uint64_t run_callback_job(void *arg)
{
    struct callback_job *callback = arg;
    callback->job.result = callback->job.call(callback->job.object);
    callback->done = true;
    return 0;
}

int call_in_callback(call_t call, void *object)
{
    struct callback_job callback = {{call, object, 0, 0}, false};
    weft_timer_t timer = WEFT_TIMER_INIT(run_callback_job, &callback);
    CHECK_OK(weft_timer_start(&timer, 1, false));
    CHECK_OK(weft_sleep(10));
    CHECK(callback.done);
    return callback.job.result;
}

int priority_of(weft_fiber_t fiber)
{
    int priority = 0;
    CHECK_OK(weft_get_priority(fiber, &priority));
    return priority;
}

int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

int sleep_for_ever(void *unused)
{
    (void)unused;
    return weft_sleep(UINT64_MAX);
}

int take_sem(void *sem)
{
    return weft_sem_take(sem, WEFT_FOREVER);
}

int give_sem(void *sem)
{
    return weft_sem_give(sem);
}

int interrupt_fiber(void *fiber)
{
    return weft_interrupt(*(weft_fiber_t *)fiber, EINTR);
}

int suspend_fiber(void *fiber)
{
    return weft_suspend(*(weft_fiber_t *)fiber);
}

int stop_timer(void *timer)
{
    return weft_timer_stop(timer);
}

int lock_and_unlock(void *mutex)
{
    int result = weft_mutex_lock_until(mutex, WEFT_FOREVER);
    if (result == 0) {
        weft_mutex_unlock(mutex);
    }
    return result;
}

int lock_briefly(void *mutex)
{
    return weft_mutex_lock_until(mutex, weft_after(SHORT_US));
}

int hold_until_go(void *holder)
{
    struct holder *own = holder;
    weft_mutex_lock(&own->mutex);
    CHECK_OK(take_sem(&own->go));
    test_mark('o');
    weft_mutex_unlock(&own->mutex);
    return 0;
}

uint64_t give_in_callback(void *sem)
{
    CHECK_OK(give_sem(sem));
    return 0;
}

void *mark_argument(void *mark)
{
    test_mark((char)AS_NUMBER(mark));
    return mark;
}

void *await_sem(void *sem)
{
    return AS_POINTER(take_sem(sem));
}

weft_options_t scratch_options(bool joinable)
{
    return (weft_options_t){
        .stack = scratch, .stack_size = SCRATCH_STACK_SIZE, .joinable = joinable};
}

void poison(void *memory, size_t size)
{
    memset(memory, POISON, size);
}

bool is_poisoned(const void *memory, size_t size)
{
    const unsigned char *bytes = memory;
    while (size != 0 && bytes[size - 1] == POISON) {
        size--;
    }
    return size == 0;
}

void for_each_seed(void (*trial)(void))
{
    for (seed = 1; seed <= TEST_SEEDS; seed++) {
        random_state = seed;
        trial();
    }
}

unsigned random_below(unsigned bound)
{
    return test_random(&random_state, bound);
}

/* Half come from only two priorities, so that ties are common. */
int random_priority(void)
{
    return random_below(2) == 0 ? (int)random_below(2) : (int)random_below(8) + WEFT_PRIORITY_MIN;
}

int random_priority_in_any_band(void)
{
    unsigned band = random_below(4);
    return band < 2    ? random_priority()
           : band == 2 ? WEFT_PRIORITY_URGENT((int)random_below(2))
                       : WEFT_PRIORITY_BACKGROUND(1 + (int)random_below(2));
}

void fail_seeded(const char *file, int line)
{
    char text[] = "with seed 0000000";
    for (char *digit = &text[sizeof text - 2]; seed != 0 && *digit != ' '; seed /= 10) {
        *digit-- = (char)('0' + seed % 10);
    }
    test_fail(file, line, text);
}

void require_bands(void)
{
    int own = priority_of(weft_self());
    if (weft_set_priority(weft_self(), WEFT_PRIORITY_URGENT(0)) == -WEFT_ENOTSUP) {
        test_skip("no bands");
    }
    CHECK_OK(weft_set_priority(weft_self(), own));
}

void require_preemption(void)
{
    if (!WEFT_PORT_HAS_ISRS) {
        test_skip("no preemption");
    }
    require_bands();
}

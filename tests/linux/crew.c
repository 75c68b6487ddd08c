#include "crew.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id /* glibc has the field and not its name */
#define sigev_notify_thread_id _sigev_un._tid
#endif

#define RACE_MS 60U
#define SPINS_BEFORE_SLEEP 512U

/* Shared by all threads. A lost update does no harm. */
static uint32_t roll(uint32_t bound)
{
    static uint32_t shared;
    uint32_t state = LOAD(shared);
    uint32_t number = test_random(&state, bound);
    STORE(shared, state);
    return number;
}

static void nap(void)
{
    (void)clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 1000}, NULL);
}

static bool stalling;
static bool rarely;
static _Thread_local timer_t stall_timer;

/* One at a time, so the thread gets on however slow a signal is. */
static void plan_stall(void)
{
    long ns = 10000 + roll(50000);
    struct itimerspec when = {.it_value.tv_nsec = LOAD(rarely) ? 100 * ns : ns};
    (void)timer_settime(stall_timer, 0, &when, NULL);
}

/* A nap lets the other thread in even if it has no core of its own. qemu-user 7.2 enters a handler
 * with its stack misaligned. */
__attribute__((force_align_arg_pointer)) static void stall(int signal)
{
    (void)signal;
    int saved = errno;
    if (roll(4) == 0) {
        nap();
    } else {
        test_spin(4);
    }
    plan_stall();
    errno = saved;
}

void crew_stall_at_random(void)
{
    if (!SWAP(stalling, true)) {
        struct sigaction action = {.sa_handler = stall, .sa_flags = SA_ONSTACK | SA_RESTART};
        CHECK_OK(sigaction(SIGUSR2, &action, NULL));
    }
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR2};
    event.sigev_notify_thread_id = gettid();
    CHECK_OK(timer_create(CLOCK_MONOTONIC, &event, &stall_timer));
    plan_stall();
}

#if defined(__SANITIZE_THREAD__) || CREW_HAS(thread_sanitizer)
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __interceptor_pthread_join(pthread_t thread, void **result);

/* An older ThreadSanitizer runs a handler at once anywhere in this call, even while the call frees
 * the thread's memory under the sanitizer's own locks. The handler then waits for those for ever.
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_join(pthread_t thread, void **result)
{
    sigset_t stalls;
    sigset_t before;
    sigemptyset(&stalls);
    sigaddset(&stalls, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &stalls, &before);
    int error = __interceptor_pthread_join(thread, result);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
#endif

void crew_stall_rarely(bool on)
{
    STORE(rarely, on);
}

void crew_stop_stalling(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &all, NULL));
    CHECK_OK(timer_delete(stall_timer));
}

struct task {
    weft_entry_t entry;
    void *arg;
};

static void *run_thread(void *arg)
{
    struct task task = *(struct task *)arg;
    free(arg);
    if (!LOAD(stalling)) {
        return task.entry(task.arg);
    }
    crew_stall_at_random();
    void *result = task.entry(task.arg);
    crew_stop_stalling();
    return result;
}

static void *keep_open(void *arg)
{
    struct outpost *outpost = arg;
    outpost->vcpu = crew_here();
    WEFT_PUBLISH(outpost->open, true);
    CHECK_OK(weft_sem_take(&outpost->dismissed, WEFT_FOREVER));
    return NULL;
}

static void *run_outpost(void *outpost)
{
    return AS_POINTER(weft_run(keep_open, outpost, NULL));
}

void outpost_open(struct outpost *outpost)
{
    *outpost = (struct outpost){.open = false};
    outpost->thread = crew_thread(run_outpost, outpost);
    AWAIT(WEFT_PEEK(outpost->open));
}

void outpost_close(struct outpost *outpost)
{
    CHECK_OK(weft_sem_give(&outpost->dismissed));
    CHECK_OK(crew_join(outpost->thread));
}

weft_fiber_t crew_spawn(weft_vcpu_t vcpu, weft_entry_t entry, void *arg)
{
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, entry, arg, &(weft_options_t){.joinable = true}));
    CHECK_OK(weft_migrate(fiber, vcpu));
    return fiber;
}

weft_vcpu_t crew_here(void)
{
    return weft_vcpu_of(weft_self());
}

pthread_t crew_thread(weft_entry_t entry, void *arg)
{
    pthread_t thread;
    struct task *task = malloc(sizeof *task);
    CHECK(task != NULL);
    *task = (struct task){entry, arg};
    CHECK_OK(pthread_create(&thread, NULL, run_thread, task));
    return thread;
}

intptr_t crew_join(pthread_t thread)
{
    void *result = NULL;
    CHECK_OK(pthread_join(thread, &result));
    return AS_NUMBER(result);
}

/* Mostly it spins, which keeps two threads in step. A sleep serves a loaded machine. */
void crew_relax(void)
{
    if (weft_fiber_state(weft_self()) == WEFT_RUNNING) {
        weft_yield();
    }
    if (roll(SPINS_BEFORE_SLEEP) == 0) {
        nap();
    }
}

void crew_await_state(weft_fiber_t fiber, weft_state_t state)
{
    AWAIT(weft_fiber_state(fiber) == (int)state);
}

void crew_dither(void)
{
    for (uint32_t left = roll(2U << roll(13)); left != 0; left--) {
        __asm__ volatile("");
    }
}

uint64_t crew_setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    if (text == NULL || *text == '\0') {
        return otherwise;
    }
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (*end != '\0' || *text == '-') {
        test_fail(name, 0, "not a whole number");
    }
    return number;
}

uint64_t crew_race_us(void)
{
    return crew_setting("WEFT_RACE_MS", RACE_MS) * 1000;
}

void *crew_return(void *result)
{
    return result;
}

void *crew_take(void *sem)
{
    return AS_POINTER(weft_sem_take(sem, WEFT_FOREVER));
}

#include "crew.h"

#include <stdlib.h>
#include <time.h>

#define RACE_MS 60U
#define SPINS_BEFORE_SLEEP 512U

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
    CHECK_OK(pthread_create(&thread, NULL, entry, arg));
    return thread;
}

intptr_t crew_join(pthread_t thread)
{
    void *result = NULL;
    CHECK_OK(pthread_join(thread, &result));
    return AS_NUMBER(result);
}

/* Shared by all threads. A lost update does no harm. */
static uint32_t roll(uint32_t bound)
{
    static uint32_t shared;
    uint32_t state = LOAD(shared);
    uint32_t number = test_random(&state, bound);
    STORE(shared, state);
    return number;
}

/* Mostly it spins, which keeps two threads in step. A sleep serves a loaded machine. */
void crew_relax(void)
{
    if (weft_fiber_state(weft_self()) == WEFT_RUNNING) {
        weft_yield();
    }
    if (roll(SPINS_BEFORE_SLEEP) == 0) {
        (void)clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 1000}, NULL);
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

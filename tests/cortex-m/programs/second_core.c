/* Calls from the other core of a chip with two, in a build with WEFT_CORE_ID for the AN521. */
#include "../core.h"

#ifdef WEFT_CORE_ID

#include <string.h>

#define SECOND_CORE_VECTORS BOARD_WORD(0x50021114U)
#define CORES_HELD BOARD_WORD(0x50021118U)

static weft_sem_t sem = WEFT_SEM_INIT(1);
static weft_mutex_t mutex = WEFT_MUTEX_INIT;
static void (*call)(void);
static const char *volatile outcome;

static _Noreturn void end_with(const char *text)
{
    outcome = text;
    for (;;) {
        __asm__ volatile("wfi");
    }
}

static void on_panic(const char *fiber, const char *cause)
{
    end_with(fiber == NULL ? cause : "a fiber was blamed");
}

static void second_main(void)
{
    call();
    end_with("it returned");
}

static void expect_from_second_core(void (*function)(void), const char *cause)
{
    static uint64_t stack[256];
    static _Alignas(1024) uint32_t vectors[4];
    vectors[0] = (uintptr_t)(stack + 256);
    vectors[1] = (uintptr_t)second_main;
    vectors[3] = BOARD_WORD(VTOR + 12);
    call = function;
    weft_panic_hook_t harness_hook = weft_set_panic_hook(on_panic);
    SECOND_CORE_VECTORS = (uintptr_t)vectors;
    synchronise();
    CORES_HELD = 0;
    while (outcome == NULL) {
        CHECK_OK(weft_sleep(100));
    }
    weft_set_panic_hook(harness_hook);
    CHECK(strstr(outcome, cause) != NULL);
    CHECK_EQ(weft_sem_count(&sem), 1);
}

static uint64_t on_timer(void *unused)
{
    return unused != NULL;
}

static weft_timer_t timer = WEFT_TIMER_INIT(on_timer, NULL);

#define REFUSED(name, statement)                                                                   \
    static void call_##name(void)                                                                  \
    {                                                                                              \
        statement;                                                                                 \
    }                                                                                              \
    TEST(second_core_##name##_is_refused)                                                          \
    {                                                                                              \
        expect_from_second_core(call_##name, "second core");                                       \
    }

REFUSED(give, weft_sem_give(&sem))
REFUSED(take, weft_sem_take(&sem, WEFT_NO_WAIT))
REFUSED(lock, weft_mutex_lock(&mutex))
REFUSED(yield, weft_yield())
REFUSED(sleep, weft_sleep(1))
REFUSED(spawn, weft_spawn(NULL, return_argument, NULL, &(weft_options_t){.pool = test_pool}))
REFUSED(run, weft_run(return_argument, NULL, &(weft_options_t){.pool = test_pool}))
REFUSED(timer, weft_timer_start(&timer, 1, false))
REFUSED(clock, weft_now())

static void crash(void)
{
    __asm__ volatile("udf #0");
}

TEST(second_core_fault_is_reported_on_its_own_stack)
{
    expect_from_second_core(crash, "undefined instruction, pc");
}

#endif

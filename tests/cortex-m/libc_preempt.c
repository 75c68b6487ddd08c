/* newlib, the FPU and the guard among fibers that preempt each other at many phases. */
#undef _GNU_SOURCE
#define _GNU_SOURCE
#include "core.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 150U
#define URGENT WEFT_PRIORITY_URGENT(0)
#define BACKGROUND WEFT_PRIORITY_BACKGROUND(0)

#if WEFT_LIBC_STATE || WEFT_CHECKS || defined(__ARM_FP)
WEFT_STACK(stack, 1024);

static void move_to(int priority)
{
    if (weft_set_priority(weft_self(), URGENT) == -ENOTSUP) {
        test_skip("no preemption");
    }
    CHECK_OK(weft_set_priority(weft_self(), priority));
}

#if WEFT_LIBC_STATE || defined(__ARM_FP)
static void (*work)(unsigned who);
static volatile unsigned rounds;

static void *work_now_and_then(void *unused)
{
    for (rounds = 0; rounds < ROUNDS; rounds++) {
        CHECK_OK(weft_sleep(2 + rounds % 17));
        work(1);
        core_delay(rounds * 37 % 1000);
    }
    return unused;
}

static weft_fiber_t start_rival(void (*what)(unsigned who), int8_t priority)
{
    weft_options_t options = {
        .stack = stack, .stack_size = sizeof stack, .priority = priority, .joinable = true};
    weft_fiber_t fiber = {NULL, 0};
    work = what;
    rounds = 0;
    CHECK_OK(weft_spawn(&fiber, work_now_and_then, NULL, &options));
    return fiber;
}

/* The caller works without a pause, and a fiber of `priority` preempts it. */
static void compete(void (*what)(unsigned who), int8_t priority)
{
    weft_fiber_t rival = start_rival(what, priority);
    while (rounds < ROUNDS) {
        what(0);
    }
    test_join(rival);
}
#endif

#ifdef __ARM_FP
static void outlast_a_sleep(void)
{
    core_delay(3000);
}

static void keep_registers(unsigned who)
{
    CHECK(core_keeps_floats(outlast_a_sleep, 1000 * who));
    CHECK(core_keeps_registers(outlast_a_sleep, 1000 * who));
}

TEST(preempted_fiber_keeps_its_registers)
{
    move_to(0);
    compete(keep_registers, URGENT);
}
#endif

#if WEFT_CHECKS
static __attribute__((noinline)) unsigned descend(unsigned depth)
{
    volatile unsigned frame[4] = {depth, depth, depth, depth};
    CHECK_OK(weft_spawn(NULL, return_argument, NULL,
                        &(weft_options_t){.pool = test_pool, .priority = URGENT}));
    return depth != 0 ? descend(depth - 1) + frame[3] : 0;
}

static void *overflow(void *unused)
{
    descend(10000);
    return unused;
}

TEST(preempted_fiber_keeps_its_guard)
{
    move_to(0);
    test_expect_panic("deep", "overflow");
    core_run_on("deep", stack, sizeof stack, overflow, NULL);
}
#endif

#if WEFT_LIBC_STATE

static void use_heap(unsigned who)
{
    static unsigned char *kept[3];
    static unsigned calls[3];
    size_t size = 8 + calls[who]++ * 12 % 72;
    unsigned char *fresh = malloc(size);
    CHECK(fresh != NULL);
    memset(fresh, (int)who, size);
    CHECK(kept[who] == NULL || (kept[who][0] == who && kept[who][7] == who));
    free(kept[who]);
    kept[who] = realloc(fresh, size + 16);
    CHECK(kept[who] != NULL && kept[who][size - 1] == who);
}

static void convert(unsigned who)
{
    static const double values[] = {1.234567e-25, 9.87654e+31, 5.5e+17};
    static const char *const texts[] = {"1.234567e-25", "9.876540e+31", "5.500000e+17"};
    char text[16];
    CHECK_EQ(snprintf(text, sizeof text, "%e", values[who]), 12);
    CHECK(strcmp(text, texts[who]) == 0);
    errno = 0;
    CHECK(strtod(text, NULL) == values[who] && strtof(text, NULL) == (float)values[who]);
    CHECK_EQ(errno, 0);
    CHECK(strtof("1e39", NULL) > 1e38F && errno == ERANGE);
}

static void tokenise(unsigned who)
{
    char text[] = "a,b";
    CHECK(strtok(text, ",") == text);
    core_delay(100 * who);
    CHECK(strtok(NULL, ",") == text + 2);
}

static void use_all(unsigned who)
{
    use_heap(who);
    convert(who);
    tokenise(who);
}

TEST(libc_heap_and_scratch_state_survive_preemption)
{
    move_to(0);
    compete(use_heap, URGENT);
    compete(tokenise, URGENT);
    compete(convert, URGENT);
}

static volatile unsigned turns_of_bystander;

static void *stand_by(void *unused)
{
    while (weft_sleep(3) == 0) {
        turns_of_bystander++;
    }
    return unused;
}

static void use_all_in_one_turn(unsigned who)
{
    unsigned turns = turns_of_bystander;
    use_all(who);
    CHECK(who == 0 || turns == turns_of_bystander);
}

TEST(libc_costs_a_cooperative_fiber_no_turn)
{
    move_to(BACKGROUND);
    weft_fiber_t bystander = test_spawn(stand_by, NULL, 1);
    compete(use_all_in_one_turn, 0);
    CHECK_OK(weft_shutdown(bystander, true));
    test_join(bystander);
}

static volatile int many_digits = 200;

static void *time_sleeps(void *worst)
{
    for (rounds = 0; rounds < ROUNDS; rounds++) {
        uint64_t due = weft_now() + 3 + rounds % 7;
        CHECK_OK(weft_sleep_until(weft_at(due)));
        uint64_t late = weft_now() - due;
        *(uint64_t *)worst = late > *(uint64_t *)worst ? late : *(uint64_t *)worst;
    }
    return NULL;
}

/* QEMU's clock counts instructions, so the load of the machine does not matter. */
TEST(libc_conversion_of_a_float_does_not_hold_up_an_urgent_fiber)
{
    move_to(0);
    void *volatile room = malloc(4096);
    if (room == NULL) {
        test_skip("too little memory");
    }
    free(room);
    char text[16];
    uint64_t start = weft_now();
    snprintf(text, sizeof text, "%.*e", many_digits, 1.234567e-300);
    uint64_t conversion_us = weft_now() - start;
    uint64_t worst_us = 0;
    weft_fiber_t urgent = test_spawn(time_sleeps, &worst_us, URGENT);
    while (rounds < ROUNDS) {
        snprintf(text, sizeof text, "%.*e", many_digits, 1.234567e-300);
    }
    test_join(urgent);
    CHECK(worst_us < conversion_us / 4);
}

static FILE *uart;
static unsigned lines[3];
static unsigned sent[3];

/* Each writer's line is one letter, nine times over, and comes in one piece. */
static ssize_t transmit(void *unused, const char *data, size_t size)
{
    (void)unused;
    CHECK(size == 10 && data[9] == '\n' && memcmp(data, data + 1, 8) == 0);
    core_delay(200);
    sent[data[0] - 'a']++;
    return (ssize_t)size;
}

static void print_line(unsigned who)
{
    static const char *const letters[] = {"aaa", "bbb", "ccc"};
    CHECK_EQ(fprintf(uart, "%s%s%s\n", letters[who], letters[who], letters[who]), 10);
    lines[who]++;
}

static uint64_t work_in_callback(void *unused)
{
    (void)unused;
    work(2);
    core_delay(rounds * 53 % 1000);
    return 11;
}

/* The callback preempts the caller, and the urgent fiber preempts both. */
static void compete_with_a_callback(void (*what)(unsigned who))
{
    weft_timer_t timer = WEFT_TIMER_INIT(work_in_callback, NULL);
    move_to(BACKGROUND);
    work = what;
    CHECK_OK(weft_timer_start(&timer, 5, false));
    compete(what, URGENT);
    CHECK_OK(weft_timer_stop(&timer));
}

TEST(libc_heap_is_safe_in_a_callback_that_preempts_and_is_preempted)
{
    compete_with_a_callback(use_heap);
}

TEST(libc_streams_keep_lines_whole_among_bands_and_a_callback)
{
    uart = fopencookie(NULL, "w", (cookie_io_functions_t){.write = transmit});
    CHECK(uart != NULL);
    CHECK_OK(setvbuf(uart, NULL, _IOLBF, 16));
    compete_with_a_callback(print_line);
    CHECK(lines[0] != 0 && lines[2] != 0 && memcmp(lines, sent, sizeof sent) == 0);
}

#endif
#endif

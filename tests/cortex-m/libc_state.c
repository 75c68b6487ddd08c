/* What libc keeps between calls is each fiber's own, and comes back at its exit. */
#undef _GNU_SOURCE
#define _GNU_SOURCE
#include "core.h"

#include <locale.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#if WEFT_LIBC_STATE

#define DAY 86400

/* POSIX has dropped it, so the header hides it. */
char *fcvt(double value, int count, int *point, int *sign);

WEFT_STACK(other_stack, 1536);

static void run_other(weft_entry_t entry)
{
    core_run_on("other", other_stack, sizeof other_stack, entry, NULL);
}

/* NOLINTBEGIN(cert-msc*,concurrency-mt-unsafe): these functions are the subject. */

static void *use_everything(void *unused)
{
    char text[32] = "x y z";
    CHECK(strcmp(strtok(text, " "), "x") == 0);
    time_t late = (time_t)400 * DAY;
    CHECK(strcmp(ctime(&late), "Fri Feb  5 00:00:00 1971\n") == 0);
    CHECK_EQ(gmtime(&late)->tm_year, 71);
    srand(99);
    CHECK(rand() != rand());
    CHECK(strcmp(l64a(3), "1") == 0);
    int point = 0;
    int sign = 0;
    CHECK(strcmp(fcvt(7.75, 2, &point, &sign), "775") == 0);
    snprintf(text, sizeof text, "%.3f", strtod("9876.9990000000000000001", NULL));
    CHECK(strcmp(text, "9876.999") == 0);
    CHECK_EQ(mbrtowc(NULL, "a", 1, NULL), 1);
    return unused;
}

TEST(libc_state_results_survive_another_fibers_calls)
{
    char text[] = "a,b";
    strtok(text, ",");
    time_t early = DAY;
    const struct tm *date = localtime(&early);
    const char *line = asctime(date);
    const char *base64 = l64a(2);
    int point = 0;
    int sign = 0;
    const char *digits = fcvt(1.5, 1, &point, &sign);
    run_other(use_everything);
    CHECK(strcmp(strtok(NULL, ","), "b") == 0);
    CHECK_EQ(date->tm_year, 70);
    CHECK(strcmp(line, "Fri Jan  2 00:00:00 1970\n") == 0);
    CHECK(strcmp(base64, "0") == 0);
    CHECK(strcmp(digits, "15") == 0);
}

#ifdef _MB_CAPABLE
TEST(libc_state_half_a_character_stays_with_its_fiber)
{
    CHECK(setlocale(LC_CTYPE, "C.UTF-8") != NULL);
    wchar_t character = 0;
    CHECK_EQ(mbrtowc(&character, "\xc3", 1, NULL), (size_t)-2);
    run_other(use_everything);
    CHECK_EQ(mbrtowc(&character, "\xa9", 1, NULL), 1);
    CHECK_EQ(character, 0xE9);
}
#endif

TEST(libc_state_a_seeded_sequence_is_the_fibers_own_and_newlibs)
{
    srand(1);
    CHECK_EQ(rand(), 1481765933);
    run_other(use_everything);
    CHECK_EQ(random(), 1085377743);
}

static void *draw(void *unused)
{
    (void)unused;
    return AS_POINTER(rand());
}

static intptr_t draw_in_a_fiber(void)
{
    return test_join(test_spawn(draw, NULL, 0));
}

TEST(libc_state_fibers_that_never_seed_get_different_numbers)
{
    srand(5);
    intptr_t first = draw_in_a_fiber();
    CHECK(first != draw_in_a_fiber() && first != rand());
    srand(6);
    CHECK(first != draw_in_a_fiber());
}

TEST(libc_state_comes_back_at_exit)
{
    run_other(use_everything); /* newlib keeps some memory of its own for good */
    run_other(use_everything);
    size_t used = mallinfo().uordblks;
    for (int i = 0; i < 20; i++) {
        run_other(use_everything);
    }
    CHECK_EQ(mallinfo().uordblks, used);
}

TEST(libc_state_digits_have_room_for_printfs_padding)
{
    static char text[128];
    CHECK_EQ(snprintf(text, sizeof text, "%.1f", 0.5), 3);
    char *volatile neighbour = strdup("whole");
    CHECK_EQ(snprintf(text, sizeof text, "%.70f", 1e20), 92);
    CHECK_EQ(strspn(text + 22, "0"), 70);
    snprintf(text, sizeof text, "%.2f %.3e %g %f", 0.0, 1.0, 1e-9, __builtin_inf());
    CHECK(strcmp(text, "0.00 1.000e+00 1e-09 inf") == 0);
    CHECK(strcmp(neighbour, "whole") == 0);
    free(neighbour);
}

static void exhaust_the_heap(void)
{
    static void *volatile block;
    for (size_t size = 1U << 24U; size != 0; size = block != NULL ? size : size / 2) {
        block = malloc(size);
    }
}

TEST_PLAIN(libc_state_needs_no_heap_outside_a_fiber)
{
    exhaust_the_heap();
    char text[] = "a,b";
    strtok(text, ",");
    CHECK(strcmp(strtok(NULL, ","), "b") == 0);
    srand(1);
    CHECK_EQ(rand(), 1481765933);
}

TEST(libc_state_without_heap_is_a_panic)
{
    exhaust_the_heap();
    test_expect_panic("other", "no heap");
    run_other(use_everything);
}

/* NOLINTEND(cert-msc*,concurrency-mt-unsafe) */

static void *allocate(void *unused)
{
    void *volatile block = malloc(1);
    test_mark('m');
    free(block);
    return unused;
}

TEST(libc_state_the_heap_lock_nests_and_keeps_other_fibers_out)
{
    weft_options_t options = {.pool = test_pool, .priority = WEFT_PRIORITY_URGENT(0)};
    __malloc_lock(_REENT);
    bool preempts = weft_spawn(NULL, allocate, NULL, &options) == 0;
    allocate(NULL);
    CHECK_ORDER("m");
    __malloc_unlock(_REENT);
    CHECK_ORDER(preempts ? "m" : "");
}

#endif

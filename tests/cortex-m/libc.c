/* newlib in a fiber. */
#include "core.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The body's own stack is static, and so lies below the heap. */
TEST(libc_malloc_and_printf_work_below_the_heap)
{
    char *text = malloc(40);
    CHECK(text != NULL && (uintptr_t)text > stack_pointer());
    CHECK_EQ(snprintf(text, 40, "%.3f %d", 2.5 / 4, -7), 8);
    CHECK(strcmp(text, "0.625 -7") == 0);
#ifndef _NANO_FORMATTED_IO
    snprintf(text, 40, "%llu", 12345678901234ULL);
    CHECK(strcmp(text, "12345678901234") == 0);
#endif
    free(text);
}

TEST(libc_malloc_fails_cleanly)
{
    void *volatile too_much = malloc(64U << 20U);
    CHECK(too_much == NULL);
    CHECK_EQ(errno, ENOMEM);
}

static unsigned constructed;

__attribute__((constructor)) static void construct_last(void)
{
    constructed = constructed * 10 + 3;
}

__attribute__((constructor(1000))) static void construct_second(void)
{
    constructed = constructed * 10 + 2;
}

__attribute__((constructor(200))) static void construct_first(void)
{
    constructed = constructed * 10 + 1;
}

TEST_PLAIN(libc_constructors_run_in_order_of_priority)
{
    CHECK_EQ(constructed, 123);
}

static void *overflow_a_long(void *unused)
{
    (void)unused;
    CHECK_EQ(errno, WEFT_LIBC_STATE ? 0 : EDOM);
    strtol("99999999999", NULL, 10);
    weft_yield();
    return AS_POINTER(errno);
}

TEST(libc_errno_is_the_fibers_own_unless_the_build_shares_it)
{
    for (int round = 0; round < 2; round++) { /* the second child has the first one's stack */
        errno = EDOM;
        weft_sem_t sem = WEFT_SEM_INIT(0);
        CHECK_EQ(weft_sem_take(&sem, weft_after(10)), -ETIMEDOUT);
        CHECK_EQ(errno, EDOM);
        CHECK_EQ(test_join(test_spawn(overflow_a_long, NULL, 0)), ERANGE);
        CHECK_EQ(errno, WEFT_LIBC_STATE ? EDOM : ERANGE);
    }
}

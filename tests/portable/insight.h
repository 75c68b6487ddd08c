/* What the tests of the table, the hog detector and tracing share. */
#ifndef TESTS_INSIGHT_H
#define TESTS_INSIGHT_H

#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <weft/inspect.h>

/* Quotes, a terminal's escape, valid UTF-8, and bytes that are not. */
#define AWKWARD_NAME "a\"b\\\n\x1b[2J\xc3\xa9\xff\xc0\x80<&"

/* From the heap, since on a small board every test's static memory adds up. */
static inline void *borrow(size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL) {
        test_skip("too little memory");
    }
    return memory;
}

/* Keeps what is written as a string, and fails the test if it does not fit. */
struct capture {
    size_t length;
    char text[700];
};

static inline int capture_write(void *context, const char *text, size_t size)
{
    struct capture *capture = context;
    CHECK(size != 0 && size < sizeof capture->text - capture->length);
    memcpy(&capture->text[capture->length], text, size);
    capture->length += size;
    capture->text[capture->length] = '\0';
    return 0;
}

static inline int refuse_write(void *calls, const char *text, size_t size)
{
    (void)text;
    (void)size;
    ++*(int *)calls;
    return -ENOSPC;
}

static inline weft_fiber_t spawn_named(const char *name, weft_entry_t entry, void *arg)
{
    weft_options_t options = {.name = name, .pool = test_pool, .joinable = true};
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, entry, arg, &options));
    return fiber;
}

static inline void *take_forever(void *sem)
{
    return AS_POINTER(weft_sem_take(sem, WEFT_FOREVER));
}

static inline weft_fiber_info_t info_of(weft_fiber_t fiber)
{
    weft_fiber_info_t info;
    int result = weft_fiber_info(fiber, &info);
    if (result == -ENOTSUP) {
        test_skip("this build keeps no list of fibers");
    }
    CHECK_OK(result);
    return info;
}

#endif

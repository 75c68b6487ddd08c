/* Linked into a program by `make trace`. It traces from before main, and at exit prints the trace
 * after a line that says so. */
#include <stdio.h>
#include <stdlib.h>
#include <weft/trace.h>

#ifndef TRACE_EVENTS
#define TRACE_EVENTS 64
#endif

static int print(void *file, const char *text, size_t size)
{
    return fwrite(text, 1, size, file) == size ? 0 : -EIO;
}

static void finish(void)
{
    weft_trace_stop();
    fputs("\n--- weft trace ---\n", stdout);
    if (weft_trace_export(print, stdout) != 0) {
        fputs("cannot write the trace\n", stderr);
        _Exit(EXIT_FAILURE);
    }
}

__attribute__((constructor)) static void start(void)
{
    static char ring[WEFT_TRACE_SIZE(TRACE_EVENTS)];
    if (weft_trace_start(ring, sizeof ring) != 0 || atexit(finish) != 0) {
        fputs("cannot start the trace\n", stderr);
        _Exit(EXIT_FAILURE);
    }
}

/* What newlib and a panic ask of the board. libnosys has the calls that only fail. */
#include "bare_metal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/cortex_m.h>

#define ABORTED 134

extern char board_heap_start[], board_heap_end[];

int _write(int fd, const void *data, size_t size);
void *_sbrk(ptrdiff_t increment);
int _fstat(int fd, struct stat *status);
int _isatty(int fd);
int _kill(int pid, int signal);
void _init(void);
void _fini(void);

__attribute__((used)) int _write(int fd, const void *data, size_t size)
{
    (void)fd;
    for (size_t i = 0; i < size; i++) {
        board_console_put(((const char *)data)[i]);
    }
    return (int)size;
}

/* Bounded by the linker script. The usual test against the stack pointer fails in any fiber whose
 * stack lies below the heap. */
__attribute__((used)) void *_sbrk(ptrdiff_t increment)
{
    static char *end = board_heap_start;
    if (increment > board_heap_end - end || increment < board_heap_start - end) {
        errno = ENOMEM;
        return (void *)-1;
    }
    end += increment;
    return end - increment;
}

__attribute__((used)) int _fstat(int fd, struct stat *status)
{
    (void)fd;
    *status = (struct stat){.st_mode = S_IFCHR};
    return 0;
}

__attribute__((used)) int _isatty(int fd)
{
    return fd <= STDERR_FILENO;
}

__attribute__((used)) void _exit(int status)
{
    board_exit(status);
}

__attribute__((used)) int _kill(int pid, int signal)
{
    (void)pid;
    board_exit(128 + signal);
}

__attribute__((used)) void _init(void)
{
}

__attribute__((used)) void _fini(void)
{
}

/* The start files would define this too. A C++ static with a destructor refers to it. */
__attribute__((weak)) void *const __dso_handle = NULL;

void weft_panic_write(const char *text)
{
    for (; *text != '\0'; text++) {
        board_console_put(*text);
    }
}

void weft_panic_halt(void)
{
    board_exit(ABORTED);
}

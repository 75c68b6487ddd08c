/* Fibers that share a stream whose device makes them wait. */
#undef _GNU_SOURCE
#define _GNU_SOURCE
#include "core.h"

#include <reent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if WEFT_LIBC_STATE

#define ROUNDS 6

int _write(int fd, const void *data, size_t size);

WEFT_STACK(stack, 1024);

static char wire[512];
static size_t sent;
static FILE *uart;
static weft_sem_t never;
static bool is_console_captured;

static void wait_if_in_a_fiber(void)
{
    if (weft_fiber_name(weft_self()) != NULL) {
        CHECK_OK(weft_sleep(10));
    }
}

/* Takes the bytes only after the wait, as DMA would. */
static ssize_t transmit(void *unused, const char *data, size_t size)
{
    (void)unused;
    wait_if_in_a_fiber();
    CHECK(sent + size < sizeof wire);
    memcpy(wire + sent, data, size);
    sent += size;
    return (ssize_t)size;
}

/* Takes the place of newlib's step between a standard stream and the board's _write. */
__attribute__((used)) _ssize_t _write_r(struct _reent *reent, int fd, const void *data, size_t size)
{
    (void)reent;
    return is_console_captured ? transmit(NULL, data, size) : _write(fd, data, size);
}

static FILE *open_device(cookie_io_functions_t device, int buffering)
{
    FILE *stream = fopencookie(NULL, device.read != NULL ? "r" : "w", device);
    CHECK(stream != NULL);
    CHECK_OK(setvbuf(stream, NULL, buffering, 16));
    return stream;
}

static void open_uart(int buffering)
{
    uart = open_device((cookie_io_functions_t){.write = transmit}, buffering);
}

static int count_sent(const char *text)
{
    int count = 0;
    for (const char *at = wire; (at = strstr(at, text)) != NULL; at++) {
        count++;
    }
    return count;
}

static void *print_doses(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_EQ(printf("dose %.3f mg\n", 1234.567), 17);
        CHECK(puts("put by puts") >= 0);
    }
    return unused;
}

static void print_rates(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        char text[16];
        wait_if_in_a_fiber();
        snprintf(text, sizeof text, "%.3f", 9876.999);
        CHECK_EQ(fprintf(uart, "rate %.2f\n", 98.75), 11);
        CHECK_EQ(fwrite("by a longer fwrite\n", 1, 19, uart), 19);
        CHECK_EQ(putchar('\n'), '\n');
        CHECK_OK(fflush(i % 2 == 0 ? uart : NULL));
    }
}

static void print_together(void)
{
    weft_fiber_t other;
    weft_options_t options = {.stack = stack, .stack_size = sizeof stack, .joinable = true};
    CHECK_OK(weft_spawn(&other, print_doses, NULL, &options));
    weft_yield();
    print_rates();
    test_join(other);
    CHECK_OK(fflush(uart));
    CHECK_EQ(count_sent("dose 1234.567 mg\n"), ROUNDS);
    CHECK_EQ(count_sent("put by puts\n"), ROUNDS);
    CHECK_EQ(count_sent("rate 98.75\n"), ROUNDS);
    CHECK_EQ(count_sent("by a longer fwrite\n"), ROUNDS);
    CHECK_EQ(sent, ROUNDS * (17 + 12 + 11 + 19 + 1));
}

/* With newlib-nano, `uart` is the stand-in that stdout is until its first use. */
TEST(libc_streams_keep_the_lines_of_stdout_whole)
{
    uart = stdout;
    is_console_captured = true;
    print_together();
}

TEST(libc_streams_keep_buffered_lines_whole)
{
    open_uart(_IOFBF);
    stdout = uart;
    print_together();
}

TEST(libc_streams_keep_unbuffered_lines_whole)
{
    open_uart(_IONBF);
    stdout = uart;
    print_together();
}

static ssize_t receive(void *unused, char *data, size_t size)
{
    (void)unused;
    static const char *rest = "11 one\n22 two\n";
    wait_if_in_a_fiber();
    if (*rest == '\0') {
        weft_sem_take(&never, WEFT_FOREVER);
        return 0;
    }
    size = strnlen(rest, size < 3 ? size : 3);
    memcpy(data, rest, size);
    rest += size;
    return (ssize_t)size;
}

static void *read_line(void *expected)
{
    char line[16];
    const char *got = fgets(line, sizeof line, stdin);
    CHECK(expected != NULL ? got != NULL && strcmp(line, expected) == 0 : got == NULL);
    return NULL;
}

TEST(libc_streams_give_each_reader_a_whole_line_and_a_reader_delays_no_writer)
{
    stdin = open_device((cookie_io_functions_t){.read = receive}, _IOLBF);
    weft_fiber_t first = test_spawn(read_line, "11 one\n", 0);
    weft_fiber_t second = test_spawn(read_line, "22 two\n", 0);
    test_join(first);
    test_join(second);

    first = test_spawn(read_line, NULL, 0);
    CHECK_OK(weft_sleep(100));
    open_uart(_IOFBF);
    uart->_file = stdin->_file = 9; /* fflush(NULL) skips streams that have no descriptor */
    CHECK(fputs("out", uart) >= 0);
    fflush(NULL);
    CHECK_EQ(count_sent("out"), 1);
    CHECK_OK(weft_sem_give(&never));
    test_join(first);
}

static void *put_text(void *stream)
{
    CHECK(fputs("0123456789\n", stream) >= 0);
    return NULL;
}

TEST(libc_streams_have_a_lock_however_many_are_in_use)
{
    weft_fiber_t fibers[TEST_FIBERS];
    FILE *stream = NULL;
    for (int i = 0; i < TEST_FIBERS; i++) {
        if (i % 2 == 0) {
            stream = open_device((cookie_io_functions_t){.write = transmit}, _IOLBF);
        }
        fibers[i] = test_spawn(put_text, stream, 0);
    }
    for (int i = 0; i < TEST_FIBERS; i++) {
        test_join(fibers[i]);
    }
    CHECK_EQ(count_sent("0123456789\n"), TEST_FIBERS);
}

static uint64_t print_tick(void *unused)
{
    (void)unused;
    CHECK(fprintf(uart, "tick %d, which is longer than a buffer\n", 1) > 0);
    return 0;
}

TEST(libc_streams_let_a_timer_callback_print_past_a_waiting_fiber)
{
    open_uart(_IOLBF);
    weft_timer_t timer = WEFT_TIMER_INIT(print_tick, NULL);
    CHECK_OK(weft_timer_start(&timer, 1, false));
    CHECK(fputs("fiber\n", uart) >= 0);
    CHECK(fputs("again\n", uart) >= 0);
    CHECK(strcmp(wire, "tick 1, which is longer than a buffer\nfiber\nagain\n") == 0);
}

TEST_PLAIN(libc_streams_work_before_weft_run)
{
    open_uart(_IOLBF);
    CHECK_EQ(fprintf(uart, "%.1f\n", 2.5), 4);
    CHECK(strcmp(wire, "2.5\n") == 0);
}

static weft_panic_hook_t harness_hook;

static ssize_t hang_once(void *unused, const char *data, size_t size)
{
    if (harness_hook == NULL) {
        weft_sem_take(&never, WEFT_FOREVER);
    }
    return transmit(unused, data, size);
}

static void print_panic(const char *fiber, const char *cause)
{
    CHECK(fputs(cause, uart) >= 0);
    CHECK(strcmp(wire, "last words") == 0);
    harness_hook(fiber, cause);
}

TEST(libc_streams_do_not_hold_up_a_panic)
{
    uart = open_device((cookie_io_functions_t){.write = hang_once}, _IOLBF);
    test_spawn(put_text, uart, 0);
    test_settle();
    test_expect_panic("main", "last words");
    harness_hook = weft_set_panic_hook(print_panic);
    weft_panic("last words");
}

#endif

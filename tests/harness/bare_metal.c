/* Resets the board between tests, and keeps the score in memory that a reset leaves alone. */
#include "runner.h"

#include <bare_metal.h>
#include <weft/cortex_m.h>

#define SCORE_IS_VALID 0x7e575c03U

/* Of QEMU's own processor time, since an hour asleep takes none and a loaded host adds none. */
#define SECONDS_PER_TEST 20U

static struct score {
    uint32_t valid;
    size_t next;
    unsigned counts[VERDICTS];
} score __attribute__((section(".noinit")));

static uint32_t began;

void runner_write(const char *text)
{
    weft_panic_write(text);
}

void runner_end_test(enum verdict verdict)
{
    weft_port_lock(NULL);
    score.counts[verdict]++;
    board_reset();
}

static void watch(void)
{
    if (board_host_centiseconds() - began > SECONDS_PER_TEST * 100U) {
        test_fail(NULL, 0, "out of time");
    }
}

int main(void)
{
    if (score.valid != SCORE_IS_VALID) {
        score = (struct score){.valid = SCORE_IS_VALID};
    }
    char pattern[80];
    if (!board_command_line(pattern, sizeof pattern)) {
        runner_write("the test's name is too long\n");
        return 1;
    }
    const struct test *test = runner_find(&score.next, pattern);
    if (test == NULL) {
        return runner_summarise(score.counts);
    }
    score.next++;
    began = board_host_centiseconds();
    board_watchdog_start(watch);
    runner_run(test);
}

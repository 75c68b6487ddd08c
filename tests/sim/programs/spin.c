/* Firmware that waits for its ISR without a call to Weft, and then prints where its data lies. */
#include <board.h>
#include <inttypes.h>
#include <stdio.h>
#include <weft.h>

static volatile unsigned ticks;

static void tick(void)
{
    ticks++;
}

static void *spin(void *unused)
{
    unsigned turns = 0;
    board_timer_start(100, tick);
    while (ticks < 3) {
        turns++;
    }
    board_timer_stop();
    printf("%u turns in %" PRIu64 " us; %p %p\n", turns, weft_now(), (void *)&ticks,
           __builtin_frame_address(0));
    return unused;
}

int main(void)
{
    return weft_run(spin, NULL, NULL) != 0;
}

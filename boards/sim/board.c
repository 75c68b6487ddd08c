/* The simulated board: a timer, a software interrupt, and a console that keeps no line back. */
#include <board.h>

#include <stdio.h>
#include <weft/sim.h>

/* As on the real boards, neither preempts the alarm or the other. */
#define PRIORITY WEFT_SIM_ALARM_PRIORITY

static weft_sim_irq_t timer;
static weft_sim_irq_t software;

void board_timer_start(uint32_t period_us, board_handler_t handler)
{
    weft_sim_irq_init(&timer, handler, PRIORITY);
    weft_sim_irq_start(&timer, weft_after(period_us), period_us);
}

void board_timer_stop(void)
{
    weft_sim_irq_stop(&timer);
}

void board_interrupt(board_handler_t handler)
{
    weft_sim_irq_init(&software, handler, PRIORITY);
    weft_sim_irq_pend(&software);
}

/* So that a failed assertion or a panic loses no output. */
__attribute__((constructor)) static void open_console(void)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
}

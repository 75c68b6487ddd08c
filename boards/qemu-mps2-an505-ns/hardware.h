/* The devices of the AN505 image, at their non-secure addresses. */
#ifndef HARDWARE_H
#define HARDWARE_H

#define BOARD_TICKS_PER_US 20U
#define BOARD_COUNTER BOARD_WORD(0x40302018U)
#define BOARD_ALARM 0x40000000U
#define BOARD_ALARM_IRQ 3U
#define BOARD_TIMER 0x40001000U
#define BOARD_TIMER_IRQ 4U
#define BOARD_UART 0x40200000U
#define BOARD_WATCHDOG 0x40081000U
#define BOARD_WATCHDOG_IRQ 1U

#endif

/* The devices of the AN505 image, at their secure addresses. */
#ifndef HARDWARE_H
#define HARDWARE_H

#define BOARD_TICKS_PER_US 20U
#define BOARD_COUNTER BOARD_WORD(0x50302018U)
#define BOARD_ALARM 0x50000000U
#define BOARD_ALARM_IRQ 3U
#define BOARD_TIMER 0x50001000U
#define BOARD_TIMER_IRQ 4U
#define BOARD_UART 0x50200000U
#define BOARD_WATCHDOG 0x50081000U

#endif

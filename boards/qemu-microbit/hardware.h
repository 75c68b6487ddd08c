/* The devices of the nRF51822. QEMU gives all three timers 32 bits; the chip, only the first. */
#ifndef HARDWARE_H
#define HARDWARE_H

#define BOARD_TICKS_PER_US 1U
#define BOARD_CYCLES_PER_US 16U
#define BOARD_COUNTER board_counter()
#define BOARD_ALARM 0x40009000U
#define BOARD_ALARM_IRQ 9U
#define BOARD_TIMER 0x4000A000U
#define BOARD_TIMER_IRQ 10U

#endif

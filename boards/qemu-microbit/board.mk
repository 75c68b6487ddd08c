# BBC micro:bit: an nRF51822, which is a Cortex-M0 with 16 KiB of RAM.
CPU_FLAGS := -mcpu=cortex-m0
LIBC ?= nano
SPLIT_TESTS := yes
QEMU_MACHINE := microbit
BOARD_DIRS := boards/qemu-microbit
MEMORY_MAP := linker/microbit.ld

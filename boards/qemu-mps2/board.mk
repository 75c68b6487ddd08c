# Arm MPS2 with the AN385 image: a Cortex-M3.
CPU_FLAGS := -mcpu=cortex-m3
QEMU_MACHINE := mps2-an385
BOARD_SOURCES := boards/mps2/mps2.c
MEMORY_MAP := linker/mps2.ld

# Arm MPS2 with the AN385 image: a Cortex-M3.
CPU_FLAGS := -mcpu=cortex-m3
QEMU_MACHINE := mps2-an385
BOARD_DIRS := boards/mps2
MEMORY_MAP := linker/mps2.ld

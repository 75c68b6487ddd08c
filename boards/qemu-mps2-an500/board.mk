# Arm MPS2 with the AN500 image: a Cortex-M7.
CPU_FLAGS := -mcpu=cortex-m7
FPU := fpv5-d16
QEMU_MACHINE := mps2-an500
BOARD_DIRS := boards/mps2
MEMORY_MAP := linker/mps2.ld

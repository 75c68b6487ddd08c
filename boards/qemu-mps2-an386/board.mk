# Arm MPS2 with the AN386 image: a Cortex-M4F.
CPU_FLAGS := -mcpu=cortex-m4
FPU := fpv4-sp-d16
QEMU_MACHINE := mps2-an386
BOARD_DIRS := boards/mps2
MEMORY_MAP := linker/mps2.ld

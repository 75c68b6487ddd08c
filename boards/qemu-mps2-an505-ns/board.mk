# Arm MPS2 with the AN505 image: a Cortex-M33, in the non-secure state.
CPU_FLAGS := -mcpu=cortex-m33
FPU := fpv5-sp-d16
QEMU_MACHINE := mps2-an505
BOARD_DIRS := boards/qemu-mps2-an505-ns boards/mps2
MEMORY_MAP := linker/mps2-an505-ns.ld

# Arm MPS3 with the AN547 image: a Cortex-M55, which stays in the secure state.
CPU_FLAGS := -mcpu=cortex-m55
FPU := fpv5-d16
QEMU_MACHINE := mps3-an547
BOARD_DIRS := boards/qemu-mps3-an547 boards/mps2
MEMORY_MAP := linker/mps3-an547.ld

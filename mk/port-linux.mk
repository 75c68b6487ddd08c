include mk/host.mk
SUPPORT := boards/linux/board.c

include mk/host.mk
PORT_DIRS := ports/linux ports/host ports/x86_64
SUPPORT := boards/linux/board.c

BOARDS := $(patsubst boards/%/board.mk,%,$(wildcard boards/*/board.mk))
ifeq ($(filter $(BOARD),$(BOARDS)),)
$(error unknown BOARD '$(BOARD)'; choose one of: $(BOARDS))
endif
include boards/$(BOARD)/board.mk

SWITCH ?= pendsv
ifeq ($(filter pendsv call,$(SWITCH)),)
$(error SWITCH is pendsv or call)
endif

CROSS ?= arm-none-eabi-
CC := $(CROSS)gcc
AR := $(CROSS)gcc-ar
QEMU ?= qemu-system-arm
QEMU_SECONDS ?= 120

PORT_DIRS := ports/cortex-m
PORT_FLAGS := -mthumb $(CPU_FLAGS) -ffunction-sections -fdata-sections \
    -DWEFT_SWITCH_BY_CALL=$(if $(filter call,$(SWITCH)),1,0)
SUPPORT := $(wildcard boards/common/*.c) $(BOARD_SOURCES)
SUPPORT_INCLUDES := -Iboards/common
LINK_INPUTS := $(MEMORY_MAP) linker/sections.ld
LINK_FLAGS := -nostartfiles --specs=nosys.specs -Wl,--gc-sections $(addprefix -T,$(LINK_INPUTS))
LINK_LIBS := -lm
EXE := .elf
TOOL_CHECK = $(call need,$(CC),gcc-arm-none-eabi); \
    test -f "$$($(CC) -print-file-name=libc.a)" || \
    { echo "newlib is missing: install the Debian package libnewlib-arm-none-eabi" >&2; exit 1; }

# One instruction is one nanosecond and idle time is skipped, so every run is the same.
QEMU_FLAGS ?= -icount shift=0,sleep=off
qemu = $(QEMU) -machine $(QEMU_MACHINE) -nic none -display none -monitor none -serial stdio \
    $(QEMU_FLAGS) -semihosting-config enable=on,target=native,arg='$(2)' -kernel $(1)
launch = $(call need,$(QEMU),qemu-system-arm); \
    timeout --foreground -v $(QEMU_SECONDS) $(call qemu,$(1),$(2)) </dev/null

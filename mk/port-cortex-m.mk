BOARDS := $(patsubst boards/%/board.mk,%,$(wildcard boards/*/board.mk))
ifeq ($(filter $(BOARD),$(BOARDS)),)
$(error unknown BOARD '$(BOARD)'; choose one of: $(BOARDS))
endif
include boards/$(BOARD)/board.mk

SWITCH ?= pendsv
LIBC ?= newlib
CLOCK ?= tickless
FLOAT ?= $(if $(FPU),hard,soft)
one_of = $(if $(filter $(2),$($(1))),,$(error $(1) is one of: $(2)))
$(call one_of,LIBC,newlib nano)
$(call one_of,CLOCK,tickless systick)
$(call one_of,FLOAT,soft $(if $(FPU),softfp hard))

CROSS ?= arm-none-eabi-
CC := $(CROSS)gcc
# As CC=clang does, CC=gcc means the compiler for the board.
ifneq ($(filter gcc cc,$(CC)),)
override CC := $(CROSS)gcc
endif
AR := $(CROSS)gcc-ar
QEMU ?= qemu-system-arm
QEMU_SECONDS ?= 120

CORE_FLAGS := -mthumb $(CPU_FLAGS) -mfloat-abi=$(FLOAT) $(if $(filter-out soft,$(FLOAT)),-mfpu=$(FPU))
LIBC_SPECS := $(if $(filter nano,$(LIBC)),--specs=nano.specs)

PORT_FLAGS := $(CORE_FLAGS) -DWEFT_SWITCH_BY_CALL=$(if $(filter call,$(SWITCH)),1,0)
# These boards bring their own clock.
PORT_FLAGS += $(if $(filter 1,$(CMSIS)),-DWEFT_CMSIS_SYSTICK=0)
SUPPORT := $(wildcard $(addsuffix /*.c,boards/common $(BOARD_DIRS)))
ifeq ($(CLOCK),systick)
SUPPORT := $(filter-out %/tickless.c,$(SUPPORT)) boards/systick/systick.c
endif
SUPPORT_INCLUDES := $(addprefix -I,boards/common $(BOARD_DIRS))
LINK_INPUTS := $(MEMORY_MAP) linker/sections.ld
LINK_FLAGS := -Wl,--gc-sections $(addprefix -T,$(LINK_INPUTS))
EXE := .elf

# Where GCC finds newlib's headers and a library for this core.
newlib_headers = $(dir $(filter %/$(1),$(shell $(CROSS)gcc $(LIBC_SPECS) -M -include $(1) -xc /dev/null)))
cross_library = $(shell $(CROSS)gcc $(CORE_FLAGS) -print-file-name=lib$(1).a)
CLANG_FLAGS = --target=arm-none-eabi -fshort-enums \
    $(addprefix -isystem ,$(call newlib_headers,newlib.h) $(call newlib_headers,stdio.h))

ifneq ($(findstring clang,$(CC)),)
AR := llvm-ar
PORT_FLAGS += $(CLANG_FLAGS)
LINK_FLAGS += -nostdlib -fuse-ld=lld -Wl,--target2=rel -Wl,-z,nostart-stop-gc
LINK_LIBS := $(foreach name,m $(if $(LIBC_SPECS),c_nano,c) nosys gcc,$(call cross_library,$(name)))
else
ifneq ($(LIBC_SPECS),)
PORT_FLAGS += -isystem $(call newlib_headers,newlib.h)
endif
# The start-up code passes arguments, which main need not take.
LINK_FLAGS += -nostartfiles --specs=nosys.specs $(LIBC_SPECS) -Wno-lto-type-mismatch
LINK_LIBS := -lm
endif

# newlib-nano prints floats only if asked to.
LINK_FLAGS += $(if $(LIBC_SPECS),-Xlinker --undefined=_printf_float)

TOOL_CHECK = $(call need,$(CROSS)gcc,gcc-arm-none-eabi); \
    $(if $(findstring clang,$(CC)),$(call need,$(CC),clang); $(call need,ld.lld,lld); $(call need,$(AR),llvm);) \
    test -f "$$($(CROSS)gcc -print-file-name=libc.a)" || \
    { echo "newlib is missing: install the Debian package libnewlib-arm-none-eabi" >&2; exit 1; }

# One instruction is one nanosecond and idle time is skipped, so every run is the same.
QEMU_FLAGS ?= -icount shift=0,sleep=off
qemu = $(QEMU) -machine $(QEMU_MACHINE) -nic none -display none -monitor none -serial stdio \
    $(QEMU_FLAGS) -semihosting-config enable=on,target=native,arg='$(2)' -kernel $(1)
launch = $(call need,$(QEMU),qemu-system-arm); \
    boards/common/qemu.sh timeout --foreground -v -k 5 $(QEMU_SECONDS) $(call qemu,$(1),$(2)) </dev/null

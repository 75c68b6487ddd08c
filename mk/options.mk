# Catches settings that would otherwise be ignored, or do harm.

# Servers and other firmware kits export these names for themselves.
ifeq ($(origin PORT),environment)
ifeq ($(shell printenv PORT | tr -d 0-9),)
PORT := linux
endif
endif
ifeq ($(origin BOARD) $(origin PORT),environment command line)
ifneq ($(PORT),cortex-m)
BOARD :=
endif
endif

BUILD ?= build
ifneq ($(words $(BUILD)),1)
$(error BUILD is a directory with no space in its path)
endif

ifneq ($(filter-out pendsv call,$(SWITCH)),)
$(error SWITCH is one of: pendsv call)
endif
ifneq ($(filter-out 0 1,$(VALGRIND)),)
$(error VALGRIND is 0 or 1)
endif
override V := $(filter-out 0,$(V))

GIVEN := $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))

# Only for the command that was typed: a goal may pass its settings on to builds of other targets.
ifeq ($(MAKELEVEL),0)
ifdef BOARD
ifeq ($(origin PORT),command line)
ifneq ($(filter linux sim,$(PORT)),)
$(error give PORT or BOARD, not both)
endif
endif
ifneq ($(SANITIZE)$(filter 1,$(VALGRIND)),)
$(error SANITIZE and VALGRIND need a host: PORT=sim runs firmware there)
endif
endif

# Only a warning, since make also puts such a variable in the program's environment.
is_read = $(shell grep -Eqs '[({]$(1)[):]|def $(1)$$|^weft_options .* WEFT_$(1)=' \
    Makefile mk/*.mk mk/flags/*.mk .ci/*.mk boards/*/board.mk && echo yes)
$(foreach name,$(filter-out WEFT_% %SAN_OPTIONS,$(GIVEN)),$(if $(call is_read,$(name)),, \
    $(warning the build has no option $(name); `make help` lists the main ones)))
endif

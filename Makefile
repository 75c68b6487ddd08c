# Weft's build. `make help` lists the commands.

include mk/options.mk

ifdef BOARD
override PORT := cortex-m
TARGET := $(BOARD)
else
PORT ?= linux
TARGET := $(PORT)
endif
ifeq ($(wildcard mk/port-$(PORT).mk),)
$(error unknown PORT '$(PORT)'; choose $(filter-out cortex-m,$(patsubst mk/port-%.mk,%,$(wildcard mk/port-*.mk))), or a BOARD)
endif

OUT := $(BUILD)/$(TARGET)
OPT ?= -O2

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:
MAKEFLAGS += --no-print-directory

# $(call need,program,package): a command that stops with the name of the package that is missing.
need = command -v $(1) >/dev/null || { echo "$(1) is missing: install the Debian package $(2)" >&2; exit 1; }

# $(call quote,text): the text as one word of the shell.
quote = '$(subst ','\'',$(1))'

include mk/port-$(PORT).mk
include mk/build.mk
include $(sort $(wildcard mk/goal-*.mk))
-include .ci/checks.mk

.PHONY: help clean
help: ## this list
	@echo 'make [PORT=linux|sim | BOARD=name] [APP=file.c] goal'
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk $(wildcard .ci/*.mk) | sort -u | expand -t 16 | sed 's/^/  /'
	@echo 'Boards: $(patsubst boards/%/board.mk,%,$(wildcard boards/*/board.mk))'
	@echo 'Variants: CHECKS=0 INSIGHT=1 OPT=-Os CC=clang BUILD=dir V=1'
	@echo '  on a host: SANITIZE=address|thread|undefined VALGRIND=1'
	@echo '  on a board: SWITCH=call LIBC=nano FLOAT=soft|softfp|hard'

clean: ## remove everything that was built
	@case "$$(pwd -P)/" in "$$(realpath -m $(BUILD) | sed 's|/$$||')/"*) \
	    echo 'BUILD=$(BUILD) holds the sources, so it is not removed' >&2; exit 1;; esac
	rm -rf $(BUILD)

# The benchmarks of docs/benchmarks.md.

WIDE := $(findstring wide,$(ROWS))
BENCH_SOURCES := tests/bench/helpers.c tests/bench/workloads.c $(wildcard tests/bench/$(PORT)/*.c) \
    $(if $(WIDE),tests/bench/wide.c) $(if $(BOARD),,tests/bench/host_driver.c)
BENCH_PROGRAM := $(OUT)/weft-bench$(if $(WIDE),-wide)$(EXE)
RUNS ?= 9
PEERS ?= 1

ifeq ($(PORT),linux)
# A peer takes part if its Debian package is installed, unless PEERS=0.
has_header = $(shell echo '#include <$(1)>' | $(CXX) -E -x c++ - >/dev/null 2>&1 && echo yes)
BENCH_SOURCES += tests/bench/peers/ucontext.c
ifneq ($(and $(filter bench%,$(MAKECMDGOALS)),$(filter-out 0,$(PEERS))),)
ifneq ($(call has_header,st.h),)
BENCH_SOURCES += tests/bench/peers/state_threads.c
BENCH_LIBS += -l:libst.a -Wl,-z,noexecstack
endif
ifneq ($(call has_header,boost/fiber/fiber.hpp),)
BENCH_SOURCES += tests/bench/peers/boost.cpp
BENCH_LIBS += -l:libboost_fiber.a -l:libboost_context.a -lstdc++
endif
endif
endif

BENCH_FLAGS := -iquote tests/bench
$(call objects,$(filter %.c,$(BENCH_SOURCES))): FLAGS = $(PROGRAM_FLAGS) $(BENCH_FLAGS)
$(call objects,$(filter %.cpp,$(BENCH_SOURCES))): FLAGS = -std=c++17 -DNDEBUG $(APP_FLAGS) $(BENCH_FLAGS)

$(BENCH_PROGRAM): LINK_LIBS += $(BENCH_LIBS)
$(BENCH_PROGRAM): $(call objects,$(BENCH_SOURCES)) $(RUNTIME)
	$(link)

.PHONY: bench bench-build bench-variant
bench-build: $(BENCH_PROGRAM)
bench-variant: $(BENCH_PROGRAM)
	$(Q)$(call launch,$<,$(if $(BOARD),$(ROWS),$(RUNS) '$(ROWS)'))

FASTEST := SWITCH=call CHECKS=0

bench: ## the benchmarks; ROWS='prefix ...' picks rows, ROWS=wide those with many objects
ifdef BOARD
	@echo "$(BOARD), default build"
	@$(MAKE) bench-variant SWITCH=pendsv CHECKS=1
	@echo "$(BOARD), fastest build ($(FASTEST))"
	@$(MAKE) bench-variant $(FASTEST) BUILD=$(BUILD)/fastest
else
	@$(MAKE) bench-variant
endif

.PHONY: size size-variant
size: ## the kernel's flash and RAM on a board, at -Os
	$(if $(BOARD),,$(error size needs a BOARD))
	@echo "$(BOARD), default build"
	@$(MAKE) size-variant SWITCH=pendsv CHECKS=1 OPT=-Os BUILD=$(BUILD)/size
	@echo "$(BOARD), fastest build ($(FASTEST))"
	@$(MAKE) size-variant $(FASTEST) OPT=-Os BUILD=$(BUILD)/size-fastest

$(OBJ)/size-%.o: tests/bench/size/program.c $(LIB)
	$(Q)$(CC) $(PROGRAM_FLAGS) $(if $(filter full,$*),-DFULL) -c $< -o $@
$(OUT)/size-%.elf: $(OBJ)/size-%.o $(RUNTIME)
	$(link) -Wl,-Map=$@.map
	$(Q)$(call launch,$@,)
$(call objects,tests/bench/size/structures.c): FLAGS = $(LIB_FLAGS)

size-variant: $(OUT)/size-basic.elf $(OUT)/size-full.elf $(call objects,tests/bench/size/structures.c)
	@printf '%-28s %12s\n' row bytes \
	    flash_basic $$(awk -f tools/kernel_bytes.awk $(OUT)/size-basic.elf.map) \
	    flash_full $$(awk -f tools/kernel_bytes.awk $(OUT)/size-full.elf.map) \
	    static_ram $$(awk -v want=ram -f tools/kernel_bytes.awk $(OUT)/size-full.elf.map) \
	    $$($(CROSS)nm -S -t d $(lastword $^) | awk '{ print $$4, $$2 + 0 }')

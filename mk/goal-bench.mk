# The benchmarks of docs/benchmarks.md.

WIDE := $(findstring wide,$(ROWS))
BENCH_SOURCES := tests/bench/helpers.c $(if $(WIDE),$(wildcard tests/bench/wide/*.c)) $(if $(BOARD), \
    tests/bench/cortex-m/driver.c tests/bench/cortex-m/counter.c, \
    tests/bench/host_driver.c tests/bench/workloads.c $(wildcard tests/bench/$(PORT)/*.c))
BENCH_PROGRAM := $(OUT)/weft-bench$(if $(WIDE),-wide)$(EXE)
RUNS ?= 9
PEERS ?= 1

ifeq ($(PORT),linux)
# A peer takes part if its Debian package is installed, unless PEERS=0.
has_header = $(shell echo '#include <$(1)>' | $(CXX) -E -x c++ - >/dev/null 2>&1 && echo yes)
BENCH_SOURCES += tests/bench/peers/ucontext.c
ifneq ($(WIDE),)
BENCH_SOURCES += $(wildcard tests/bench/wide/linux/*.c tests/bench/wide/linux/*.cpp)
BENCH_LIBS += -Wl,--undefined=weft_hooks $(OUT)/libweft-hooks.a $(LIB) -lstdc++
$(BENCH_PROGRAM): $(OUT)/libweft-hooks.a
else ifneq ($(and $(filter bench%,$(MAKECMDGOALS)),$(filter-out 0,$(PEERS))),)
ifneq ($(call has_header,st.h),)
BENCH_SOURCES += tests/bench/peers/state_threads.c
BENCH_LIBS += -l:libst.a -Wl,-z,noexecstack
endif
ifneq ($(call has_header,boost/fiber/fiber.hpp),)
BENCH_SOURCES += tests/bench/peers/boost.cpp
BENCH_LIBS += -l:libboost_fiber.a -l:libboost_context.a -lstdc++
endif
ifneq ($(shell command -v go),)
BENCH_SOURCES += tests/bench/peers/go.c
BENCH_GO := $(OUT)/weft-bench-go
endif
endif
endif

$(OUT)/weft-bench-go: tests/bench/peers/rows.go
	$(Q)go build -o $@ $<

BENCH_FLAGS := -iquote tests/bench
$(OBJ)/tests/bench/%.c.o: FLAGS = $(PROGRAM_FLAGS) $(BENCH_FLAGS)
$(OBJ)/tests/bench/%.cpp.o: FLAGS = -std=c++17 -DNDEBUG $(APP_FLAGS) $(BENCH_FLAGS)

# $(call wrapped,sources): their objects that call Weft through the wrappers, and the wrappers.
wrapped = $(patsubst %,$(OBJ)/%.wrapped.o,$(1)) $(call objects,tests/bench/wrappers.c)
$(OBJ)/%.wrapped.o: % $(OBJ)/flags
	@mkdir -p $(@D)
	$(Q)$(CC) $(PROGRAM_FLAGS) $(BENCH_FLAGS) -DBENCH_WRAPPED -MMD -MP -c $< -o $@

$(BENCH_PROGRAM): LINK_LIBS += $(BENCH_LIBS)
$(BENCH_PROGRAM): $(call objects,$(BENCH_SOURCES)) $(if $(BOARD),,$(call wrapped,tests/bench/workloads.c)) \
    $(RUNTIME) | $(BENCH_GO)
	$(link)

.PHONY: bench bench-build bench-variant size size-variant matrix profile
ifndef BOARD
bench: bench-variant ## the benchmarks; ROWS='prefix ...' picks rows, ROWS=wide those with many objects
bench-build: $(BENCH_PROGRAM)
bench-variant: $(BENCH_PROGRAM)
	$(Q)$(call launch,$<,$(RUNS) '$(ROWS)')
size matrix profile:
	@echo 'make $@ needs a BOARD, such as BOARD=qemu-mps2' >&2; exit 1
else

DEFAULT_BUILD := SWITCH=pendsv CHECKS=1
FASTEST_BUILD := SWITCH=call CHECKS=0 LIBC_STATE=0

# $(call in_build,goal,name,settings,level)
define in_build
	@echo "$(BOARD), $(2) build at $(4) ($(3))"
	@$(MAKE) $(1) $(3) OPT=$(4) BUILD=$(BUILD)/$(2)$(4)

endef
in_every_build = $(foreach level,-Os -O2,$(call in_build,$(1),default,$(DEFAULT_BUILD),$(level)) \
    $(call in_build,$(1),fastest,$(FASTEST_BUILD),$(level)))

bench:
	+$(call in_every_build,bench-variant)
size: ## the kernel's flash and RAM on a board, in the builds that bench measures
	+$(call in_every_build,size-variant)
matrix: bench-variant ## bench and size for one build of a board: the one that OPT, SWITCH and CHECKS give
	@$(MAKE) size-variant

# Only the M3 has the whole matrix: wrapped calls, cycles and flash.
WHOLE_MATRIX := $(filter qemu-mps2,$(BOARD))
MATRIX_SOURCES := tests/bench/workloads.c tests/bench/cortex-m/rows.c
MATRIX_SUPPORT := $(call objects,tests/bench/helpers.c tests/bench/cortex-m/driver.c) $(RUNTIME)
MATRIX_PROGRAMS := $(OUT)/matrix-direct.elf $(if $(WHOLE_MATRIX),$(OUT)/matrix-wrapped.elf)

$(OUT)/matrix-direct.elf: $(call objects,$(MATRIX_SOURCES)) $(MATRIX_SUPPORT)
	$(link) -Wl,-Map=$@.map
$(OUT)/matrix-wrapped.elf: $(call wrapped,$(MATRIX_SOURCES)) $(MATRIX_SUPPORT)
	$(link)

# At 32 ns an instruction, no two timeouts tie, so the counts do not depend on the phase of the clock.
trace_matrix = $(call need,$(QEMU),qemu-system-arm); $(call need,python3,python3); \
    PYTHONPATH=tests/sweep python3 -B tools/matrix.py $(1) '$(ROWS)' $(if $(WHOLE_MATRIX),cycles,plain) \
    $(CROSS) '$(MATRIX_PROGRAMS)' timeout $(QEMU_SECONDS) \
    $(subst shift=0,shift=5,$(call qemu,PROGRAM,ARGUMENT))

bench-build: $(if $(WIDE),$(BENCH_PROGRAM),$(MATRIX_PROGRAMS))
bench-variant: bench-build
	$(Q)$(if $(WIDE),$(call launch,$(BENCH_PROGRAM),$(ROWS)),$(call trace_matrix,table))
profile: $(MATRIX_PROGRAMS) ## the instructions of one iteration on a board; ROWS='row [higher] [wrapped]'
	$(Q)$(call trace_matrix,profile)

$(OBJ)/size-%.o: tests/bench/size/program.c $(LIB)
	$(Q)$(CC) $(PROGRAM_FLAGS) $(if $(filter full,$*),-DFULL) -c $< -o $@
$(OUT)/size-%.elf: $(OBJ)/size-%.o $(RUNTIME)
	$(link) -Wl,-Map=$@.map
	$(Q)$(call launch,$@,)

size-variant: $(call objects,tests/bench/size/structures.c) \
    $(if $(WHOLE_MATRIX),$(addprefix $(OUT)/,size-basic.elf size-full.elf matrix-direct.elf))
	$(Q)$(call need,python3,python3); PYTHONPATH=tests/sweep python3 -B tools/sizes.py $(CROSS) $^
endif

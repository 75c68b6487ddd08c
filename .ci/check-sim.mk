SIM_CHECKS := check-sim check-address check-thread check-stress check-valgrind
CHECKS_TO_RUN += $(SIM_CHECKS)
PACKAGES += clang libclang-rt-dev llvm valgrind g++ binutils lld libc++-dev libc++abi-dev

.PHONY: $(SIM_CHECKS)

check-sim:
	$(Q)$(MAKE) BUILD=$(BUILD)/sim-suite PORT=sim test test-commands test-bugs TWIN_SEEDS=200 test-cxx test-hpp
	$(Q)$(MAKE) BUILD=$(BUILD)/sim-suite PORT=sim test TEST='sim_*' WEFT_SEED=1
	$(Q)$(MAKE) BUILD=$(BUILD)/sim-suite PORT=sim test TEST=+

# QEMU takes 32 ns for an instruction here, which is 31.25 MHz. Not among the checks of CI.
.PHONY: check-sim-time
COMPUTE = $(MAKE) -s BUILD=$(BUILD)/sim-time run APP=tests/sim/programs/compute.c
check-sim-time:
	$(Q){ $(COMPUTE) BOARD=qemu-mps2 QEMU_FLAGS='-icount shift=5,sleep=off'; \
	    WEFT_CPU_HZ=31250000 $(COMPUTE) PORT=sim; } | awk 'NR <= 5 { chip[NR] = $$1; next } \
	    { ratio = $$1 / chip[NR - 5]; print ratio; good += ratio > 1 / 3 && ratio < 3 } END { exit good != 5 }'

check-valgrind:
	$(Q)$(MAKE) BUILD=$(BUILD)/valgrind test-checker test-cxx test-toolchain

check-stress:
	$(Q)$(MAKE) BUILD=$(BUILD)/stress PORT=sim STEPS=all stress SEEDS=700
	$(Q)$(MAKE) BUILD=$(BUILD)/stress-small PORT=sim STEPS=all OPT=-Os LIBC_STATE=0 stress SEEDS=700 \
	    test TEST='host_state*' TEST_FILES=

# One build serves two sanitizers, since compiling takes most of the time.
check-address:
	$(Q)$(MAKE) BUILD=$(BUILD)/address OPT=-O1 SANITIZE=address,undefined $(ONLY_LINE_NUMBERS) \
	    test-checker test test-cxx

# GCC 12's runtime takes a millisecond and nearly a megabyte for each fiber.
check-thread:
	$(Q)$(MAKE) BUILD=$(BUILD)/thread OPT=-O1 CC=clang SANITIZE=thread $(ONLY_LINE_NUMBERS) \
	    test-checker test test-cxx

SIM_CHECKS := check-sim check-address check-thread check-stress check-valgrind
CHECKS_TO_RUN += $(SIM_CHECKS)
PACKAGES += clang libclang-rt-dev llvm valgrind g++ binutils

.PHONY: $(SIM_CHECKS)

check-sim:
	$(Q)$(MAKE) BUILD=$(BUILD)/sim-suite PORT=sim test test-commands test-toolchain
	$(Q)$(MAKE) BUILD=$(BUILD)/sim-suite PORT=sim test TEST='sim_*' WEFT_SEED=1

check-valgrind:
	$(Q)$(MAKE) BUILD=$(BUILD)/valgrind test-checker

check-stress:
	$(Q)$(MAKE) BUILD=$(BUILD)/stress PORT=sim STEPS=all stress SEEDS=400
	$(Q)$(MAKE) BUILD=$(BUILD)/stress-small PORT=sim STEPS=all OPT=-Os stress SEEDS=400

# One build serves two sanitizers, since compiling takes most of the time.
check-address:
	$(Q)$(MAKE) BUILD=$(BUILD)/address OPT=-O1 SANITIZE=address,undefined $(ONLY_LINE_NUMBERS) \
	    test-checker test

# GCC 12's runtime takes a millisecond and nearly a megabyte for each fiber.
check-thread:
	$(Q)$(MAKE) BUILD=$(BUILD)/thread OPT=-O1 CC=clang SANITIZE=thread $(ONLY_LINE_NUMBERS) \
	    test-checker test

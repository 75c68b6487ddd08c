CHECKS_TO_RUN += check-sim check-address check-thread check-undefined check-valgrind
PACKAGES += clang libclang-rt-dev llvm valgrind

.PHONY: check-sim check-address check-thread check-undefined check-valgrind
check-sim:
	$(Q)$(MAKE) BUILD=$(BUILD)/sim-suite PORT=sim test

check-address check-undefined: check-%:
	$(Q)$(MAKE) BUILD=$(BUILD)/$* SANITIZE=$* test-checker test

# GCC 12's runtime takes a millisecond and nearly a megabyte for each fiber.
check-thread:
	$(Q)$(MAKE) BUILD=$(BUILD)/thread CC=clang SANITIZE=thread test-checker test

check-valgrind:
	$(Q)$(MAKE) BUILD=$(BUILD)/valgrind test-checker

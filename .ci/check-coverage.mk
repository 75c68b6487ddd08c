# Inlining comes after the counters go in, so that every copy of a function has the same branches.
# The warnings that this provokes about dead code say nothing about a normal build.
COVERAGE_OPTIONS := BUILD=$(BUILD)/coverage CC=gcc OPT=-O1 \
    CFLAGS='-g0 -w --coverage -fprofile-update=atomic -Dalways_inline= -fno-early-inlining' \
    LDFLAGS=-Wl,--wrap=_exit LDLIBS=.ci/coverage_exit.c

.PHONY: coverage
coverage: ## lines and branches of kernel/ that the Linux and simulator tests reach; V=1 lists gaps
	@$(call need,gcov,gcc)
	$(Q)rm -rf $(BUILD)/coverage
	$(Q)$(MAKE) $(COVERAGE_OPTIONS) V= PORT=linux test
	$(Q)$(MAKE) $(COVERAGE_OPTIONS) V= PORT=sim INSIGHT=1 test
	$(Q)sh .ci/coverage.sh $(BUILD)/coverage 95 90 $(V)

CHECKS_TO_RUN += check-coverage

.PHONY: check-coverage
check-coverage: coverage

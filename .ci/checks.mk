# Everything that CI runs. Each .ci/check-*.mk adds phony goals to CHECKS_TO_RUN, and the Debian
# packages that they need to PACKAGES.

CHECKS_TO_RUN := check-test
PACKAGES := gcc libc6-dev

# Full debug information is a quarter of the time of a build, and changes no code.
NO_DEBUG_INFO := CFLAGS=$(call quote,$(CFLAGS) -g0)
ONLY_LINE_NUMBERS := CFLAGS=$(call quote,$(CFLAGS) -g1)

include $(sort $(wildcard .ci/check-*.mk))

# These start first, so that no core idles at the end. The order changes no result.
LONGEST_CHECKS := check-lint check-figures check-stack-depth check-thread check-sweep-m3 check-test
ORDERED_CHECKS = $(filter $(CHECKS_TO_RUN),$(LONGEST_CHECKS)) \
    $(filter-out $(LONGEST_CHECKS),$(sort $(CHECKS_TO_RUN)))
CHECK_JOBS ?= 2
CHECK_SECONDS ?= 400

.PHONY: setup check check-test
setup: ## install the Debian packages that `make check` needs, where they are missing
	$(Q).ci/setup.sh $(sort $(PACKAGES))

check: | $(filter setup,$(MAKECMDGOALS)) ## lint and test every port and board
	$(Q)MAKE='$(MAKE_COMMAND)' .ci/check.sh $(BUILD)/logs $(CHECK_JOBS) $(CHECK_SECONDS) $(ORDERED_CHECKS)

check-test:
	$(Q)$(MAKE) BUILD=$(BUILD)/test $(NO_DEBUG_INFO) test

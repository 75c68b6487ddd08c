# The Cortex-M counts are exact, so one that gets worse than docs/benchmarks.md is a failure.

CHECKS_TO_RUN += check-figures check-bench
PACKAGES += python3 qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi

# Optional: without them, lint skips the peers' workloads.
PACKAGES += libboost-fiber-dev libst-dev
LINT_FLAGS += -iquote tests/bench

figures = @$(call need,python3,python3); \
    MAKE='$(MAKE_COMMAND)' BUILD=$(BUILD)/figures python3 -B tools/figures.py

.PHONY: check-figures check-bench record-figures
check-figures:
	$(figures) check
record-figures: ## measure the Cortex-M figures again, and write them to docs/benchmarks.md
	$(figures) record

# Only that the Linux workloads still give right results; their times are not judged.
check-bench:
	$(Q)$(MAKE) BUILD=$(BUILD)/bench bench-variant PEERS=0 RUNS=1 \
	    ROWS='yield_2 yield_10_ spawn sem chan timed_10k_wrapped_higher submit pipeline mutex_ fork_join'

# The models of the protocols between threads, and migration once more with link-time optimisation,
# which lets the compiler see across every call.

CHECKS_TO_RUN += check-spin check-lto
PACKAGES += spin

MODELS ?= $(wildcard tests/spin/*.pml)

.PHONY: check-spin check-lto
check-spin: ## model-check the protocols between threads, or only MODELS
	@$(call need,spin,spin)
	$(Q)tests/spin/run.sh $(BUILD)/spin $(MODELS)

check-lto:
	$(Q)$(MAKE) BUILD=$(BUILD)/lto CC=gcc OPT='-O2 -flto -flto-partition=one' $(NO_DEBUG_INFO) \
	    TEST_FILES='$(addprefix tests/linux/,crew.c threads_move.c torture*.c)' test

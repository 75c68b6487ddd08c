# Migration once more with link-time optimisation, which lets the compiler see across every call.

CHECKS_TO_RUN += check-lto

LTO_SOURCES := tests/harness/harness.c tests/harness/host.c tests/linux/crew.c \
    tests/linux/threads_move.c $(wildcard tests/linux/torture*.c)

.PHONY: check-lto
check-lto:
	$(Q)$(MAKE) BUILD=$(BUILD)/lto CC=gcc OPT='-O2 -flto -flto-partition=one' TEST_SOURCES='$(LTO_SOURCES)' test

# The tests of the Linux port that need a program of their own.

ifeq ($(PORT),linux)
FAILURE_SOURCE := tests/linux/programs/failures.c
FAILURE_PROGRAM := $(OUT)/weft-failures
SCALE_PROGRAM := $(OUT)/weft-scale
SERVER_HARNESS := $(call objects,$(HARNESS_SOURCES) tests/linux/server_support.c) $(RUNTIME)
HTTP_PROGRAM := $(OUT)/weft-http

# The linker sends the calls that this source defines wrappers for through them.
$(FAILURE_PROGRAM): LINK_LIBS += $(shell sed -n 's/^WRAP[^,]*, \([a-z_0-9]*\),.*/-Wl,--wrap=\1/p' $(FAILURE_SOURCE))
$(FAILURE_PROGRAM): $(call objects,$(FAILURE_SOURCE) tests/linux/programs/scenarios.c) $(SERVER_HARNESS)
	$(link)

$(SCALE_PROGRAM): $(call objects,tests/linux/scale.c tests/linux/sandbox.c) $(SERVER_HARNESS)
	$(link)

$(HTTP_PROGRAM): $(call objects,examples/http_server.c) $(RUNTIME)
	$(link)

.PHONY: test-failures test-http test-million
test-failures: $(FAILURE_PROGRAM) ## make each system call and allocation on Linux fail in turn
	$(Q)set -f; $< $(TEST)

test-http: $(HTTP_PROGRAM) ## drive the example server with curl and wrk
	@$(call need,curl,curl); $(call need,wrk,wrk)
	$(Q)bash tests/linux/programs/http.sh $<

test-million: $(SCALE_PROGRAM) ## put a million guarded fibers to sleep; it takes 4.3 GB
	$(Q)WEFT_TEST_FIBERS=1000000 $< 'scale_sleepers*'
endif

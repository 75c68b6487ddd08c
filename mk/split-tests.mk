# `make test` for a board that cannot hold the whole suite: a program for each file that has tests.

FILES_WITH_TESTS := $(shell grep -l '^TEST' $(TEST_SOURCES))
TEST_PARTS := $(patsubst %.c,$(OUT)/parts/%.elf,$(FILES_WITH_TESTS))

$(OUT)/parts/%.elf: $(call objects,%.c $(filter-out $(FILES_WITH_TESTS),$(TEST_SOURCES))) $(RUNTIME)
	@mkdir -p $(@D)
	$(link)

# A part that ends without a score counts as a failure.
test: $(TEST_PARTS)
	$(Q)set -f; for part in $^; do echo "part $$part"; $(call launch,$$part,$(TEST)); done | awk ' \
	    function finish() { if (part) { print "FAIL " part ": no score"; failed++ } } \
	    /^part / { finish(); part = $$2; next } \
	    /^[0-9]+ passed, [0-9]+ failed$$/ { passed += $$1; failed += $$3; part = ""; next } \
	    /^no test has that name$$/ { unmatched++; next } \
	    { print } \
	    END { finish(); if (none = unmatched == $(words $^)) print "no test has that name"; \
	          print passed + 0 " passed, " failed + 0 " failed"; exit none || failed }'

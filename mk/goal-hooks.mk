# The library weft-hooks, its tests, and that of the TLS example.

ifeq ($(PORT),linux)
HOOKS_LIB := $(OUT)/libweft-hooks.a
HOOKS_OBJECTS := $(patsubst %,$(OBJ)/hooks/%.o,$(wildcard compat/hooks/*.c))
LINT_FLAGS += -DWEFT_HOOKS_LIBRARY

$(HOOKS_OBJECTS): $(OBJ)/hooks/%.o: % $(OBJ)/flags
	@mkdir -p $(@D)
	$(Q)$(CC) $(LIB_FLAGS) -DWEFT_HOOKS_LIBRARY -MMD -MP -c $< -o $@

$(HOOKS_LIB): $(HOOKS_OBJECTS)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(OUT)/weft-hooks-tests: LINK_LIBS += -lhiredis -lcurl
$(OUT)/weft-hooks-tests: $(HOOKS_OBJECTS) $(RUNTIME) $(call objects,$(wildcard tests/hooks/*.c) \
    tests/harness/harness.c tests/harness/host.c tests/linux/server_support.c)
	$(link)

$(OUT)/weft-tls: LINK_LIBS += -lssl -lcrypto
$(OUT)/weft-tls: $(call objects,examples/tls_echo.c) $(RUNTIME)
	$(link)

.PHONY: hooks test-hooks test-tls
test-tls: $(OUT)/weft-tls ## the TLS example, with good and bad clients
	$(Q)timeout 120 python3 tests/linux/programs/tls.py $<
hooks: $(HOOKS_LIB) ## the library weft-hooks
test-hooks: $(OUT)/weft-hooks-tests ## libc's calls, hiredis and libcurl in fibers
	@$(call need,redis-server,redis-server)
	$(Q)set -f; $< $(TEST)
endif

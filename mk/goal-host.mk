# The tests of what Linux and the simulator share, and of the tools that run there.

ifndef BOARD
$(OUT)/weft-tests: $(call objects,$(wildcard tests/host/*.c))

$(OUT)/weft-checked: $(call objects,tests/host/programs/checked.c) $(RUNTIME)
	$(link)

EXCEPTIONS_OBJECT := $(call objects,tests/host/programs/exceptions.cpp)
$(EXCEPTIONS_OBJECT): FLAGS = -std=c++17 $(APP_FLAGS)
$(OUT)/weft-exceptions: LINK_LIBS += -lstdc++
$(OUT)/weft-exceptions: $(EXCEPTIONS_OBJECT) $(RUNTIME)
	$(link)

.PHONY: test-checker test-toolchain
test-checker: $(OUT)/weft-checked ## show that SANITIZE=..., or else Valgrind, finds planted bugs only
	@$(if $(SANITIZE),,$(call need,valgrind,valgrind))
	$(Q)sh tests/host/programs/checked.sh $(or $(SANITIZE),valgrind) $(PORT) $(if $(SANITIZE),,$(MEMCHECK)) $<

test-toolchain: $(OUT)/weft-exceptions
	$(Q)sh tests/host/programs/toolchain.sh '$(CC)' $<
endif

# The tests of what Linux and the simulator share, and of the tools that run there.

ifndef BOARD
$(OUT)/weft-tests: $(call objects,$(wildcard tests/host/*.c))

$(OUT)/weft-checked: $(call objects,tests/host/programs/checked.c) $(RUNTIME)
	$(link)

.PHONY: test-checker test-toolchain
test-checker: $(OUT)/weft-checked ## show that SANITIZE=..., or else Valgrind, finds planted bugs only
	@$(if $(SANITIZE),,$(call need,valgrind,valgrind))
	$(Q)sh tests/host/programs/checked.sh $(or $(SANITIZE),valgrind) $(PORT) $(if $(SANITIZE),,$(MEMCHECK)) $<

test-toolchain: $(CXX_OBJECT) $(LIB)
	$(Q)sh tests/host/programs/toolchain.sh '$(CC)' '$(APP_FLAGS)' '$(LINK_FLAGS)' $^
endif

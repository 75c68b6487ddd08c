ifndef BOARD
CHECKED_PROGRAM := $(OUT)/weft-checked

$(CHECKED_PROGRAM): $(call objects,tests/host/programs/checked.c) $(RUNTIME)
	$(link)

.PHONY: test-checker
test-checker: $(CHECKED_PROGRAM) ## show that SANITIZE=..., or else Valgrind, finds planted bugs only
	@$(if $(SANITIZE),,$(call need,valgrind,valgrind))
	$(Q)sh tests/host/programs/checked.sh $(or $(SANITIZE),valgrind) $(PORT) $(if $(SANITIZE),,$(MEMCHECK)) $<
endif

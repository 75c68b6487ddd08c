# The torture test, for as long as asked.

SOAK_PROGRAM := $(OUT)/weft-soak
SOAK_SOURCES := $(HARNESS_SOURCES) tests/linux/crew.c $(wildcard tests/linux/torture*.c)
SOAK_SECONDS := $(or $(SECONDS),$(if $(OPERATIONS),0,60))

$(SOAK_PROGRAM): $(call objects,$(SOAK_SOURCES)) $(RUNTIME)
	$(link)

.PHONY: soak
soak: $(if $(filter linux,$(PORT)),$(SOAK_PROGRAM)) ## torture the Linux port for SECONDS or OPERATIONS, from SEED
	@test $(PORT) = linux || { echo 'soak needs PORT=linux' >&2; exit 1; }
	$(Q)seed='$(SEED)'; seed=$${seed:-$$(date +%s)}; echo "SEED=$$seed"; \
	    TORTURE_SEED=$$seed TORTURE_SECONDS='$(SOAK_SECONDS)' TORTURE_OPERATIONS='$(OPERATIONS)' \
	    $< 'torture_on_*'

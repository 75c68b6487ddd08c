# Debugging and tracing a program, and the tests of both.

GDB ?= $(if $(BOARD),gdb-multiarch,gdb)
GDB_ARGUMENTS = -q -x tools/weft-gdb.py $(GDB_FLAGS)

# $(call debugger,program,arguments): the command that runs one under GDB.
# The linker leaves the debug information of discarded functions at address 0. GDB ignores it only
# if no section lies there, and otherwise lays it over the first functions in flash.
ifdef BOARD
debugger = $(call need,$(GDB),gdb-multiarch); $(call need,$(QEMU),qemu-system-arm); \
    $(CROSS)objcopy -R .vectors $(1) $(1).debug && \
    tools/gdb-qemu.sh "$(call qemu,$(1),$(2))" $(GDB) $(GDB_ARGUMENTS) $(1).debug
else
debugger = $(call need,$(GDB),gdb); $(GDB) $(GDB_ARGUMENTS) --args $(1) $(2)
endif

.PHONY: debug trace test-gdb test-trace test-insight
debug: $(APP_PROGRAM) ## APP, or the demo, in GDB with the `weft` commands; GDB_FLAGS go to GDB
	$(Q)$(call debugger,$<,$(ARGS))

TRACE ?= $(OUT)/$(APP_NAME).json
TRACE_EVENTS ?= $(if $(filter qemu-microbit,$(BOARD)),64,$(if $(BOARD),2048,100000))

trace: ## run APP, or the demo, and write its last TRACE_EVENTS events to TRACE for Perfetto
ifneq ($(INSIGHT),1)
	$(Q)$(MAKE) INSIGHT=1 BUILD=$(BUILD)/insight TRACE='$(TRACE)' trace
else
	@mkdir -p "$$(dirname '$(TRACE)')"
	$(Q)($(call launch,$<,$(ARGS))) >$<.log; status=$$?; \
	    sed '/^--- weft trace ---$$/,$$d' $<.log; sed '1,/^--- weft trace ---$$/d' $<.log >'$(TRACE)'; \
	    if [ -s '$(TRACE)' ]; then echo 'trace: $(TRACE)'; exit $$status; fi; \
	    rm '$(TRACE)'; echo 'no trace: the program did not return from main or call exit' >&2; exit 1

trace: $(OUT)/$(APP_NAME)-traced$(EXE)
$(OUT)/trace_whole_run.o: tools/trace_whole_run.c FORCE | $(OBJ)/flags
	$(Q)$(CC) $(PROGRAM_FLAGS) -DTRACE_EVENTS=$(TRACE_EVENTS) -c $< -o $@
$(OUT)/$(APP_NAME)-traced$(EXE): $(APP_OBJECT) $(OUT)/trace_whole_run.o $(RUNTIME)
	$(link)
endif

# The part of `make test` that is about insight, which is quicker to build for INSIGHT=1.
INSIGHT_TESTS := $(OUT)/insight-tests$(EXE)
$(INSIGHT_TESTS): $(RUNTIME) $(call objects,$(HARNESS_SOURCES) tests/portable/support.c \
    $(wildcard tests/portable/insight*.c tests/$(PORT)/insight*.c))
	$(link)
test-insight: $(INSIGHT_TESTS)
	$(Q)set -f; $(call launch,$<,$(TEST))

GDB_SUBJECT := $(OUT)/gdb-subject$(EXE)
$(GDB_SUBJECT): $(call objects,tests/insight/gdb_subject.c) $(RUNTIME)
	$(link)
test-gdb: override GDB_FLAGS = -nx -batch -x tests/insight/gdb_test.py
test-gdb: $(GDB_SUBJECT)
	$(Q)$(call debugger,$<)

test-trace:
	$(Q)$(MAKE) trace TRACE=$(OUT)/demo.json TRACE_EVENTS=1000 >/dev/null
	$(Q)$(MAKE) trace TRACE=$(OUT)/wrapped.json TRACE_EVENTS=9 APP=tests/insight/gdb_subject.c >/dev/null
	$(Q)$(MAKE) trace TRACE=$(OUT)/subject.json TRACE_EVENTS=300 APP=tests/insight/gdb_subject.c >/dev/null
	$(Q)python3 tests/insight/trace_test.py $(PORT) $(addprefix $(OUT)/,demo.json wrapped.json subject.json)

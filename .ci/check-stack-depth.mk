# WEFT_STACK's reserve against every public call, in builds that share out the cores, the levels,
# the switches, the checks, the statistics and the compilers. A name is the build's settings.

CHECKS_TO_RUN += check-stack-depth
PACKAGES += python3 clang lld llvm gcc-arm-none-eabi libnewlib-arm-none-eabi

# The M0 with the call switch is the deepest at most levels. STACK_BUILDS=all takes all 384.
STACK_BUILDS ?= \
    m0-O0-call-insight m0-Og-call m0-O2-pendsv m3-Os-pendsv m3-Og-pendsv-unchecked \
    m4f-Os-call-insight m33-O1-call m0-O0-call-insight-clang m0-Os-pendsv-clang m4f-O3-call-clang

ifeq ($(STACK_BUILDS),all)
override STACK_BUILDS := $(shell bash -c \
    'echo {m0,m3,m4f,m33}-O{0,g,1,s,2,3}-{pendsv,call}{,-unchecked}{,-insight}{,-clang}')
endif

stack_m0 := BOARD=qemu-microbit
stack_m3 := BOARD=qemu-mps2
stack_m4f := BOARD=qemu-mps2-an386
stack_m33 := BOARD=qemu-mps2-an505
stack_call := SWITCH=call
stack_pendsv := SWITCH=pendsv
stack_unchecked := CHECKS=0
stack_insight := INSIGHT=1
stack_clang := CC=clang
stack_settings = $(foreach word,$(subst -, ,$(1)),$(or $(stack_$(word)),OPT=-$(word)))

STACK_REPORTS := $(STACK_BUILDS:%=$(BUILD)/stack-check/%.txt)
$(STACK_REPORTS): $(BUILD)/stack-check/%.txt: FORCE
	@mkdir -p $(@D)
	$(Q)$(MAKE) BUILD=$(@:.txt=) $(call stack_settings,$*) stack-depth >$@ || \
	    { echo '$(call stack_settings,$*)'; head -n 6 $@; exit 1; }

.PHONY: check-stack-depth
check-stack-depth: $(STACK_REPORTS)
	$(Q)PYTHONPATH=tools python3 -B tests/stack_depth/test.py
	$(Q)$(STACK_DEPTH) compare $^

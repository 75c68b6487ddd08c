# The Linux suite on other systems, and Weft in a plug-in.

ifeq ($(PORT),linux)
CONFINE_PROGRAM := $(OUT)/weft-confine
$(CONFINE_PROGRAM): $(call objects,tests/linux/programs/confine.c tests/linux/sandbox.c)
	$(Q)$(CC) $(PORT_FLAGS) $(LDFLAGS) $^ -o $@

.PHONY: test-confined test-emulated test-plugin
test-confined: $(CONFINE_PROGRAM) $(OUT)/weft-tests ## the tests with no membarrier, guard markers or @resources
	$(Q)set -f; $^ $(TEST)

test-emulated: $(OUT)/weft-tests ## the tests under qemu-user
	@$(call need,qemu-x86_64,qemu-user)
	$(Q)set -f; WEFT_TEST_EMULATED=1 qemu-x86_64 $< $(TEST)

test-plugin: ## load and unload plug-ins that have Weft in them
	$(Q)$(MAKE) BUILD=$(INSTALL_BUILD) CFLAGS='$(INSTALL_CFLAGS)' APP= all
	$(Q)sh tests/linux/programs/plugin.sh $(OUT)/plugins $(INSTALL_BUILD)/$(TARGET)/libweft.a \
	    $(CC) $(PROGRAM_FLAGS)
endif

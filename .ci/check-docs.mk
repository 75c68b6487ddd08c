# The manual agrees with the code; .ci/check_docs.py says how.

CHECKS_TO_RUN += check-docs
PACKAGES += python3 g++ gcc-arm-none-eabi libnewlib-arm-none-eabi

.PHONY: check-docs sample-compiler
check-docs: ## compile the manual's samples, and check its names and links
	@$(call need,python3,python3)
	$(Q)MAKE='$(MAKE_COMMAND)' python3 -B .ci/check_docs.py

sample-compiler:
	@$(TOOL_CHECK)
	@echo '$(CC) $(APP_FLAGS)'

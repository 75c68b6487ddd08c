# Formatting and static checks; .ci/lint.sh says which. A file that needs an include path or a
# definition of its own to be parsed adds it to LINT_FLAGS.

CHECKS_TO_RUN += check-lint
PACKAGES += clang clang-format clang-tidy g++ binutils gcc-arm-none-eabi libnewlib-arm-none-eabi

LINT_TOOLS = $(call need,clang-format,clang-format); $(call need,clang-tidy,clang-tidy); \
    $(call need,clang,clang); $(call need,g++,g++)

.PHONY: format lint check-lint lint-settings
format: ## format all code, or FILES
	@$(call need,clang-format,clang-format)
	$(Q).ci/lint.sh --format $(FILES)

lint: ## check the format, warnings and rules of all code, or of FILES
	@$(LINT_TOOLS)
	$(Q)MAKE='$(MAKE_COMMAND)' BUILD=$(BUILD)/lint .ci/lint.sh $(FILES)

check-lint: lint

# How this target is built, as shell assignments.
lint-settings:
	@$(TOOL_CHECK)
	@echo "gcc='$(if $(BOARD),$(CC),gcc)' clang_target='$(CLANG_FLAGS)' library='$(LIB)'"
	@echo "library_sources='$(LIB_SOURCES)' support='$(SUPPORT)'"
	@echo "public_flags='$(BASE_FLAGS)' library_flags='$(LIB_FLAGS)'"
	@echo "program_flags='$(PROGRAM_FLAGS) $(LINT_FLAGS)'"
	@echo "include_dirs='$(PUBLIC_INCLUDES:-I%=%)'"

.PHONY: mutants
mutants: ## plant bugs in kernel/ one at a time; each must fail a test. MUTANT=regex picks some
	$(Q)MAKE='$(MAKE_COMMAND)' sh tools/mutants.sh $(BUILD)/mutants '$(MUTANT)'

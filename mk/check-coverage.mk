CHECKS_TO_RUN += check-coverage

.PHONY: check-coverage
check-coverage: coverage

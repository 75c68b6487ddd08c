CHECKS_TO_RUN += check-server
PACKAGES += curl wrk

.PHONY: check-server
check-server:
	$(Q)$(MAKE) BUILD=$(BUILD)/server $(NO_DEBUG_INFO) test-failures test-http test-million

CHECKS_TO_RUN += check-server
PACKAGES += curl wrk

.PHONY: check-server
check-server:
	$(Q)$(MAKE) BUILD=$(BUILD)/server test-failures test-http test-million

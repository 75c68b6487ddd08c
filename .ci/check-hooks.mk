CHECKS_TO_RUN += check-hooks
PACKAGES += libhiredis-dev libcurl4-openssl-dev redis-server libssl-dev openssl python3

.PHONY: check-hooks
check-hooks:
	$(Q)$(MAKE) BUILD=$(BUILD)/hooks $(NO_DEBUG_INFO) test-hooks test-tls

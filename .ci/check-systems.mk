# The Linux suite under a strict seccomp filter, under qemu-user, and with musl.

CHECKS_TO_RUN += check-systems check-musl
PACKAGES += qemu-user musl-tools linux-libc-dev

.PHONY: check-systems check-musl

check-systems:
	$(Q)$(MAKE) BUILD=$(BUILD)/systems OPT=-O1 CFLAGS=-g0 test-confined test-emulated test-plugin

# The tests need Linux's own headers, which musl-gcc does not search. The library does not.
MUSL := BUILD=$(BUILD)/musl CC=musl-gcc OPT=-O1 LDFLAGS=-Wl,--eh-frame-hdr \
    LDLIBS='-D_GNU_SOURCE tests/linux/programs/find_object.c' \
    CFLAGS='-g0 -Werror -idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu'
check-musl:
	@$(call need,musl-gcc,musl-tools)
	$(Q)$(MAKE) $(MUSL) test test-plugin

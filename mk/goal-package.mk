# Weft for other projects: installed, as a list of files, and as a source archive.

PREFIX ?= /usr/local
LIBDIR ?= lib
override LIBDIR := $(patsubst $(PREFIX)/%,%,$(LIBDIR))
VERSION = $(shell awk '/define WEFT_VERSION_(MAJOR|MINOR|PATCH) / { printf "%s%s", dot, $$3; dot = "." }' \
    kernel/include/weft/version.h)

# The flags that a program must share with the library.
SANITIZER_FLAGS = $(filter -fsanitize=%,$(PORT_FLAGS))
EXPORTED_FLAGS = $(filter -DWEFT_%,$(BASE_FLAGS) $(CFLAGS)) $(call weft_flags,compile) $(SANITIZER_FLAGS)
EXPORTED_PROGRAM_FLAGS = $(call weft_flags,program) $(call weft_step_flags,$(SANITIZER_FLAGS) $(CFLAGS))
EXPORTED_LINK_FLAGS = $(strip $(call weft_flags,link) $(SANITIZER_FLAGS))

INSTALL_PREFIX = $(if $(filter /%,$(firstword $(PREFIX))),,$(CURDIR)/)$(PREFIX)
INSTALL_ROOT = $(DESTDIR)$(INSTALL_PREFIX)
INSTALLED_LIB = $(INSTALL_ROOT)/$(LIBDIR)

# A host's copy is built apart, so that it also links into a shared object.
INSTALL_BUILD := $(if $(BOARD),$(BUILD),$(BUILD)/pic)
INSTALL_CFLAGS := $(call weft_flags,pic) $(CFLAGS)

# $(call fill_in,name,directory): installs a template. pkg-config wants a backslash before a space.
fill_in = sed -e "s|@PREFIX@|$$(printf %s '$(INSTALL_PREFIX)' | sed 's/[&|]/\\&/g; s/ /\\\\ /g')|" \
    -e 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|include|; s|@VERSION@|$(VERSION)|; s|@PORT@|$(PORT)|' \
    -e "s|@LIBDIR_TO_PREFIX@|$$(echo $(LIBDIR) | sed 's|[^/][^/]*|..|g')|" \
    -e 's|@CFLAGS@|$(strip $(EXPORTED_FLAGS) $(EXPORTED_PROGRAM_FLAGS))|; s|@LIBS@|$(EXPORTED_LINK_FLAGS)|' \
    packaging/$(1).in >'$(INSTALLED_LIB)/$(2)/$(1)' && chmod 644 '$(INSTALLED_LIB)/$(2)/$(1)'

remove_installed = rm -rf '$(INSTALL_ROOT)/include/weft' '$(INSTALL_ROOT)/include/weft.h' \
    '$(INSTALL_ROOT)/include/weft.hpp' \
    '$(INSTALLED_LIB)/libweft.a' '$(INSTALLED_LIB)/pkgconfig/weft.pc' '$(INSTALLED_LIB)/cmake/weft' \
    '$(INSTALLED_LIB)/libweft-hooks.a' '$(INSTALLED_LIB)/pkgconfig/weft-hooks.pc' \
    '$(INSTALL_ROOT)/share/weft' $(foreach header,$(notdir $(wildcard \
    $(addsuffix /*.h,$(call weft_flags,include)))),'$(INSTALL_ROOT)/include/$(header)')
check_directories = $(if $(filter /% ~%,$(LIBDIR)),$(error LIBDIR lies in PREFIX, as lib64 does)) \
    $(if $(filter ~%,$(firstword $(PREFIX))),$(error write $$HOME in PREFIX, not ~))

.PHONY: install uninstall files dist
install: ## headers, library, weft.pc and the CMake package, into DESTDIR and PREFIX
	$(Q)$(check_directories) $(MAKE) BUILD=$(INSTALL_BUILD) CFLAGS='$(INSTALL_CFLAGS)' APP= all $(if $(HOOKS_LIB),hooks)
	$(Q)$(remove_installed)
	$(Q)for dir in $(PUBLIC_INCLUDES:-I%=%); do for header in $$(cd $$dir && find . -name '*.h' -o -name '*.hpp'); do \
	    install -D -m 644 $$dir/$$header '$(INSTALL_ROOT)/include/'$$header || exit; done; done
	$(Q)install -d '$(INSTALLED_LIB)/pkgconfig' '$(INSTALLED_LIB)/cmake/weft'
	$(Q)install -m 644 $(INSTALL_BUILD)/$(TARGET)/libweft.a '$(INSTALLED_LIB)'
	$(Q)install -D -t '$(INSTALL_ROOT)/share/weft' tools/weft-gdb.py tools/trace_svg.py
	$(Q)$(call fill_in,weft.pc,pkgconfig)
	$(Q)$(call fill_in,weft-config.cmake,cmake/weft)
	$(Q)$(call fill_in,weft-config-version.cmake,cmake/weft)
ifeq ($(PORT),linux)
	$(Q)install -m 644 $(INSTALL_BUILD)/$(TARGET)/libweft-hooks.a '$(INSTALLED_LIB)'
	$(Q)$(call fill_in,weft-hooks.pc,pkgconfig)
endif
	@echo 'Installed Weft $(VERSION) for $(TARGET) in $(INSTALL_ROOT)'

uninstall: ## remove what install put there
	$(Q)$(check_directories) $(remove_installed)

# $(call list_group,heading,words): prints them one a line, if there are any.
list_group = $(if $(strip $(2)),printf '%s\n' "$(HASH) $(1)" $(2) '';)
HASH := \#
# A host needs the debugging aids itself, to report a deadlock.
OPTIONAL_SOURCES = $(if $(BOARD),$(filter $(weft_optional_dirs:=/%),$(LIB_SOURCES)))

files: ## the target's sources, include paths and flags, for an IDE
	@$(call list_group,Sources,$(filter-out $(OPTIONAL_SOURCES),$(LIB_SOURCES))) \
	    $(call list_group,Sources of the debugging aids: optional unless WEFT_INSIGHT=1,$(OPTIONAL_SOURCES)) \
	    $(call list_group,Include paths for every file,$(PUBLIC_INCLUDES:-I%=%)) \
	    $(call list_group,Flags for every file,$(EXPORTED_FLAGS)) \
	    $(call list_group,Flags for Weft's sources,-std=c11 $(call weft_flags,library)) \
	    $(call list_group,Flags for the program's files,$(EXPORTED_PROGRAM_FLAGS)) \
	    $(call list_group,Flags for linking,$(EXPORTED_LINK_FLAGS))

DIST = $(BUILD)/weft-$(VERSION)
LISTED_TARGETS := linux:PORT=linux sim:PORT=sim cortex-m:BOARD=qemu-mps2

# Outside a git checkout, everything but the builds is a source.
list_sources = if [ -e .git ]; then git ls-files -z; \
    else find . -path './build*' -prune -o -path './$(BUILD)' -prune -o -type f -print0; fi

dist: ## a source archive, with each port's list of files
	$(Q)rm -rf $(DIST) && mkdir -p $(DIST)
	$(Q)$(list_sources) | xargs -0 cp --parents -p -t $(DIST)
	$(Q)for pair in $(LISTED_TARGETS); do \
	    MAKEFLAGS= $(MAKE) -s $${pair#*:} files >$(DIST)/files-$${pair%:*}.txt || exit; done
	$(Q)tar -C $(BUILD) --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX \
	    $$([ ! -e .git ] || git log -1 --format=--mtime=@%ct) -czf $(DIST).tar.gz $(notdir $(DIST))
	$(Q)rm -rf $(DIST)
	@echo $(DIST).tar.gz

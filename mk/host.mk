# What the ports that run on the build machine share.

# Valgrind 3.19 cannot read Clang's DWARF 5.
PORT_FLAGS := $(if $(findstring clang,$(CC)),-fdebug-default-version=4)

comma := ,
SANITIZERS := $(subst $(comma), ,$(SANITIZE))
ifneq ($(SANITIZE),)
ifneq ($(filter-out address thread undefined,$(SANITIZERS))$(word 2,$(SANITIZE))$(word 2,$(filter address thread,$(SANITIZERS))),)
$(error SANITIZE is address, thread or undefined, or one of the first two with ',undefined')
endif
PORT_FLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

OWN_DEFINES := -DTEST_SANITIZED=$(if $(filter address thread,$(SANITIZERS)),1,0)
LINK_LIBS := -lm
EXE :=
TOOL_CHECK = $(call need,$(firstword $(CC)),$(if $(findstring clang,$(CC)),clang,gcc))

# VALGRIND=1 runs the program under Memcheck. Fair scheduling keeps a busy vCPU from starving the
# other threads, since Valgrind runs one at a time.
MEMCHECK := valgrind -q --error-exitcode=70 --fair-sched=yes --leak-check=full \
    --show-leak-kinds=definite --errors-for-leak-kinds=definite
ifeq ($(VALGRIND),1)
ifneq ($(SANITIZE),)
$(error VALGRIND=1 runs the normal build: leave SANITIZE out)
endif
launch = $(call need,valgrind,valgrind); $(MEMCHECK) $(1) $(2)
else
launch = $(1) $(2)
endif

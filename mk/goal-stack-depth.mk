# How deep each public call goes on a fiber's stack; tools/stack_depth.py says how.

# The addr2line of binutils 2.40 names the wrong files in Clang's DWARF 5.
STACK_FLAGS := -gdwarf-4 -g1 -fstack-usage

.PHONY: stack-depth stack-depth-variant
stack-depth: ## the stack that each public call takes, against WEFT_STACK's reserve (BOARD)
	$(if $(BOARD),,$(error stack-depth needs a BOARD, such as BOARD=qemu-mps2))
	@$(call need,python3,python3)
	$(Q)$(MAKE) BUILD=$(BUILD)/stack-depth CFLAGS=$(call quote,$(CFLAGS) $(STACK_FLAGS)) stack-depth-variant

STACK_DEPTH := python3 -B tools/stack_depth.py
STACK_PROGRAM := $(OUT)/weft-callers.elf

# It is never run. All of the library is in it, so that each weak reference leads somewhere,
# but for the hooks of the C library, whose frames are the user's to count.
STACK_OBJECTS = $(call objects,$(filter-out ports/cortex-m/newlib/%,$(LIB_SOURCES)))
stack-depth-variant: $(LIB)
	$(Q)$(STACK_DEPTH) callers $(CC) $(BASE_FLAGS) $(filter-out -fstack-usage,$(CFLAGS)) >$(OBJ)/callers.c
	$(Q)$(CC) $(APP_FLAGS) -c $(OBJ)/callers.c -o $(OBJ)/callers.o
	$(Q)$(CROSS)gcc $(CORE_FLAGS) $(LIBC_SPECS) --specs=nosys.specs -nostartfiles \
	    -Wl,--entry=0,--emit-relocs,-z,noexecstack $(OBJ)/callers.o $(STACK_OBJECTS) -o $(STACK_PROGRAM)
	$(Q)$(STACK_DEPTH) measure $(CROSS) $(STACK_PROGRAM) $(LIB) $(OBJ) \
	    $(CC) $(BASE_FLAGS) $(filter-out -fstack-usage,$(CFLAGS))

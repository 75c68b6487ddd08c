# <weft.hpp>: its tests and its cost.

HPP_FLAGS := -std=c++17 $(APP_FLAGS) -Wextra -Wconversion -Wundef -Werror -fno-rtti
HPP_PROGRAMS := $(foreach name,wrapper cost,$(foreach kind,exceptions no-exceptions,$(OUT)/$(name)-$(kind)$(EXE)))

$(OBJ)/hpp/%-no-exceptions.o: tests/cxx/%.cpp $(OBJ)/flags
	@mkdir -p $(@D)
	$(Q)$(CC) $(HPP_FLAGS) -fno-exceptions -MMD -MP -c $< -o $@
$(OBJ)/hpp/%-exceptions.o: tests/cxx/%.cpp $(OBJ)/flags
	@mkdir -p $(@D)
	$(Q)$(CC) $(HPP_FLAGS) -MMD -MP -c $< -o $@

# Without exceptions the link has no C++ library, which shows that nothing needs operator new.
$(filter-out %-no-exceptions$(EXE),$(HPP_PROGRAMS)): LINK_LIBS += $(CXX_LIBS)
$(HPP_PROGRAMS): $(OUT)/%$(EXE): $(OBJ)/hpp/%.o $(RUNTIME)
	$(link)

.PHONY: test-hpp bench-hpp
test-hpp: $(OUT)/wrapper-exceptions$(EXE) $(OUT)/wrapper-no-exceptions$(EXE) ## <weft.hpp>, with and without exceptions
ifdef BOARD
	$(Q)$(call launch,$<,)
	$(Q)$(call launch,$(word 2,$^),)
else
	$(Q)sh tests/cxx/wrapper.sh $^ $(CC) -std=c++17 $(APP_FLAGS)
endif

bench-hpp: $(OUT)/cost-no-exceptions$(EXE) $(OUT)/cost-exceptions$(EXE) ## the instructions of <weft.hpp> and of the C calls, on a board
ifdef BOARD
	$(Q)echo 'Without exceptions'; $(call launch,$<,)
	$(Q)echo 'With exceptions'; $(call launch,$(word 2,$^),)
else
	@echo 'make $@ needs a BOARD, such as BOARD=qemu-mps2' >&2; exit 1
endif

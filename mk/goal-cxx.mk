# The C++ runtime in fibers, on every port.

CXX_OBJECT := $(call objects,tests/cxx/runtime.cpp)
$(CXX_OBJECT): FLAGS = -std=c++17 $(APP_FLAGS)
$(OUT)/weft-cxx$(EXE): LINK_LIBS += $(CXX_LIBS)
$(OUT)/weft-cxx$(EXE): $(CXX_OBJECT) $(RUNTIME)
	$(link)

.PHONY: test-cxx
test-cxx: $(OUT)/weft-cxx$(EXE) ## C++ local statics and exceptions in fibers
ifdef BOARD
	$(Q)$(call launch,$<,)
else
	$(Q)sh tests/cxx/run.sh $<
endif

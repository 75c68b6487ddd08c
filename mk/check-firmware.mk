LINT_FLAGS += -Iexamples/vendor/Core/Inc

// Private: what the C++ headers share.
#ifndef WEFT_CXX_BASE_HPP
#define WEFT_CXX_BASE_HPP

#include <weft/panic.h>

// A wrapper must vanish at -Os too, and show the C call its constants.
#ifdef __OPTIMIZE__
#define WEFT_CXX_INLINE __attribute__((always_inline)) inline
#else
#define WEFT_CXX_INLINE inline
#endif

// Handles and groups keep an exception only where there are any. The inline namespace stops the
// linker from mixing the two kinds in a program that has files of both.
#ifdef __cpp_exceptions
#define WEFT_CXX_EXCEPTIONS 1
#define WEFT_CXX_ABI with_exceptions
#else
#define WEFT_CXX_EXCEPTIONS 0
#define WEFT_CXX_ABI without_exceptions
#endif

#endif

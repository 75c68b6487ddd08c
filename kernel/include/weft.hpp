// Weft for C++17, on every port. It uses no heap and no RTTI, and needs no exceptions.
//
// As in <weft.h>, which it includes, an int result is 0 or a negative errno value, and misuse that
// a call cannot report is a panic. Each call may be made where the C call behind it may.
#ifndef WEFT_HPP
#define WEFT_HPP

#if __cplusplus < 201703L
#error "<weft.hpp> needs C++17; <weft.h> works from C++11"
#endif

#include <weft.h>
#include <weft/cxx/channel.hpp>
#include <weft/cxx/fiber.hpp>
#include <weft/cxx/group.hpp>
#include <weft/cxx/sync.hpp>
#include <weft/cxx/time.hpp>

#endif

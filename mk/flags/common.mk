# What the library is made of, and its flags: this file, then the port's. The Makefile, weft.mk and
# CMake all read them, and pass them on to pkg-config and `make files`. For CMake's sake a line is a
# comment, an include, or `name += words`, and a flag is one word.
#
#   weft_dirs            sources at any depth; an include/ directly inside holds public headers
#   weft_optional_dirs   those that firmware may leave out unless it has WEFT_INSIGHT=1
#   weft_options         WEFT_X=default, 0 or 1; it is X for `make`, and the comment is CMake's help
#   weft_include_flags   further directories of public headers
#   weft_library_flags   to compile the library
#   weft_pic_flags       to compile it for other projects, which may put it in a shared object
#   weft_compile_flags   to compile the library and the program
#   weft_program_flags   to compile the program alone
#   weft_link_flags      to link the program
#
# Flags under a name that ends in _if_WEFT_X count only while that option, from an earlier line, is 1.
# Two such endings ask for both options.

weft_dirs += kernel compat
weft_optional_dirs += kernel/inspect

weft_options += WEFT_CHECKS=1 # Check for misuse, and guard stacks on Cortex-M
weft_options += WEFT_INSIGHT=0 # Keep statistics and allow tracing
weft_options += WEFT_LIBC_STATE=1 # Give each fiber its own errno and libc state

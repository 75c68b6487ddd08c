# What Linux and the simulator share; common.mk explains the names.

weft_dirs += ports/host ports/x86_64
weft_library_flags += -D_GNU_SOURCE
# Hidden, so that each shared object keeps its copy of Weft to itself.
weft_pic_flags += -fPIC -fno-semantic-interposition -fvisibility=hidden
# Probes make a frame that is larger than the guard touch it on the way down.
weft_compile_flags += -pthread -fstack-clash-protection
weft_link_flags += -pthread
# Weft's guards for C++ local statics, even beside a sanitizer's or after a static C++ library.
weft_link_flags += -Wl,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort
weft_link_flags += -Wl,--undefined=weft_cxx_guard_acquire

#!/bin/sh
# toolchain.sh cc flags link-flags runtime.o libweft.a: what compilers and linkers make of the switch
# and of the C++ runtime's hooks. Flags are split into words on purpose.
# shellcheck disable=SC2086
. "$(dirname "$0")/../expect.sh"
cc=$1 flags=$2 link_flags=$3 object=$4 library=$5
scratch=$(dirname "$library")
ulimit -c 0

# works compiler arguments...: links tests/cxx/runtime.cpp, and runs it.
works() {
    output=$("$@" -pthread -o "$scratch/linked" 2>&1 && timeout 60 "$scratch/linked" 2>&1)
    verdict "$*" $?
}

works g++ "$object" "$library"
works $cc "$object" -lstdc++ "$library" -lm
works g++ -static "$object" "$library"
works $cc -static "$object" -lstdc++ "$library" $link_flags -lm

# Only a shared library has local statics.
g++ -std=c++17 $flags -O0 -g0 -fPIC -shared tests/cxx/runtime.cpp -o "$scratch/libstatics.so" || exit
works $cc "$(realpath "$scratch/libstatics.so")" "$library"

clang++ -stdlib=libc++ -std=c++17 $flags -O0 -g0 -c tests/cxx/runtime.cpp -o "$scratch/libc++.o" || exit
works clang++ -stdlib=libc++ "$scratch/libc++.o" "$library"
works clang++ -stdlib=libc++ -fuse-ld=lld -static "$scratch/libc++.o" "$library" $link_flags

echo 'int main(void) { return 0; }' >"$scratch/plain.c"
works $cc "$scratch/plain.c" "$library" $link_flags

# A program is marked for shadow stacks only if each of its objects is.
is_marked() {
    echo 'int f(void) { return 0; }' >"$scratch/marked.c"
    $cc -fcf-protection=full -r -nostdlib "$scratch/marked.c" "$@" -o "$scratch/marked.o" || exit
    output=$(readelf -n "$scratch/marked.o") || exit
    echo "$output" | grep -Eq 'SHSTK|IBT'
}
is_marked
verdict 'plain C is marked for shadow stacks' $?
! is_marked ports/x86_64/switch.S
verdict 'the switch takes that mark away' $?
summarise

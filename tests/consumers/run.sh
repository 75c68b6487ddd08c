#!/bin/bash
# Builds and runs projects that use Weft, outside the checkout and from its source archive alone.
# Flags from pkg-config and the file lists are split into words on purpose.
# shellcheck disable=SC2046,SC2086,SC2317
set -u
unset MAKEFLAGS MFLAGS MAKELEVEL BUILD

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
archive=$(make -s BUILD="$work/dist" dist) && tar -C "$work" -xf "$archive" || exit
name=$(basename "$archive" .tar.gz)
weft=$work/$name version=${name#weft-}
program=$weft/tests/consumers/linux
cd "$work" || exit

# prints LINE COMMAND...
prints() {
    local line=$1
    shift
    timeout 60 "$@" </dev/null >output
    tr -d '\r' <output | grep -x "$line"
}

relays() {
    prints "Weft $version, checks $1, sum 5050" "${@:2}"
}

# cmake_consumer DIRECTORY CHECKS OPTION...
cmake_consumer() {
    cmake -S "$program" -B "$1" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:3}"
    cmake --build "$1"
    grep 'command.*relay\.c' "$1/compile_commands.json" | grep -e -fstack-clash-protection
    relays "$2" "$1/consumer"
}

# The others rely on this one. With checks off, a program shows that it got the library's options.
make_install() {
    make -C "$weft" CHECKS=0 install DESTDIR="$work/stage" PREFIX="$work/usr" LIBDIR=lib/x86_64-linux-gnu
    test ! -e usr
    mv "stage$work/usr" usr
}

pkg_config() {
    export PKG_CONFIG_PATH=$work/usr/lib/x86_64-linux-gnu/pkgconfig
    pkg-config --exact-version="$version" weft
    pkg-config --cflags weft | grep -e -fstack-clash-protection
    local flags
    flags=$(pkg-config --cflags --libs weft)
    gcc -O2 -fPIE -pie "$program"/{main,relay}.c $flags -o pie
    relays 0 ./pie
    gcc -O2 -fPIC -shared -Wl,-z,text,-z,defs "$program/relay.c" $flags -o plugin.so
    gcc "$program/loader.c" -ldl -o loader
    relays 0 ./loader ./plugin.so
}

# The loader has brought in the C++ library, whose own guards then come first in every search.
cplusplus_in_a_plugin() {
    export PKG_CONFIG_PATH=$work/usr/lib/x86_64-linux-gnu/pkgconfig
    g++ -std=c++17 -fPIC -shared "$weft/tests/cxx/runtime.cpp" $(pkg-config --cflags --libs weft) -o cxx.so
    gcc -xc - -Wl,--no-as-needed -lstdc++ -ldl -o cxx-loader <<'END'
#include <dlfcn.h>
int main(int argc, char **argv)
{
    return ((int (*)(int, char **))dlsym(dlopen("./cxx.so", RTLD_NOW), "main"))(argc, argv);
}
END
    timeout 60 ./cxx-loader
}

find_package_after_a_move() {
    cp -r usr moved
    cmake_consumer found 0 -DCMAKE_PREFIX_PATH="$work/moved" -DWANTED="${version%.*}"
    grep moved/include found/compile_commands.json
    cmake found -DWANTED=99.0 2>&1 | grep 'compatible'
}

make_uninstall() {
    make -C "$weft" uninstall PREFIX="$work/usr" LIBDIR=lib/x86_64-linux-gnu
    test -z "$(find usr -type f)"
}

simulator_by_add_subdirectory_and_cmake_install() {
    cmake_consumer added 0 -DWEFT_SOURCE="$weft" -DWEFT_PORT=sim -DWEFT_CHECKS=OFF -DWEFT_INSTALL=ON
    cmake --install added --prefix "$work/sim"
    export PKG_CONFIG_PATH=$work/sim/lib/pkgconfig
    test "$(pkg-config --variable=port weft)" = sim
    gcc "$program"/{main,relay}.c $(pkg-config --cflags --libs weft) -o simulated
    relays 0 ./simulated
    prints '20 passed, 0 failed' env WEFT_EXPLORE=20 added/consumer
    gcc -O2 -g "$weft"/tests/sim/bugs/*.c $(pkg-config --cflags --libs weft) -o bugs
    WEFT_EXPLORE=200 ./bugs decrement_against_increment | grep 'before .*words\.c:'
}

linux_by_make_fragment() {
    cp -r "$program" fragment
    make -C fragment WEFT="$weft" WEFT_FLAGS=-O0
    relays 1 fragment/consumer
}

# The manual's own Makefile.
simulator_by_make_fragment() {
    mkdir exploring && cd exploring
    ln -s "$weft" weft
    awk '/^```/ { inside = $0 == "```make"; next } inside' weft/docs/testing.md >Makefile
    local racy=(make WEFT_FLAGS=-O0 SOURCES="weft/examples/race.c weft/boards/sim/board.c" CPPFLAGS=-Iweft/boards)
    "${racy[@]}" >found || true
    grep 'seed .* failed: exit status 1' found
    sh -c "$(grep '^  WEFT_SEED=' found)" | grep -xF "$(grep '^counted' found)"

    test -z "$("${racy[@]}" firmware | grep 'board\.c')"
    "${racy[@]}" WEFT_DEFINES=WEFT_INSIGHT=1 firmware | grep 'WEFT_INSIGHT=1.*board\.c'
}

firmware_by_git_url() {
    git init -q -b main repository
    cp -r "$weft"/{CMakeLists.txt,compat,kernel,ports,mk} repository
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@localhost commit -qm Import
    cp -r "$weft/examples/vendor" fetching
    cmake -S fetching -B fetched -DCMAKE_TOOLCHAIN_FILE=toolchain.cmake \
        -DCMAKE_BUILD_TYPE=MinSizeRel -DWEFT_URL="file://$work/repository"
    cmake --build fetched
    prints 'done' cmake --build fetched --target run
}

firmware_by_make_fragment() {
    cp -r "$weft/examples/vendor" including
    make -C including WEFT="$weft" OPT=-O0 WEFT_DEFINES=WEFT_SWITCH_BY_CALL=1
    prints 'done' make -C including WEFT="$weft" OPT=-O0 WEFT_DEFINES=WEFT_SWITCH_BY_CALL=1 run
}

# listed_for PORT: as an IDE would do it, the same paths and flags for every file, and none that is optional.
listed_for() {
    awk -v root="$weft/" '
        /^#/ { prefix = /Include/ ? "-I" root : /Sources/ ? root : ""; optional = /optional/; next }
        NF && !optional { print prefix $0 }' "$weft/files-$1.txt"
}

linux_by_file_list() {
    gcc "$program"/{main,relay}.c $(listed_for linux) -o listed-linux
    relays 1 ./listed-linux
}

firmware_by_file_list() {
    local words
    words=$(listed_for cortex-m)
    cp -r "$weft/examples/vendor" listed
    local by_hand=(make -C listed WEFT="$weft" OPT=-O0 WEFT_LIB= WEFT_LIBS= WEFT_CFLAGS="${words//$'\n'/ }")
    prints 'done' "${by_hand[@]}" run
}

# Lines added to mk/flags/ reach every way of building, and follow their option.
flags_are_stated_once() {
    cp -r "$weft" edited
    mkdir -p edited/kernel/inspect/deeper
    : >edited/kernel/inspect/deeper/added.c
    cat >>edited/mk/flags/host.mk <<'END'
weft_options += WEFT_ADDED=1 # An option; on by default
weft_compile_flags_if_WEFT_ADDED += -DADDED_COMPILE
weft_link_flags_if_WEFT_ADDED += -Wl,--wrap=added_link
END
    local on way
    for on in 1 0; do
        make -C edited -n ADDED=$on run >by-make 2>&1
        make -C edited -n ADDED=$on install | grep @CFLAGS@ >by-install
        make -C edited ADDED=$on files >by-files
        make -C "$program" -n WEFT="$work/edited" WEFT_DEFINES=WEFT_ADDED=$on consumer >by-fragment
        cmake -S "$program" -B added-flags -DWEFT_SOURCE="$work/edited" -DWEFT_INSTALL=ON -DWEFT_ADDED=$on
        cat added-flags/CMakeFiles/relay.dir/{flags.make,link.txt} >by-cmake
        cp added-flags/weft/package/weft.pc by-cmake-install
        for way in by-*; do
            grep -q -e -DWEFT_ADDED=$on "$way"
            test "$(grep -oE 'ADDED_COMPILE|added_link' "$way" | sort -u | wc -l)" = $((2 * on))
        done
    done
    test -z "$(grep 'no option' by-make)"
    test "$(grep -l deeper/added.c by-make by-fragment added-flags/weft/CMakeFiles/weft.dir/build.make | wc -l)" = 3
    make -C edited BOARD=qemu-mps2 files | sed -n '/optional/,/^$/p' | grep deeper/added.c
}

passed=0 failed=0
for test in make_install pkg_config cplusplus_in_a_plugin find_package_after_a_move make_uninstall \
    simulator_by_add_subdirectory_and_cmake_install linux_by_make_fragment simulator_by_make_fragment \
    firmware_by_git_url firmware_by_make_fragment linux_by_file_list firmware_by_file_list \
    flags_are_stated_once; do
    (set -ex && : >output; $test) >log 2>&1
    # As the condition of an `if`, the subshell would ignore its -e.
    # shellcheck disable=SC2181
    if (($? == 0)); then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAIL $test"
        tail -n 30 log output
    fi
done
echo "$passed passed, $failed failed"
((failed == 0))

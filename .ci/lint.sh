#!/bin/bash
# lint.sh [--format] [FILE...]
# Checks the files, or the whole tree:
#   - clang-format, and clang-tidy with the flags of a target that builds the file;
#   - no warning from GCC or Clang in the library, on every port;
#   - no platform #if in kernel/.
# With no FILE, also:
#   - each public header compiles alone, as C and as C++;
#   - every symbol that the library exports starts with weft_.
# Flags are split into words on purpose, and lint-settings assigns the lower-case variables.
# shellcheck disable=SC2086,SC2154,SC2046
set -u

FIRST_BOARD=BOARD=qemu-mps2

# Paths multiply through the inline fast paths; this bounds the search in each function.
ANALYSER_LIMIT='-Xclang -analyzer-config -Xclang max-nodes=3000'

# The names that a platform dictates: CMSIS handlers, and the hooks of the C and C++ libraries
# and of the compilers' instrumentation.
PLATFORM_SYMBOLS='[A-Za-z]+_Handler|__malloc_(un)?lock|__retarget_lock_[a-z_]+|__lock___[a-z_]+'
PLATFORM_SYMBOLS+='|(__wrap_)?__cxa_guard_[a-z]+|__cxa_get_globals(_fast)?|uselocale'
PLATFORM_SYMBOLS+='|__wrap_[a-z0-9_]+|__(env|tz)_(un)?lock|asctime|gmtime|localtime|s?rand(om)?|strtok'
PLATFORM_SYMBOLS+='|__sanitizer_cov_[a-z0-9_]+|__tsan_[a-z0-9_]+'

passed=0 failed=0

# check WHAT COMMAND...
check() {
    local what=$1 output
    shift
    if output=$("$@" 2>&1); then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        printf 'FAIL %s\n%s\n' "$what" "$output"
    fi
}

code_in() {
    find "$@" -name 'build*' -type d -prune -o \( -name '*.[ch]' -o -name '*.[ch]pp' \) -print | sort
}

# The kind of target that a file is written for.
port_of() {
    case $1 in
    *cmsis* | kernel/sync/control.c) echo cmsis ;;
    kernel/* | */linux/* | ports/host/* | ports/x86_64/*) echo linux ;;
    */sim/*) echo sim ;;
    compat/cxx_exceptions.c | *cortex[-_]m* | boards/*/* | examples/vendor* | tests/sweep/*) echo cortex-m ;;
    *)
        if grep -qE '^#include [<"](bare_metal|system_registers|weft/cortex_m)\.h' "$1"; then
            echo cortex-m
        elif grep -q '^#include <weft/sim\.h' "$1"; then
            echo sim
        else
            echo linux
        fi
        ;;
    esac
}

# among "WORDS" FILE...: prints the files that are among the words.
among() {
    local words=" $1 " file
    shift
    for file; do
        [[ $words != *" $file "* ]] || echo "$file"
    done
}

# The analyser's notes run to pages; V=1 shows them.
findings() {
    clang-tidy --quiet "$@" | if [[ ${V-} ]]; then cat; else grep -A2 -E '(error|warning): '; fi
    return "${PIPESTATUS[0]}"
}

tidy() {
    local file flags
    for file; do
        case $file in
        *.cpp) flags="-std=c++17 ${program_flags/-std=c11/}" ;;
        *) flags=$program_flags ;;
        esac
        if [[ $file == tests/bench/peers/* ]] && ! clang $flags -E "$file" &>/dev/null; then
            echo "skip $file: that peer is not installed"
        else
            check "clang-tidy $file ($target)" findings "$file" -- \
                $clang_target $flags $ANALYSER_LIMIT -fno-caret-diagnostics
        fi
        unset "untidied[$file]"
    done
}

no_warnings() {
    (($# > 0)) || return
    check "GCC's warnings ($target)" $gcc $library_flags -Werror -fsyntax-only "$@"
    check "Clang's warnings ($target)" clang $clang_target $library_flags -Werror -fsyntax-only "$@"
}

# Building also finds the warnings that only the optimiser gives.
clean_library() {
    "$MAKE" -s $target BUILD="$BUILD" CFLAGS='-Werror -g0' CC=$gcc "$library" || return
    ! ${gcc%gcc}nm -g --defined-only -P "$library" | grep -v ':$' |
        grep -vE "^(weft_[a-z0-9_]+|$PLATFORM_SYMBOLS) " | sed 's/ .*/ lacks the prefix weft_/' | grep .
}

public_headers() {
    local strict="$public_flags -Wall -Wextra -Wconversion -Wundef -Werror -fsyntax-only"
    local dir header users=$BUILD/headers/${target#*=}
    rm -rf "$users" && mkdir -p "$users"
    for dir in $include_dirs; do
        for header in $(cd "$dir" && find . -name '*.h' -not -path '*/private/*' -printf '%P\n'); do
            echo "#include <$header>" >"$users/${header//\//-}.c"
        done
    done
    cat "$users"/*.c >"$users/all.cpp"
    check "headers as C ($target)" $gcc -std=c11 $strict "$users"/*.c
    check "headers with g++ ($target)" ${gcc%gcc}g++ -std=c++11 $strict "$users/all.cpp"
    check "headers with clang++ ($target)" clang++ $clang_target -std=c++20 $strict "$users/all.cpp"
}

# A condition may test Weft's own options, the language and the optimisation level, and nothing else.
no_platform_conditions() {
    awk '/^[ \t]*#[ \t]*(el)?if/ {
            rest = $0
            sub(/^[ \t]*#[ \t]*[a-z]+/, "", rest)
            sub(/\/[*\/].*/, "", rest)
            gsub(/WEFT_[A-Z0-9_]+|__cplusplus|__cpp_exceptions|__OPTIMIZE[A-Z_]*|defined|[0-9]+[UL]*/, "", rest)
            if (rest ~ /[A-Za-z_]/) { print FILENAME ":" FNR ": " $0; found = 1 }
        }
        END { exit found }' /dev/null "$@"
}

use_target() {
    local settings
    target=$1
    settings=$("$MAKE" -s $target BUILD="$BUILD" lint-settings) || exit
    eval "$settings"
}

untidied_of() {
    for file in "${sources[@]}"; do
        [[ ${untidied[$file]-} != "$1" ]] || echo "$file"
    done
}

# lint_port PORT TARGET
lint_port() {
    use_target "$2"
    local own
    own=$(among "$library_sources" "${sources[@]}")
    if $whole_tree; then
        check "the library ($target)" clean_library
        check "Clang's warnings ($target)" clang $clang_target $library_flags -Werror -fsyntax-only $own
        public_headers
    else
        no_warnings $own
    fi
    tidy $(untidied_of "$1")
}

# Another board differs in its own files and in the port's.
lint_board() {
    use_target "$1"
    no_warnings $(among "$library_sources" "${sources[@]}" | grep ^ports/)
    tidy $(among "$support" $(untidied_of cortex-m))
}

format=false
if [[ ${1-} == --format ]]; then
    format=true
    shift
fi
whole_tree=false
if (($# == 0)); then
    whole_tree=true
    set -- kernel compat ports boards tests examples tools .ci
fi
ls -d "$@" >/dev/null || exit
mapfile -t files < <(code_in "$@" | sed "s|^\./||; s|^$PWD/||")
if ((${#files[@]} == 0)); then
    echo "no C or C++ file in: $*" >&2
    exit 1
fi
if $format; then
    exec clang-format -i "${files[@]}"
fi

# clang-tidy sees a header through the sources that include it.
declare -A untidied=()
sources=()
for file in "${files[@]}"; do
    if [[ $file == *.c || $file == *.cpp ]]; then
        sources+=("$file")
        untidied[$file]=$(port_of "$file")
    fi
done

check "the format (run make format)" clang-format --dry-run --Werror "${files[@]}"
check "no platform #if in kernel/" no_platform_conditions $(printf '%s\n' "${files[@]}" | grep ^kernel/)
lint_port linux PORT=linux
lint_port sim PORT=sim
for board in boards/*/board.mk; do
    board=${board#boards/}
    lint_board "BOARD=${board%/*}"
done
lint_board "$FIRST_BOARD SWITCH=call CHECKS=0"
lint_port cortex-m $FIRST_BOARD
use_target "$FIRST_BOARD CMSIS=1"
no_warnings $(among "$library_sources" $(untidied_of cmsis))
tidy $(untidied_of cmsis)

echo "$passed passed, $failed failed"
((failed == 0))

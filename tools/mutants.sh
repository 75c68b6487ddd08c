#!/bin/sh
# Plants one bug at a time in a copy of the kernel, and shows a test that fails. The simulator's
# suite goes first because it is quick; a bug that survives it faces the Linux suite.
# Usage: mutants.sh directory [regular expression for the descriptions]
set -eu
copy=$1 chosen=${2:-}
caught=0 survived=0

# Prints a file with `old` replaced by `new`. Fails unless exactly one line has `old` in it.
replace() {
    OLD=$2 NEW=$3 awk '
        at = index($0, ENVIRON["OLD"]) {
            $0 = substr($0, 1, at - 1) ENVIRON["NEW"] substr($0, at + length(ENVIRON["OLD"]))
            found++
        }
        { print }
        END { exit found != 1 }' "$1"
}

# Prints the first failure on a port, if any. The CPU limit ends a test that spins.
first_failure() {
    ${MAKE:-make} -s -C "$copy" BUILD=build PORT="$1" OPT=-O1 CFLAGS='-g0 -w' \
        "build/$1/weft-tests" >&2 || return
    (ulimit -t 10 && exec "$copy/build/$1/weft-tests") 2>/dev/null | sed -n '/^FAIL/{p;q;}'
}

check_pattern() {
    replace "kernel/$2" "$3" "$4" >/dev/null && return
    echo "tools/mutants.list: \"$1\" needs exactly one line of kernel/$2 to contain: $3" >&2
    stale=1
}

plant() {
    echo "$1" | grep -Eq -- "$chosen" || return 0
    replace "kernel/$2" "$3" "$4" >"$copy/kernel/$2"
    failure=$(first_failure sim)
    [ -n "$failure" ] || failure=$(first_failure linux)
    cp "kernel/$2" "$copy/kernel/$2"
    if [ -n "$failure" ]; then
        failure=${failure#FAIL }
        echo "caught: $1, by ${failure%%:*}"
        caught=$((caught + 1))
    else
        echo "FAIL: no test notices that $1"
        survived=$((survived + 1))
    fi
}

stale=
mutant() { check_pattern "$@"; }
. tools/mutants.list
[ -z "$stale" ]

mkdir -p "$copy"
for part in Makefile boards compat kernel mk ports tests; do
    rm -rf "${copy:?}/$part"
    cp -Rp "$part" "$copy"
done
# An earlier run may have left an object with a bug in it.
find "$copy/kernel" -name '*.c' -exec touch {} +
for port in sim linux; do
    failure=$(first_failure $port)
    [ -z "$failure" ] || { echo "with no bug planted, on $port: $failure" >&2; exit 1; }
done

mutant() { plant "$@"; }
. tools/mutants.list
echo "$caught passed, $survived failed"
[ "$caught" -gt 0 ] && [ "$survived" -eq 0 ]

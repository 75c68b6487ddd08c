#!/bin/sh
# Plants one bug at a time in a copy of the kernel, and shows a test that fails. Only what the
# list names is run, in the simulator.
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

build() {
    ${MAKE:-make} -s -C "$copy" PORT=sim OPT=-O1 CFLAGS='-g0 -w' "$@" >&2
}

# Prints the first failure, if any. The CPU limit ends a test that spins.
first_failure() {
    if [ "$1" = stress ]; then
        build BUILD=steps STEPS=all steps/sim/weft-stress || return
        WEFT_EXPLORE=400 WEFT_SEED_SECONDS=5 "$copy/steps/sim/weft-stress" 2>&1 |
            sed -n 's/^\(seed [0-9]*\) failed.*/the stress test, \1/p'
    else
        build BUILD=build build/sim/weft-tests || return
        (ulimit -t 2 && exec "$copy/build/sim/weft-tests" "$1") 2>/dev/null |
            sed -n '/^FAIL/{s/^FAIL \([^:]*\).*/\1/p;q;}'
    fi
}

check_pattern() {
    replace "kernel/$3" "$4" "$5" >/dev/null && return
    echo "tools/mutants.list: \"$1\" needs exactly one line of kernel/$3 to contain: $4" >&2
    stale=1
}

plant() {
    echo "$1" | grep -Eq -- "$chosen" || return 0
    replace "kernel/$3" "$4" "$5" >"$copy/kernel/$3"
    failure=$(first_failure "$2")
    cp "kernel/$3" "$copy/kernel/$3"
    if [ -n "$failure" ]; then
        echo "caught: $1, by $failure"
        caught=$((caught + 1))
    else
        echo "FAIL: $2 does not notice that $1"
        survived=$((survived + 1))
    fi
}

stale=
mutant() { check_pattern "$@"; }
. tools/mutants.list
[ -z "$stale" ]

mkdir -p "$copy"
for part in Makefile boards compat kernel mk ports tests tools; do
    rm -rf "${copy:?}/$part"
    cp -Rp "$part" "$copy"
done
# An earlier run may have left an object with a bug in it.
find "$copy/kernel" -name '*.c' -exec touch {} +
for tests in '*' stress; do
    failure=$(first_failure "$tests")
    [ -z "$failure" ] || { echo "with no bug planted: $failure" >&2; exit 1; }
done

mutant() { plant "$@"; }
. tools/mutants.list
echo "$caught passed, $survived failed"
[ "$caught" -gt 0 ] && [ "$survived" -eq 0 ]

#!/bin/sh
# toolchain.sh cc exceptions-program: what compilers and linkers make of the switch.
. "$(dirname "$0")/../expect.sh"
cc=$1
exceptions=$2
scratch=$(dirname "$exceptions")
ulimit -c 0

silent "$exceptions"
reports 'terminate called' "$exceptions" escape 2>/dev/null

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

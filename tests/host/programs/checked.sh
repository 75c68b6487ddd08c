#!/bin/sh
# checked.sh tool[,tool] port command...: what each tool must say of each program in checked.c.
. "$(dirname "$0")/../expect.sh"
tools=$(echo "$1" | tr , " ")
port=$2
shift 2

export ASAN_OPTIONS=detect_stack_use_after_return=0
silent "$@" reuse
silent "$@" exit_while_parked
[ "$port" = linux ] && silent "$@" share

for tool in $tools; do
    case $tool in
    address)
        reports 'stack-buffer-overflow.* in overrun' "$@" overrun
        reports 'heap-use-after-free.* in use_after_free.* in free_it' "$@" use_after_free
        reports 'use-after-poison.* in use_after_exit' "$@" use_after_exit
        reports 'use-after-poison.* in use_after_exit_from_pool' "$@" use_after_exit_from_pool
        reports ' in leak .*770 byte.s. leaked' "$@" leak
        # The default of newer compilers.
        ASAN_OPTIONS=detect_stack_use_after_return=1
        silent "$@" reuse
        silent "$@" exit_while_parked
        [ "$port" = linux ] && silent "$@" share
        ;;
    thread)
        reports 'heap-use-after-free.* use_after_free' "$@" use_after_free
        [ "$port" = linux ] && reports "data race.* count_unlocked.*'counter'.*'here'" "$@" race
        ;;
    undefined)
        reports 'signed integer overflow' "$@" overflow_an_int
        ;;
    valgrind)
        reports 'Invalid write.* use_after_free.* free_it' "$@" use_after_free
        reports 'Invalid write.* use_after_exit' "$@" use_after_exit
        reports 'Invalid write.* use_after_exit_from_pool' "$@" use_after_exit_from_pool
        reports 'depends on uninitialised value.*: read_unwritten' "$@" uninitialised
        reports 'definitely lost.* leak' "$@" leak
        ;;
    esac
done
summarise

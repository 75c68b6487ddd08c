#!/bin/sh
# Builds firmware in the ways that its owners might, and checks that each works or fails loudly.
# `make BOARD=... test-builds` sets the upper-case variables, whose words are split on purpose.
# shellcheck disable=SC2086
here=$(dirname "$0") passed=0 failed=0
mkdir -p "$DIR"

link_and_run() {
    $GCC $CORE -O2 $INCLUDES "$@" $LINK -o "$DIR/program.elf" && sh -c "$LAUNCH"
}

# expect WHAT TEXT COMMAND...: the command succeeds, or if TEXT is given, fails and prints it.
expect() {
    what=$1 text=$2
    shift 2
    if "$@" >"$DIR/log" 2>&1; then [ -z "$text" ]; else [ "$text" ] && grep -q "$text" "$DIR/log"; fi &&
        passed=$((passed + 1)) && return
    failed=$((failed + 1))
    echo "FAIL $what"
    cat "$DIR/log"
}

from_cplusplus() {
    "$@" $CORE -O2 -Wall -Wextra -Werror -fno-exceptions $INCLUDES -c "$here/cplusplus.cpp" \
        -o "$DIR/cplusplus.o" && link_and_run "$DIR/cplusplus.o" $BOARD_OBJECTS $LIBRARY
}

app="$here/optimiser.c $BOARD_OBJECTS"
expect g++ '' from_cplusplus ${GCC%gcc}g++ -std=c++11
expect clang++ '' from_cplusplus clang++ $CLANG_FLAGS -std=c++20
expect 'an application with no options' '' link_and_run $app $LIBRARY
expect 'an application without checks' '' link_and_run -DWEFT_CHECKS=0 $app $LIBRARY
expect 'a ceiling in the application alone' with_basepri link_and_run -DWEFT_BASEPRI=64 $app $LIBRARY
expect 'another guard size' with_guard_size_512 link_and_run -DWEFT_GUARD_SIZE=512 $app $LIBRARY
expect 'an application that names another switch' '' link_and_run -DWEFT_SWITCH_BY_CALL=1 $app $LIBRARY
expect 'insight in the application alone' with_insight link_and_run -DWEFT_INSIGHT=1 $app $LIBRARY
expect 'parts of the C library replaced' '' link_and_run -fno-builtin "$here/own_libc.c" $BOARD_OBJECTS $LIBRARY
expect 'a core that is no Cortex-M' 'is for Cortex-M' link_and_run -mcpu=cortex-r5 $app $LIBRARY

cp "$LIBRARY" "$DIR/only-c.a" && $GCC-ar d "$DIR/only-c.a" switch.S.o
expect 'assembly with other options' 'undefined.*leave_idle' \
    link_and_run -DWEFT_CHECKS=0 ports/cortex-m/switch.S $app "$DIR/only-c.a"

renamed="-DWEFT_PENDSV_HANDLER=isr_pendsv ports/cortex-m/switch.S"
expect 'a handler that the table does not name' 'PendSV vector' link_and_run $renamed $app $LIBRARY
expect 'a renamed handler' '' link_and_run $renamed -DPendSV_Handler=isr_pendsv \
    "$here/optimiser.c" $BOARD_SOURCES $LIBRARY
expect 'the plain source list, optimised as a whole' '' link_and_run -flto -fno-inline $app $SOURCES
expect 'an errno.h with other numbers' '' link_and_run -O0 -I"$here/foreign_errno" \
    "$here/foreign_errno.c" $BOARD_OBJECTS $SOURCES

echo "$passed passed, $failed failed"
[ $failed = 0 ]

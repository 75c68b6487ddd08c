#!/bin/sh
# run.sh program: runtime.cpp on a host, with each of its arguments.
. "$(dirname "$0")/../host/expect.sh"
ulimit -c 0

silent "$1"
reports 'terminat(e called|ing)' "$1" escape 2>/dev/null
reports 'constructor needs that static' "$1" recursion 2>/dev/null
reports 'the caller cannot wait' "$1" callback 2>/dev/null
summarise

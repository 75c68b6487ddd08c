#!/bin/sh
# Builds two plug-ins and the program that tests them, and runs it.
# Usage: plugin.sh directory library compiler [flag...]
set -eu
out=$1 library=$2
shift 2
here=tests/linux/programs
mkdir -p "$out"
"$@" -fPIC -shared $here/plugin.c "$library" -o "$out/small.so"
"$@" -fPIC -shared -DOWN_TLS_BYTES=100000 $here/plugin.c "$library" -o "$out/much_tls.so"
"$@" -rdynamic $here/plugin_host.c $here/plugin.c tests/harness/harness.c tests/harness/host.c \
    boards/linux/board.c "$library" -ldl -o "$out/host"
cd "$out"
exec ./host

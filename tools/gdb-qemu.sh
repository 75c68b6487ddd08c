#!/bin/sh
# Starts QEMU halted with its stub on a private socket, and a debugger on that. Both end together.
# Usage: gdb-qemu.sh 'qemu command' gdb [arguments]
set -eu
qemu=$1
gdb=$2
shift 2

directory=$(mktemp -d)
# In a session of its own, so that Ctrl-C stops the target and does not end QEMU.
setsid sh -c "exec $qemu -S -gdb unix:\"\$0\",server=on,wait=off" "$directory/stub" </dev/null &
pid=$!
trap 'kill $pid 2>/dev/null || true; rm -rf "$directory"' EXIT
trap 'exit 1' HUP TERM
trap : INT

until [ -S "$directory/stub" ]; do
    kill -0 $pid 2>/dev/null || exit 1
    sleep 0.02
done
"$gdb" -ex "target remote $directory/stub" "$@"

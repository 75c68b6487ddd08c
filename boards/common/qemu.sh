#!/bin/sh
# qemu.sh COMMAND...
# Runs the command, and keeps its exit status. QEMU warns that a board's Ethernet controller is not
# connected, which is as it should be; that one line is dropped.
exec 3>&1
status=$({ { "$@" 2>&1 >&3 3>&- 4>&-; echo $? >&4; } | grep -v 'nic .* has no peer$' >&2; } 4>&1)
exit "$status"

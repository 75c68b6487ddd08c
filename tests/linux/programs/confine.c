/* Runs a program as a hardened service on an old kernel would be run: systemd's @resources group
 * kills it, and it has neither membarrier nor guard markers. */
#include "../sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: weft-confine program [argument...]\n", stderr);
        return 2;
    }
    if (sandbox_forbid_resource_calls() && sandbox_refuse(SYS_membarrier, EPERM) &&
        sandbox_refuse_guard_markers(EPERM)) {
        execv(argv[1], argv + 1);
    }
    perror("weft-confine");
    return 1;
}

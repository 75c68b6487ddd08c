/* Makes the process look as if it ran on another system. A filter lasts for good, and binds every
 * thread. Each call returns false if Linux has no filters. */
#ifndef SANDBOX_H
#define SANDBOX_H

#include <stdbool.h>

/* The system call fails with `error`. */
bool sandbox_refuse(int number, int error);

/* Only if that argument, counted from 0, has that value. */
bool sandbox_refuse_if(int number, unsigned argument, unsigned value, int error);

/* As on Linux before 6.13, if `error` is EINVAL. With 0 it is accepted and does nothing. */
bool sandbox_refuse_guard_markers(int error);

/* As systemd's SystemCallFilter=~@resources does, kills the process for any call of that group. */
bool sandbox_forbid_resource_calls(void);

bool sandbox_has_filter(void);
bool sandbox_has_guard_markers(void);

/* Under qemu-user, which has limits, threads and memory of its own in the process. */
bool sandbox_is_emulated(void);

#endif

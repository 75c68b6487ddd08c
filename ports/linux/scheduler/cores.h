/* How many vCPUs a scheduler has by default. */
#ifndef WEFT_LINUX_CORES_H
#define WEFT_LINUX_CORES_H

/* The cores that the caller may run on, but no more than its CPU quota can keep busy. */
unsigned weft_cores_available(void);

/* The tightest CPU quota of the process's cgroups and their ancestors, in cores and rounded up, or
 * UINT_MAX. The arguments name files like /proc/self/cgroup and /proc/self/mountinfo. */
unsigned weft_cores_in_quota(const char *cgroups, const char *mounts);

#endif

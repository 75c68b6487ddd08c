/* What the workloads of masked.py share. */
#ifndef SWEEP_WORKLOADS_H
#define SWEEP_WORKLOADS_H

#include <weft.h>

#define TICK_US 1000U

/* A loop over this many waiters that forgot to pause could not stay within the limit. */
#define MANY 12

#define EXPECT(condition) ((condition) ? (void)0 : weft_panic(#condition))

/* workload_objects.c */
void run_every_wait(int middle_priority);
void use_without_blocking(void);

#endif

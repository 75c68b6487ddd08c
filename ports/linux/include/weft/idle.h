/* Sharing a vCPU's thread with another event loop. */
#ifndef WEFT_IDLE_H
#define WEFT_IDLE_H

#include <weft/fiber.h>

WEFT_BEGIN_C

/* Runs in place of the vCPU's sleep. It may block, but must return once `fd` is readable, and must
 * not read it. To Weft it is a plain thread, so a fiber that it wakes makes `fd` readable too. */
typedef void (*weft_vcpu_idle_hook_t)(int fd, void *arg);

/* vCPU. For the caller's vCPU, until that ends. NULL removes the hook. */
int weft_vcpu_set_idle_hook(weft_vcpu_idle_hook_t hook, void *arg);

/* Anywhere. If the vCPU is in its hook, makes `fd` readable, so the hook is called afresh. -ESRCH
 * if the vCPU has ended. */
int weft_vcpu_wake(weft_vcpu_t vcpu);

WEFT_END_C

#endif

/* The critical section. Its mutex is taken outside every lock of the kernel, which calls no code of
 * the program's under one. The holder's vCPU is marked, so that its fiber cannot switch. */
#include "../../kernel/core/vcpu.h"

#include <pthread.h>

static pthread_mutex_t mutex;

/* No user of this is inlined: its caller could keep the address across a migration. */
static _Thread_local bool inside;

/* It inherits, or a real-time thread could wait for ever behind a holder that has lost its core. */
static void init_mutex(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

WEFT_NOINLINE uint32_t weft_port_critical_enter(void)
{
    if (inside) {
        return true;
    }
    pthread_mutex_lock(&mutex);
    inside = true;
    weft_vcpu_notify(weft_port_vcpu(), WEFT_ATTENTION_CRITICAL);
    return false;
}

WEFT_NOINLINE void weft_port_critical_leave(uint32_t earlier)
{
    if (earlier == 0 && inside) {
        __atomic_fetch_and(&weft_port_vcpu()->attention, ~WEFT_ATTENTION_CRITICAL,
                           __ATOMIC_RELAXED);
        inside = false;
        pthread_mutex_unlock(&mutex);
    }
}

WEFT_NOINLINE bool weft_linux_in_critical_section(void)
{
    return inside;
}

/* The holder may be a thread that the child does not have. By now the child has no vCPU. */
static void reset_in_child(void)
{
    init_mutex();
    if (inside) {
        inside = false;
        weft_port_critical_enter();
    }
}

/* After the handlers of thread.c, and before the program's constructors. */
__attribute__((constructor(103))) static void prepare_process(void)
{
    init_mutex();
    pthread_atfork(NULL, NULL, reset_in_child);
}

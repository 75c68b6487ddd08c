#include "barrier.h"

#include "../../kernel/core/vcpu.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* From <linux/membarrier.h>, which a musl toolchain may lack. */
#define PRIVATE_EXPEDITED 8
#define REGISTER_PRIVATE_EXPEDITED 16

#define LONGEST_SPIN_SHIFT 5U
#define NS_PER_SECOND 1000000000
#define SHORT_SLEEP_NS 50000
#define SCHEDULER_TICK_NS 10000000

static bool ask_kernel(int command)
{
    return WEFT_SYS(syscall(SYS_membarrier, command, 0, 0)) == 0;
}

bool weft_barrier_prepare(void)
{
    return ask_kernel(REGISTER_PRIVATE_EXPEDITED);
}

/* Until an absolute time: a relative sleep gains its timer slack each time a signal restarts it. */
static void sleep_for(long ns)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + ns) / NS_PER_SECOND;
    end.tv_nsec = (end.tv_nsec + ns) % NS_PER_SECOND;
    /* Not libc's call, which weft-hooks would turn into a switch. */
    while (WEFT_SYS(syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL)) ==
           -EINTR) {
    }
}

/* To unmap a page that has been written, Linux interrupts every core that runs the process, which
 * empties its store buffer. Some CPUs flush a TLB with no interrupt, so the sleep stays: a store
 * leaves the buffer in far less. With no page to be had, it outlasts a tick of Linux's own. */
static void interrupt_other_cores(void)
{
    struct weft_sys call = weft_sys_begin();
    char *page = mmap(NULL, WEFT_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        *(volatile char *)page = 1;
        munmap(page, WEFT_PAGE);
    }
    sleep_for(page != MAP_FAILED ? SHORT_SLEEP_NS : SCHEDULER_TICK_NS);
    weft_sys_end(call);
}

/* A fork or a restored checkpoint may have lost the registration, and a filter may refuse both. */
bool weft_barrier(void)
{
    if (ask_kernel(PRIVATE_EXPEDITED) ||
        (weft_barrier_prepare() && ask_kernel(PRIVATE_EXPEDITED))) {
        return true;
    }
    interrupt_other_cores();
    return false;
}

/* Longer pauses leave the holder its cache line. One that has lost its core may need this one.
 * sched_yield would hand any busy thread a whole time slice, and a real-time one's lessers none. */
void weft_lock_back_off(unsigned attempt)
{
    if (attempt >= WEFT_BACK_OFF_SPINS) {
        sleep_for(SHORT_SLEEP_NS);
        return;
    }
    unsigned shift = attempt / 2 < LONGEST_SPIN_SHIFT ? attempt / 2 : LONGEST_SPIN_SHIFT;
    for (unsigned i = 1U << shift; i != 0; i--) {
        __builtin_ia32_pause();
    }
}

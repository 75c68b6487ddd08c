/* The watcher puts its tick off while a vCPU sets a deadline, over store buffers:
 * ports/linux/watcher.c. The watcher must not sleep past that deadline. */

#define CORES 2
#define WORDS 2
#define DUE 0
#define PUT_OFF 1

#include "model.inc"
#include "store_buffer.inc"

byte bell;

/* put_off, sleep_until, and tick_if_due, which has to find that it was called for. */
proctype watcher(byte me)
{
    bool old;
    store(PUT_OFF, false);
    if
    :: WITHOUT(1, the_fence_after_putting_off) -> store(PUT_OFF, true)
    :: else -> exchange(PUT_OFF, true, old)
    fi;
    if
    :: LOAD(DUE) && !WITHOUT(2, the_look_at_deadlines)
    :: else -> bell > 0; assert(!LOAD(PUT_OFF))
    fi
}

/* weft_watcher_set_due */
proctype vcpu(byte me)
{
    bool old;
    if
    :: WITHOUT(3, the_fence_after_due) -> store(DUE, true)
    :: else -> exchange(DUE, true, old)
    fi;
    if
    :: LOAD(PUT_OFF) -> exchange(PUT_OFF, false, old); bell = bell + old
    :: else
    fi
}

init
{
    atomic { choose_omission(); run watcher(0); run vcpu(1) }
}

/* The watcher dozes off while a vCPU wakes, over store buffers: ports/linux/watcher.c. A vCPU that
 * stays busy must get its alarm. A sequentially consistent store is an exchange. */

#define CORES 2
#define WORDS 2
#define BUSY 0
#define DOZING 1

#include "model.inc"
#include "store_buffer.inc"

bool ticking; /* the timer */
bool alarmed;
bool over;

proctype watcher(byte me)
{
    bool old;
    do
    :: over -> break
    :: !over && LOAD(BUSY) -> alarmed = true
    :: !over && !LOAD(BUSY) ->
       if
       :: !WITHOUT(4, stopping_the_ticks_first) -> ticking = false
       :: else
       fi;
       if
       :: WITHOUT(1, the_fence_after_dozing) -> store(DOZING, true)
       :: else -> exchange(DOZING, true, old)
       fi;
       if
       :: LOAD(BUSY) && !WITHOUT(2, the_last_tick) -> alarmed = true
       :: else ->
          if
          :: WITHOUT(4, stopping_the_ticks_first) -> ticking = false
          :: else
          fi;
          ticking || over
       fi;
       store(DOZING, false);
       fence() /* its next sleep is a system call */
    od
}

/* weft_watcher_set_busy */
inline become_busy()
{
    if
    :: WITHOUT(3, the_fence_after_busy) -> store(BUSY, true)
    :: else -> exchange(BUSY, true, old)
    fi;
    if
    :: LOAD(DOZING) -> exchange(DOZING, false, old); ticking = ticking || old
    :: else
    fi
}

proctype vcpu(byte me)
{
    bool old;
    become_busy();
    store(BUSY, false);
    become_busy();
    alarmed = false;
    alarmed;
    over = true
}

init
{
    atomic { choose_omission(); run watcher(0); run vcpu(1) }
}

/* Idle against kick, over store buffers and the real lock. Another vCPU and a plain thread each
 * post a fiber to a vCPU that keeps falling asleep. It must get both. */

#define CORES 3
#define WORDS 9
#define LOCK 0
#define INSIDE(core) (1 + core)
#define ATTENTION 4
#define STANDBY 5
#define ASLEEP 6
#define PASS(core) (7 + core)
#define IS_VCPU(core) (core < 2)

#include "model.inc"
#include "store_buffer.inc"
#include "bias.inc"

bool edge; /* of the eventfd, until epoll reports it */
byte served;

/* weft_remote_post, weft_port_kick and weft_idle_wake */
proctype poster(byte me)
{
    byte key, seen;
    lock();
    seen = LOAD(STANDBY) + 1;
    atomic { store(STANDBY, seen); seen = 0 };
    if
    :: WITHOUT(1, the_call_for_attention)
    :: else -> atomic { exchange(ATTENTION, 1, seen); seen = 0 } /* weft_vcpu_notify */
    fi;
    unlock();
    if
    :: LOAD(ASLEEP) != 0 -> d_step { DRAINED(me) -> seen = memory[ASLEEP] } /* as one of `wakers` */
    :: else
    fi;
    if
    :: seen != 0 && !WITHOUT(2, the_kick) ->
       edge = true;
       d_step {
           if
           :: memory[ASLEEP] == seen || WITHOUT(6, the_number_of_the_sleep) -> memory[ASLEEP] = 0
           :: else
           fi;
           seen = 0
       }
    :: else
    fi
}

/* weft_vcpu_serve */
inline serve()
{
    if
    :: WITHOUT(3, clearing_attention_before_the_drain)
    :: else -> atomic { exchange(ATTENTION, 0, seen); seen = 0 }
    fi;
    lock();
    served = served + LOAD(STANDBY);
    store(STANDBY, 0);
    unlock();
    if
    :: WITHOUT(3, clearing_attention_before_the_drain) -> atomic { exchange(ATTENTION, 0, seen); seen = 0 }
    :: else
    fi
}

inline try_to_fall_asleep()
{
    if
    :: WITHOUT(4, the_lock_around_falling_asleep) ->
       store(ASLEEP, sleeps); /* the best order, but the load can still pass the store */
       idle = !LOAD(ATTENTION)
    :: else ->
       lock();
       idle = !LOAD(ATTENTION) || WITHOUT(5, the_last_look_at_attention);
       store(ASLEEP, idle * sleeps);
       unlock()
    fi
}

/* idle_loop and weft_port_idle */
proctype sleeper(byte me)
{
    byte key, seen;
    byte sleeps = 1;
    bool idle, signalled;
    do
    :: served == 2 -> break
    :: served < 2 && LOAD(ATTENTION) -> serve()
    :: served < 2 && !LOAD(ATTENTION) ->
       try_to_fall_asleep();
       if
       :: idle ->
          if
          :: d_step { edge -> edge = false }
          :: !signalled && !edge -> signalled = true /* EINTR, the timer or a descriptor */
          fi;
          store(ASLEEP, 0);
          fence(); /* weft_watcher_set_busy */
          d_step { sleeps++; idle = false }
       :: else
       fi
    od
}

init
{
    atomic {
        choose_omission();
        if
        :: memory[LOCK] = FREE
        :: memory[LOCK] = BIASED_TO(0)
        :: memory[LOCK] = BIASED_TO(1)
        fi;
        memory[PASS(0)] = GRANTED;
        memory[PASS(1)] = GRANTED;
        run sleeper(0);
        run poster(1);
        run poster(2)
    }
}

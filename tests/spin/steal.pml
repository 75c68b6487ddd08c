/* Stealing of tasks that have not started, over store buffers: scheduler/steal.c and submit.c.
 *
 * Two unpinned tasks go to a worker whose dispatcher takes at most one, since that may keep the vCPU
 * for ever. The other worker keeps going idle. Each task must start exactly once. idle.pml shows
 * that a wake-up is not lost. */

#define CORES 3
#define WORDS 3
#define PUSHED 0
#define SEEKING 1
#define SEEKERS 2

#include "model.inc"
#include "store_buffer.inc"

#define TASKS 2

bool pop_lock, woken;
byte popped;
byte starts[TASKS];

inline add(word, amount)
{
    d_step { DRAINED(me) -> memory[word] = memory[word] + amount }
}

inline stop_seeking()
{
    if
    :: LOAD(SEEKING) -> exchange(SEEKING, false, was_seeking)
    :: else -> was_seeking = false
    fi;
    if
    :: was_seeking -> add(SEEKERS, -1)
    :: else
    fi
}

/* take_task and move_tasks */
inline pop()
{
    if
    :: WITHOUT(1, the_pop_lock)
    :: else -> acquire(pop_lock)
    fi;
    index = popped;
    if
    :: index < LOAD(PUSHED) -> popped = index + 1; starts[index]++; assert(starts[index] == 1)
    :: else
    fi;
    release(pop_lock)
}

/* offer and weft_steal_find_thief */
proctype submitter(byte me)
{
    byte task;
    bool was_seeking;
    for (task : 1 .. TASKS) {
        store(PUSHED, task);
        WITHOUT(2, the_submitters_fence) || DRAINED(me);
        if
        :: LOAD(SEEKERS) != 0 -> stop_seeking(); woken = woken || was_seeking
        :: else
        fi
    }
}

proctype dispatcher(byte me)
{
    byte index;
    if
    :: pop()
    :: skip
    fi
}

inline steal()
{
    stolen = popped != LOAD(PUSHED);
    if
    :: stolen -> pop()
    :: else
    fi
}

proctype thief(byte me)
{
    byte index;
    bool was_seeking, stolen;
    do
    :: popped == TASKS -> break
    :: else ->
       add(SEEKERS, 1); /* weft_steal_before_idle */
       store(SEEKING, true);
       WITHOUT(3, the_thiefs_fence) || DRAINED(me);
       if
       :: WITHOUT(4, looking_after_beginning_to_seek) -> stolen = false
       :: else -> steal()
       fi;
       stolen || woken || popped == TASKS;
       woken = false;
       stop_seeking(); /* weft_steal_after_idle */
       if
       :: !was_seeking -> steal()
       :: else
       fi
    od
}

init
{
    atomic { choose_omission(); run submitter(0); run thief(1); run dispatcher(2) }
}

/* Stealing of tasks that have not started, over store buffers: ports/linux/steal.c and submit.c.
 *
 * Two loose tasks go to a worker whose dispatcher takes at most one, since that may keep the vCPU
 * for ever. The other worker keeps going idle. Each task must start exactly once. idle.pml shows
 * that a rouse is not lost. */

#define CORES 3
#define WORDS 3
#define PUSHED 0
#define HUNGRY 1
#define HUNGRY_COUNT 2

#include "model.inc"
#include "store_buffer.inc"

#define TASKS 2

bool outlet, roused;
byte popped;
byte starts[TASKS];

inline add(word, amount)
{
    d_step { DRAINED(me) -> memory[word] = memory[word] + amount }
}

inline stop_hunger()
{
    if
    :: LOAD(HUNGRY) -> exchange(HUNGRY, false, was_hungry)
    :: else -> was_hungry = false
    fi;
    if
    :: was_hungry -> add(HUNGRY_COUNT, -1)
    :: else
    fi
}

/* take_task and rob */
inline pop()
{
    if
    :: WITHOUT(1, the_outlet_lock)
    :: else -> acquire(outlet)
    fi;
    index = popped;
    if
    :: index < LOAD(PUSHED) -> popped = index + 1; starts[index]++; assert(starts[index] == 1)
    :: else
    fi;
    release(outlet)
}

/* offer and weft_steal_find_thief */
proctype submitter(byte me)
{
    byte task;
    bool was_hungry;
    for (task : 1 .. TASKS) {
        store(PUSHED, task);
        WITHOUT(2, the_submitters_fence) || DRAINED(me);
        if
        :: LOAD(HUNGRY_COUNT) != 0 -> stop_hunger(); roused = roused || was_hungry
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
    bool was_hungry, stolen;
    do
    :: popped == TASKS -> break
    :: else ->
       add(HUNGRY_COUNT, 1); /* weft_steal_before_idle */
       store(HUNGRY, true);
       WITHOUT(3, the_thiefs_fence) || DRAINED(me);
       if
       :: WITHOUT(4, looking_after_going_hungry) -> stolen = false
       :: else -> steal()
       fi;
       stolen || roused || popped == TASKS;
       roused = false;
       stop_hunger(); /* weft_steal_after_idle */
       if
       :: !was_hungry -> steal()
       :: else
       fi
    od
}

init
{
    atomic { choose_omission(); run submitter(0); run thief(1); run dispatcher(2) }
}

/* Taking a stealable sleeper from its vCPU: scheduler/sleepers.c and kernel/sync/migrate.c.
 *
 * A fiber waits on vCPU 0, which may then change its priority. An object wakes it while vCPU 1 finds
 * it overdue. It runs once, from a saved context, on the vCPU that it belongs to. */

#include "model.inc"

bool locked[2], posted[2], heap_locked, in_heap;
bool wait = true, on_cpu = true, exists = true, offered, ran;
byte home;

/* weft_fiber_lock_threads */
inline lock_home()
{
    do
    :: vcpu = home;
       acquire(locked[vcpu]);
       if
       :: vcpu == home || WITHOUT(1, looking_again_under_the_lock) -> break
       :: else -> release(locked[vcpu])
       fi
    od
}

inline end_wait()
{
    if
    :: wait -> wait = false; posted[vcpu] = true
    :: else
    fi;
    release(locked[vcpu])
}

/* The end of weft_wait_stealably */
inline run_if_posted(me)
{
    if
    :: posted[me] ->
       atomic { assert(!on_cpu && !ran && home == me); ran = true };
       if
       :: WITHOUT(2, the_heaps_lock_before_returning)
       :: else -> acquire(heap_locked); in_heap = false; release(heap_locked)
       fi;
       exists = false
    :: ran
    fi
}

/* add_sleeper */
inline offer()
{
    acquire(locked[0]);
    offered = wait;
    release(locked[0]);
    acquire(heap_locked);
    in_heap = true;
    release(heap_locked)
}

proctype owner()
{
    bool is_local;
    if
    :: WITHOUT(3, switching_out_first) -> offer(); on_cpu = false
    :: else -> on_cpu = false; offer()
    fi;
    if
    :: acquire(locked[0]); /* weft_set_priority */
       is_local = home == 0;
       offered = offered && (!is_local || WITHOUT(4, withdrawing_the_offer));
       release(locked[0]);
       assert(!is_local || home == 0) /* weft_priority_refresh */
    :: skip
    fi;
    run_if_posted(0)
}

proctype waker()
{
    byte vcpu;
    lock_home();
    end_wait()
}

/* expire and weft_migrate_expire */
proctype thief()
{
    byte vcpu;
    acquire(heap_locked);
    if
    :: in_heap ->
       in_heap = false;
       lock_home();
       assert(exists);
       if
       :: wait && offered -> home = 1; release(locked[vcpu]); vcpu = 1; acquire(locked[vcpu])
       :: else
       fi;
       end_wait()
    :: else
    fi;
    release(heap_locked);
    run_if_posted(1)
}

init
{
    atomic { choose_omission(); run owner(); run waker(); run thief() }
}

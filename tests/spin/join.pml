/* A join against the exit of its target, migration and an interrupt: kernel/join.c and exit.c.
 *
 * Both fibers start on vCPU 0, where the joiner stays. The target may move, before or after the
 * joiner has parked, and then exits. Another thread interrupts the joiner. The join returns once,
 * after the exit; the target's stack is freed only when nobody runs on it; nobody touches the
 * joiner's frame after that; and the interrupt stays pending. migrate.pml has a move in detail. */

#include "model.inc"

#define MOVES 3

bool locked[2], sem_lock;

/* The target. */
byte home, moves;
bool here[2], on_stack, done, has_joiner;

/* The joiner, and the struct weft_join in its frame. */
bool queued = true, standby, wait, steadfast, pending, started, joined;
bool parked, linked, permit;

inline make_ready(on)
{
    assert(on == 0 && !queued); /* only its own vCPU may touch the run queue */
    queued = true
}

/* weft_wake of the joiner */
inline wake(from)
{
    if
    :: from == 0 -> make_ready(from)
    :: else -> acquire(locked[0]); standby = true; release(locked[0])
    fi
}

/* weft_sem_give */
inline give()
{
    acquire(sem_lock);
    flag = false;
    if
    :: linked -> acquire(locked[0]); flag = wait; wait = false; release(locked[0]); linked = false
    :: else
    fi;
    permit = !flag;
    assert(!joined);
    release(sem_lock);
    if
    :: flag -> wake(me)
    :: else
    fi
}

/* weft_exit. The direct way is optional, since the vCPU may not be calm. */
inline end_target()
{
    here[me] = false;
    on_stack = true;
    acquire(locked[me]); /* exit_to_joiner */
    if
    :: has_joiner && (parked || WITHOUT(1, the_look_at_how_it_waits)) &&
           (me == 0 || WITHOUT(2, the_look_at_the_joiners_vcpu)) ->
       done = true;
       wait = false;
       release(locked[me]);
       make_ready(me);
       on_stack = false
    :: release(locked[me]);
       on_stack = WITHOUT(3, switching_out_first); /* the errand, and then finish */
       acquire(locked[me]);
       done = true;
       flag = has_joiner;
       release(locked[me]);
       if
       :: flag -> give()
       :: else
       fi;
       on_stack = false
    fi
}

inline reap()
{
    assert(done && !on_stack);
    joined = true
}

/* weft_sem_take in join_with_care. */
inline take()
{
    acquire(sem_lock);
    if
    :: permit -> release(sem_lock)
    :: else ->
       acquire(locked[0]);
       wait = true;
       release(locked[0]);
       linked = true;
       release(sem_lock);
       queued = false
    fi
}

/* weft_join, up to its switch */
inline start_join()
{
    started = true;
    acquire(locked[0]);
    if
    :: home == 0 && !done -> /* park */
       parked = true;
       linked = true;
       has_joiner = true;
       steadfast = !WITHOUT(4, being_steadfast);
       wait = true;
       release(locked[0]);
       queued = false
    :: release(locked[0]); /* join_steadfastly */
       steadfast = true;
       do /* weft_handle_lock */
       :: owner = home;
          acquire(locked[owner]);
          if
          :: owner == home -> break
          :: else -> release(locked[owner])
          fi
       od;
       flag = !done;
       has_joiner = flag;
       release(locked[owner]);
       if
       :: flag -> take()
       :: else
       fi
    fi
}

proctype vcpu(byte me)
{
    bool flag;
    byte owner;
    do
    :: here[me] && moves < MOVES -> /* hand_over */
       here[me] = false;
       moves++;
       acquire(locked[me]);
       home = 1 - me;
       release(locked[me]);
       here[1 - me] = true
    :: here[me] -> end_target()
    :: me == 0 && standby -> acquire(locked[0]); standby = false; release(locked[0]); make_ready(me)
    :: me == 0 && !started -> start_join()
    :: me == 0 && started && queued && !joined ->
       assert(parked || !linked); /* a semaphore that was used has let go of its waiter */
       steadfast = false;
       acquire(locked[home]);
       reap();
       release(locked[home])
    :: joined -> break
    od
}

/* weft_interrupt */
proctype interrupter()
{
    bool won;
    acquire(locked[0]);
    won = wait && !steadfast;
    wait = wait && !won;
    pending = !won;
    release(locked[0]);
    if
    :: won -> wake(1)
    :: else
    fi
}

init
{
    atomic {
        choose_omission();
        here[0] = true;
        run vcpu(0);
        run vcpu(1);
        run interrupter()
    };
    _nr_pr == 1;
    assert(pending && !standby)
}

/* A join against the exit of its target, migration and an interrupt: join.c and exit.c in
 * kernel/core/.
 *
 * Both fibers start on vCPU 0, where the joiner stays. The target may move, before or after the
 * joiner has blocked, and then exits. Another thread interrupts the joiner, which calls weft_join at
 * once or after a weft_join_until has failed. A join succeeds once, after the exit; the target's
 * stack is freed only when nobody runs on it; nobody touches the record of a join that has
 * returned; and the interrupt is delivered or stays pending. migrate.pml has a move in detail. */

#include "model.inc"

#define MOVES 3

mtype = { OUTSIDE, JOINING, STOPPING, JOINED };

bool locked[2];

/* The target. */
byte home, moves;
bool here[2], on_stack, done, has_joiner;

/* The joiner, and the struct weft_join in its frame. */
mtype stage = OUTSIDE;
bool queued = true, standby, wait, stale, uninterruptible, pending, failed, delivered;
bool record_lock, linked, ended;

inline lock_record()
{
    atomic { !record_lock -> record_lock = true; assert(stage == JOINING || stage == STOPPING) }
}

inline unlock_record()
{
    atomic { assert(stage == JOINING || stage == STOPPING); record_lock = false }
}

/* weft_runq_add */
inline make_ready()
{
    assert(me == 0 && !queued); /* only its own vCPU may touch the run queue */
    queued = true
}

/* weft_handle_lock, or weft_fiber_lock_threads */
inline lock_target()
{
    do
    :: owner = home;
       acquire(locked[owner]);
       if
       :: owner == home -> break
       :: else -> release(locked[owner])
       fi
    od
}

/* weft_waitq_wake_first and weft_waitq_unlock */
inline wake_joiner()
{
    flag = false;
    if
    :: linked -> linked = false; acquire(locked[0]); flag = wait; wait = false; release(locked[0])
    :: else
    fi;
    if
    :: flag && (me == 0 || WITHOUT(2, the_look_at_the_joiners_vcpu)) -> make_ready(); unlock_record()
    :: !flag -> unlock_record()
    :: else -> unlock_record(); acquire(locked[0]); standby = true; release(locked[0])
    fi
}

/* weft_exit, which defers weft_fiber_finish to the idle context */
inline end_target()
{
    here[me] = false;
    on_stack = WITHOUT(3, switching_out_first);
    acquire(locked[me]);
    done = true;
    flag = has_joiner;
    release(locked[me]);
    if
    :: flag -> lock_record(); ended = true; wake_joiner()
    :: else
    fi;
    on_stack = false;
    flag = false
}

/* Under the lock of the target's vCPU, which it releases. */
inline reap()
{
    assert(done && !on_stack);
    stage = JOINED;
    release(locked[owner])
}

/* Up to its switch. It leaves the result in `failed`. */
inline await_exit()
{
    lock_record();
    failed = false;
    if
    :: ended && !WITHOUT(1, the_look_at_ended) -> unlock_record()
    :: else ->
       acquire(locked[0]); /* enqueue */
       if
       :: pending && !uninterruptible -> pending = false; failed = true; release(locked[0])
       :: else -> wait = true; release(locked[0]); queued = false; linked = true
       fi;
       unlock_record()
    fi
}

/* weft_join, or before the interrupt has been delivered weft_join_until */
inline start_join()
{
    if
    :: uninterruptible = true
    :: !delivered -> uninterruptible = false
    fi;
    lock_target();
    if
    :: done -> reap()
    :: else ->
       ended = false;
       stage = JOINING;
       has_joiner = true;
       release(locked[owner]);
       await_exit()
    fi
}

inline stop_joining()
{
    delivered = true;
    lock_target();
    flag = done;
    has_joiner = false;
    release(locked[owner]);
    if
    :: flag && !WITHOUT(5, waiting_for_an_exit_that_has_seen_the_joiner) ->
       stage = STOPPING;
       uninterruptible = true;
       await_exit()
    :: else -> stage = OUTSIDE
    fi;
    flag = false
}

/* weft_remote_drain */
inline drain()
{
    acquire(locked[0]);
    standby = false;
    release(locked[0]);
    if
    :: stale -> lock_record(); linked = false; unlock_record(); stale = false
    :: else
    fi;
    make_ready()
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
    :: me == 0 && standby -> drain()
    :: me == 0 && stage == OUTSIDE -> start_join()
    :: me == 0 && queued && (stage == JOINING || stage == STOPPING) ->
       assert(!linked);
       if
       :: stage == STOPPING -> stage = OUTSIDE
       :: stage == JOINING && failed && !uninterruptible -> stop_joining()
       :: else -> owner = home; acquire(locked[owner]); reap()
       fi
    :: stage == JOINED -> break
    od
}

/* weft_interrupt and weft_wait_cancel_locked */
proctype interrupter()
{
    acquire(locked[0]);
    if
    :: wait && (!uninterruptible || WITHOUT(4, being_uninterruptible)) ->
       wait = false;
       failed = true;
       stale = true;
       standby = true
    :: else -> pending = true
    fi;
    release(locked[0])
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
    assert(pending + delivered == 1 && !standby)
}

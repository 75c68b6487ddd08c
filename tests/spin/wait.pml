/* Park against wake, deadline and interrupt: kernel/wait.c, wake.c, sem.c and interrupt.c.
 *
 * A fiber takes from a semaphore until it has three permits, and then frees it. Two other threads
 * and a fiber of its own vCPU give one each, one deadline passes, and one interrupt arrives. Each
 * wait has one outcome, no permit or interrupt is lost or doubled, and nobody touches the freed
 * semaphore. Every shared word here is under a lock or is `calm`, which idle.pml covers. */

#include "model.inc"

mtype = { GIVEN, EXPIRED, INTERRUPTED };

/* The semaphore. */
bool sem_lock, freed;
byte level;
bool linked; /* queue->first is the waiter */

/* The waiter and its fiber. */
bool must_withdraw; /* waiter->queue */
bool wait, pending, queued = true;
mtype result;

/* Its vCPU. */
bool vcpu_lock, calm = true, alarm, standby, has_timeout;

bool due, local_has_given;
byte taken, delivered;

inline lock_sem()
{
    atomic { !sem_lock -> sem_lock = true; assert(!freed) }
}

inline unlock_sem()
{
    atomic { assert(!freed); sem_lock = false }
}

/* weft_fiber_claim, under the vCPU's lock */
inline claim()
{
    won = wait;
    wait = false
}

inline make_ready()
{
    assert(!queued);
    queued = true
}

/* weft_wake */
inline wake(outcome, nearby)
{
    result = outcome;
    if
    :: nearby -> make_ready()
    :: else ->
       acquire(vcpu_lock);
       assert(!standby);
       standby = true;
       calm = false;
       release(vcpu_lock)
    fi
}

/* weft_sem_give and weft_waitq_pick. weft_quick_claim takes the same steps. */
inline give(nearby)
{
    lock_sem();
    level++;
    won = false;
    if
    :: linked ->
       linked = false;
       acquire(vcpu_lock);
       claim();
       won = won || WITHOUT(1, the_givers_claim);
       must_withdraw = must_withdraw && !won;
       release(vcpu_lock);
       level = level - (won || WITHOUT(2, keeping_a_refused_permit))
    :: else
    fi;
    if
    :: won && WITHOUT(3, unlocking_before_the_wake) -> wake(GIVEN, nearby); unlock_sem()
    :: won && !WITHOUT(3, unlocking_before_the_wake) -> unlock_sem(); wake(GIVEN, nearby)
    :: !won -> unlock_sem()
    fi;
    won = false
}

proctype giver()
{
    bool won;
    give(false)
}

/* weft_interrupt */
proctype interrupter()
{
    bool won;
    acquire(vcpu_lock);
    claim();
    pending = !won && !WITHOUT(4, leaving_it_pending);
    release(vcpu_lock);
    if
    :: won -> wake(INTERRUPTED, false)
    :: else
    fi
}

/* weft_vcpu_alarm */
proctype clock()
{
    due = true;
    alarm = true;
    calm = false
}

/* weft_vcpu_serve, weft_timeouts_expire and weft_wait_cancel */
inline serve()
{
    calm = true;
    rang = alarm;
    acquire(vcpu_lock);
    won = standby;
    standby = false;
    release(vcpu_lock);
    if
    :: won -> make_ready()
    :: else
    fi;
    if
    :: rang ->
       alarm = false;
       if
       :: has_timeout && due ->
          has_timeout = false;
          due = false;
          acquire(vcpu_lock);
          claim();
          release(vcpu_lock);
          if
          :: won || WITHOUT(5, the_deadlines_claim) -> wake(EXPIRED, true)
          :: else
          fi
       :: else
       fi
    :: else
    fi;
    rang = false;
    won = false
}

/* weft_wait_suspend. The vCPU does its other work until the fiber is ready. */
inline suspend()
{
    if
    :: has_timeout = true
    :: skip
    fi;
    do
    :: queued -> break
    :: !calm -> serve()
    :: !local_has_given -> local_has_given = true; give(true)
    od;
    has_timeout = false;
    outcome = result;
    if
    :: outcome != GIVEN && must_withdraw && !WITHOUT(6, the_withdrawal) ->
       lock_sem();
       linked = false;
       unlock_sem()
    :: else
    fi;
    assert(!linked) /* the waiter's frame ends here */
}

/* weft_wait_enlist, with the semaphore locked */
inline park()
{
    acquire(vcpu_lock);
    if
    :: pending && !WITHOUT(7, the_look_at_pending) ->
       release(vcpu_lock);
       unlock_sem();
       acquire(vcpu_lock); /* weft_interrupt_deliver */
       pending = false;
       release(vcpu_lock);
       outcome = INTERRUPTED
    :: else ->
       must_withdraw = true;
       wait = true;
       assert(!pending);
       release(vcpu_lock);
       if
       :: WITHOUT(8, enlisting_under_the_lock) -> unlock_sem(); linked = true
       :: else -> linked = true; unlock_sem()
       fi;
       queued = false;
       suspend()
    fi
}

proctype taker()
{
    bool won, rang;
    mtype outcome;
    do
    :: taken < 3 ->
       lock_sem(); /* weft_sem_take */
       if
       :: level > 0 -> level--; unlock_sem(); outcome = GIVEN
       :: else -> park()
       fi;
       taken = taken + (outcome == GIVEN);
       delivered = delivered + (outcome == INTERRUPTED)
    :: taken == 3 -> freed = true; break
    od
}

init
{
    atomic {
        choose_omission();
        run taker();
        run giver();
        run giver();
        run interrupter();
        run clock()
    };
    _nr_pr == 1;
    assert(level == 0 && delivered + pending == 1 && !standby)
}

/* A wait against wake, deadline and interrupt: wait.c, wake.c and remote.c in kernel/core/, and
 * sem.c and interrupt.c in kernel/sync/.
 *
 * A fiber takes from a semaphore until it has three permits, and then frees it. Two other threads
 * and a fiber of its own vCPU give one each, one deadline passes, and one interrupt arrives. Each
 * wait has one outcome, no permit or interrupt is lost or doubled, and nobody touches the freed
 * semaphore. Every shared word here is under a lock or is `attention`, which idle.pml covers. */

#include "model.inc"

mtype = { GIVEN, EXPIRED, INTERRUPTED };

/* The semaphore. */
bool sem_lock, freed;
byte level;
bool linked; /* queue->first is the waiter */

/* The waiter and its fiber. */
bool stale; /* stale_in */
bool wait, pending, queued = true;
mtype result;

/* Its vCPU. */
bool vcpu_lock, standby, has_timeout;
bool posted, alarm; /* the bits of its attention */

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

/* Under the vCPU's lock. Whoever clears `wait` supplies the result. */
inline win(outcome, regardless)
{
    won = wait || regardless;
    wait = false;
    result = (won -> outcome : result)
}

/* weft_runq_add */
inline make_ready()
{
    assert(!queued);
    queued = true
}

/* weft_remote_post from another thread, under the vCPU's lock */
inline post()
{
    assert(!standby);
    standby = true;
    posted = true
}

inline post_from_the_outbox()
{
    acquire(vcpu_lock);
    post();
    release(vcpu_lock)
}

/* admit, and weft_waitq_withdraw */
inline admit()
{
    if
    :: stale && !WITHOUT(6, the_withdrawal) ->
       lock_sem();
       linked = false;
       unlock_sem()
    :: else
    fi;
    stale = false;
    make_ready()
}

/* weft_sem_give, weft_waitq_wake_first and weft_waitq_unlock */
inline give(nearby)
{
    lock_sem();
    level++;
    won = false;
    if
    :: linked ->
       linked = false;
       acquire(vcpu_lock);
       win(GIVEN, WITHOUT(1, the_givers_look_at_the_wait));
       release(vcpu_lock);
       level = level - (won || WITHOUT(2, keeping_a_refused_permit))
    :: else
    fi;
    if
    :: !won -> unlock_sem()
    :: won && nearby -> make_ready(); unlock_sem()
    :: won && !nearby && WITHOUT(3, unlocking_before_the_post) -> post_from_the_outbox(); unlock_sem()
    :: else -> unlock_sem(); post_from_the_outbox()
    fi;
    won = false
}

proctype giver()
{
    bool won;
    give(false)
}

/* weft_interrupt and weft_wait_cancel_locked */
proctype interrupter()
{
    bool won;
    acquire(vcpu_lock);
    win(INTERRUPTED, false);
    if
    :: won -> stale = true; post()
    :: else -> pending = !WITHOUT(4, leaving_it_pending)
    fi;
    release(vcpu_lock)
}

/* weft_vcpu_alarm */
proctype clock()
{
    due = true;
    alarm = true
}

/* weft_vcpu_serve, weft_remote_drain, weft_sleepq_expire and weft_wait_cancel */
inline serve()
{
    atomic { rang = alarm; alarm = false; posted = false };
    acquire(vcpu_lock);
    won = standby;
    standby = false;
    release(vcpu_lock);
    if
    :: won -> admit()
    :: else
    fi;
    if
    :: rang && has_timeout && due ->
       has_timeout = false;
       due = false;
       acquire(vcpu_lock);
       win(EXPIRED, WITHOUT(5, the_deadlines_look_at_the_wait));
       stale = stale || won;
       release(vcpu_lock);
       if
       :: won -> admit()
       :: else
       fi
    :: else
    fi;
    rang = false;
    won = false
}

/* weft_leave. The vCPU does its other work until the fiber is ready. */
inline leave()
{
    do
    :: queued -> break /* a call for attention may be seen only at the next switch */
    :: posted || alarm -> serve()
    :: !local_has_given -> local_has_given = true; give(true)
    od;
    outcome = result;
    assert(!linked) /* its waiter is in the run queue */
}

/* weft_wait_timed or weft_wait, with the semaphore locked */
inline block()
{
    if
    :: has_timeout = true
    :: skip
    fi;
    acquire(vcpu_lock); /* enqueue */
    if
    :: pending && !WITHOUT(7, the_look_at_pending) ->
       release(vcpu_lock);
       unlock_sem();
       acquire(vcpu_lock); /* weft_interrupt_deliver */
       pending = false;
       release(vcpu_lock);
       outcome = INTERRUPTED
    :: else ->
       wait = true;
       assert(!pending);
       release(vcpu_lock);
       queued = false;
       if
       :: WITHOUT(8, linking_under_the_lock) -> unlock_sem(); linked = true
       :: else -> linked = true; unlock_sem()
       fi;
       leave()
    fi;
    has_timeout = false /* end_timeout */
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
       :: else -> block()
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

/* Migration against stealing, a handle, exit and the end of a vCPU: kernel/sync/migrate.c, and
 * fiber.h, exit.c and vcpu.c in kernel/core/.
 *
 * One fiber starts on vCPU 0. At any turn it may yield or move itself, and while it is ready its
 * vCPU may hand it over, as weft_migrate and weft_steal_share do. At last it waits for an interrupt
 * from another thread, and exits; that thread then uses the handle again. Each vCPU may end as soon
 * as it has no fiber. The fiber has one owner, runs only from a saved context, and is not lost. */

#include "model.inc"

#define MOVES 3
#define OTHER (1 - me)

bool locked[2], open[2] = true, standby[2], queued[2];
byte live[2];

byte home; /* fiber->vcpu */
bool current = true; /* its id */
bool wait, pending, on_cpu, interrupted;
byte moves;

/* weft_remote_post, under the vCPU's lock */
inline post(vcpu)
{
    assert(open[vcpu] && !standby[vcpu]);
    standby[vcpu] = true
}

inline reserve()
{
    moves++;
    acquire(locked[OTHER]);
    reserved = open[OTHER] || WITHOUT(1, the_look_at_the_vcpus_id);
    live[OTHER] = live[OTHER] + (reserved && !WITHOUT(2, reserving_a_place));
    release(locked[OTHER])
}

inline hand_over()
{
    queued[me] = false;
    if
    :: WITHOUT(3, the_lock_around_leaving) -> live[me]--; home = OTHER
    :: else -> acquire(locked[me]); live[me]--; home = OTHER; release(locked[me])
    fi;
    acquire(locked[OTHER]); /* weft_fiber_enter */
    live[OTHER] = live[OTHER] + WITHOUT(2, reserving_a_place);
    post(OTHER);
    release(locked[OTHER])
}

inline take_turn()
{
    atomic { assert(!on_cpu && home == me); on_cpu = true };
    if
    :: on_cpu = false /* weft_yield */
    :: moves < MOVES -> /* weft_migrate of itself, deferred to the idle context */
       reserve();
       if
       :: reserved && WITHOUT(4, switching_out_first) -> hand_over(); on_cpu = false
       :: reserved && !WITHOUT(4, switching_out_first) -> on_cpu = false; hand_over()
       :: !reserved -> on_cpu = false
       fi
    :: !interrupted -> /* weft_sleep for ever; wait.pml has the detail */
       acquire(locked[me]);
       wait = !pending;
       pending = false;
       interrupted = true;
       queued[me] = !wait;
       release(locked[me]);
       on_cpu = false
    :: interrupted -> /* weft_exit, and weft_fiber_finish in the idle context */
       on_cpu = false;
       queued[me] = false;
       acquire(locked[me]);
       live[me]--;
       current = false;
       release(locked[me])
    fi
}

proctype idle_loop(byte me)
{
    bool reserved;
    do
    :: standby[me] -> /* weft_remote_drain */
       acquire(locked[me]);
       standby[me] = false;
       release(locked[me]);
       queued[me] = true
    :: queued[me] -> take_turn()
    :: moves < MOVES && (queued[me] || WITHOUT(5, moving_only_a_ready_fiber) && home == me && wait) ->
       reserve();
       if
       :: reserved -> hand_over()
       :: else
       fi
    :: live[me] == 0 -> /* try_to_end */
       acquire(locked[me]);
       open[me] = live[me] != 0;
       release(locked[me]);
       if
       :: !open[me] -> break
       :: else
       fi
    od;
    assert(!queued[me] && !standby[me])
}

/* weft_handle_lock. Leaves `vcpu` locked if `found`. */
inline lock_handle()
{
    do
    :: vcpu = home;
       if
       :: !current -> found = false; break
       :: else
       fi;
       acquire(locked[vcpu]);
       moved = vcpu != home && !WITHOUT(6, the_second_look_at_the_vcpu);
       found = !moved && (current || WITHOUT(7, the_second_look_at_the_id));
       if
       :: found -> break
       :: else -> release(locked[vcpu])
       fi
    od
}

/* weft_interrupt, twice */
proctype interrupter()
{
    byte vcpu, round;
    bool found, moved, won;
    for (round : 1 .. 2) {
        lock_handle();
        if
        :: found ->
           won = wait;
           wait = false;
           pending = !won;
           assert(current && home == vcpu); /* all that was the right fiber's, under its lock */
           if
           :: won -> post(vcpu) /* weft_wait_cancel_locked */
           :: else
           fi;
           release(locked[vcpu])
        :: else -> assert(round == 2)
        fi
    }
}

init
{
    atomic {
        choose_omission();
        live[0] = 1;
        queued[0] = true;
        run idle_loop(0);
        run idle_loop(1);
        run interrupter()
    };
    _nr_pr == 1;
    assert(!current)
}

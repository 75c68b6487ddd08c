/* The biased lock of ports/linux/lock.c and private/port.h, over store buffers. The model names
 * the words LOCK, INSIDE(core) and PASS(core), and says which cores are vCPUs with IS_VCPU(core). Each process has
 * the bytes `key` and `seen`. */

#define FREE 0
#define TAKEN 1
#define BIASED_TO(core) (2 + core)
#define NO_KEY 255

#define YIELDED 0
#define GRANTED 1
#define ASKED 2

/* Each core passes through a fence at some moment of the call. */
inline membarrier()
{
    DRAINED(0);
    DRAINED(1);
    DRAINED(2)
}

/* fence_owner, and the wait that follows it. The owner is `seen`. */
inline revoke_bias()
{
    d_step {
        DRAINED(me);
        seen = seen - BIASED_TO(0);
        memory[PASS(seen)] = (memory[PASS(seen)] == GRANTED -> ASKED : memory[PASS(seen)])
    };
    if
    :: LOAD(PASS(seen)) != ASKED
    :: WITHOUT(101, membarrier)
    :: membarrier();
       d_step { memory[PASS(seen)] = (memory[PASS(seen)] == ASKED -> YIELDED : memory[PASS(seen)]) }
    fi;
    WITHOUT(102, waiting_for_the_owner) || LOAD(INSIDE(seen)) == 0
}

/* weft_lock_unbiased. Any taking by a vCPU may be the one that completes a streak. */
inline lock_unbiased()
{
    if
    :: IS_VCPU(me) && LOAD(PASS(me)) != YIELDED -> store(PASS(me), YIELDED)
    :: skip
    fi;
    d_step { DRAINED(me) && memory[LOCK] != TAKEN -> seen = memory[LOCK]; memory[LOCK] = TAKEN };
    if
    :: seen != FREE -> revoke_bias()
    :: else
    fi;
    if
    :: d_step { seen = 0; key = LOCK }
    :: IS_VCPU(me) ->
       if
       :: WITHOUT(104, entering_before_the_grant)
       :: else -> store(INSIDE(me), 1)
       fi;
       store(LOCK, BIASED_TO(me));
       d_step { seen = 0; key = INSIDE(me) }
    fi
}

/* weft_lock_renew_pass */
inline renew_pass()
{
    if
    :: WITHOUT(106, the_fence_of_a_renewal) -> store(PASS(me), GRANTED)
    :: else -> atomic { exchange(PASS(me), GRANTED, seen); seen = 0 }
    fi;
    if
    :: LOAD(LOCK) == BIASED_TO(me) || WITHOUT(107, the_look_after_a_renewal) -> key = INSIDE(me)
    :: else ->
       if
       :: WITHOUT(103, stepping_back_out)
       :: else -> store(INSIDE(me), 0)
       fi;
       key = NO_KEY
    fi
}

/* weft_lock_as */
inline lock()
{
    if
    :: LOAD(LOCK) == BIASED_TO(me) ->
       store(INSIDE(me), 1);
       if
       :: LOAD(PASS(me)) == GRANTED || WITHOUT(105, the_look_at_the_pass) -> key = INSIDE(me)
       :: else -> renew_pass()
       fi
    :: else -> key = NO_KEY
    fi;
    if
    :: key == NO_KEY -> lock_unbiased()
    :: else
    fi
}

/* weft_port_unlock */
inline unlock()
{
    atomic { store(key, 0); key = 0 }
}

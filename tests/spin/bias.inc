/* The biased lock of ports/linux/lock.c and port_lock.h, over store buffers. The model names the
 * words LOCK and INSIDE(core), and says which cores are vCPUs with IS_VCPU(core). Each process has
 * the bytes `key` and `seen`. */

#define FREE 0
#define TAKEN 1
#define BIASED_TO(core) (2 + core)
#define NO_KEY 255

/* Each core passes through a fence at some moment of the call. */
inline membarrier()
{
    DRAINED(0);
    DRAINED(1);
    DRAINED(2)
}

inline revoke_bias(owner)
{
    if
    :: WITHOUT(101, membarrier)
    :: else -> membarrier()
    fi;
    WITHOUT(102, waiting_for_the_owner) || LOAD(INSIDE(owner)) == 0
}

/* weft_lock_unbiased. Any taking by a vCPU may be the one that completes a streak. */
inline lock_unbiased()
{
    if
    :: LOAD(INSIDE(me)) != 0 && !WITHOUT(103, stepping_back_out) -> store(INSIDE(me), 0)
    :: else
    fi;
    d_step { DRAINED(me) && memory[LOCK] != TAKEN -> seen = memory[LOCK]; memory[LOCK] = TAKEN };
    if
    :: seen != FREE -> revoke_bias(seen - BIASED_TO(0))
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

/* weft_lock_as */
inline lock()
{
    if
    :: LOAD(LOCK) == BIASED_TO(me) ->
       store(INSIDE(me), 1);
       if
       :: LOAD(LOCK) == BIASED_TO(me) || WITHOUT(105, the_second_look) -> key = INSIDE(me)
       :: else -> key = NO_KEY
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

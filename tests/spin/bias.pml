/* Two vCPUs and a plain thread take the biased lock twice each. No two are ever inside, each sees
 * what the last one stored there, and all finish. */

#define CORES 3
#define WORDS 7
#define LOCK 0
#define INSIDE(core) (1 + core)
#define COUNT 4
#define PASS(core) (5 + core)
#define IS_VCPU(core) (core < 2)

#include "model.inc"
#include "store_buffer.inc"
#include "bias.inc"

byte holders;
byte entries;

proctype taker(byte me)
{
    byte key, seen, round;
    for (round : 1 .. 2) {
        lock();
        d_step { holders++; assert(holders == 1 && LOAD(COUNT) == entries); entries++ };
        store(COUNT, entries);
        holders--;
        unlock()
    }
}

init
{
    atomic {
        choose_omission();
        if
        :: memory[LOCK] = FREE
        :: memory[LOCK] = BIASED_TO(0) /* weft_port_lock_prefer */
        fi;
        memory[PASS(0)] = GRANTED;
        memory[PASS(1)] = GRANTED;
        run taker(0);
        run taker(1);
        run taker(2)
    }
}

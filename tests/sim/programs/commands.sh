#!/bin/sh
# commands.sh make build-directory: the simulator as its users meet it.
. "$(dirname "$0")/../../host/expect.sh"
make="$1 -s PORT=sim BUILD=$2"
out=$2/sim
unset WEFT_SEED MAKEFLAGS

# prints pattern command...: it must succeed, with a line that matches.
prints() {
    pattern=$1
    shift
    output=$(timeout 60 "$@" 2>&1) && echo "$output" | grep -Eq -e "$pattern"
    verdict "$*" $?
}

prints '^done: 35 samples$' $make run
prints '^urgent .* 0 of 100 ' $make run APP=examples/control_loop.c
prints '^50 passed, 0 failed$' $make explore SEEDS=50

prints '^counted 50 of 50' $make run APP=examples/race.c
reports 'counted 4. of 50.*failed: exit status 1 cut from .* ISR pulse_interrupt preempted fiber "collector".*race.c:3.*replay it with' $make explore APP=examples/race.c
replay=$(echo "$output" | grep '^  WEFT_SEED=')
reports "$(echo "$output" | grep '^counted')" sh -c "$replay"

sed 's/= uncollected;/= __atomic_exchange_n(\&uncollected, 0, __ATOMIC_RELAXED);/; /uncollected = 0;/d' \
    examples/race.c >"$out/cured.c"
prints '^300 passed, 0 failed$' $make explore APP="$out/cured.c" SEEDS=300

prints ' turns in 30[0-9] us' $make run APP=tests/sim/programs/spin.c
for program in spin weft-stress; do
    output=$(WEFT_SEED=18446744073709551615 "$out/$program") &&
        [ "$output" = "$(WEFT_SEED=18446744073709551615 "$out/$program")" ] &&
        [ "$output" != "$(WEFT_SEED=7 "$out/$program")" ]
    verdict "$program repeats with its seed, and only with that" $?
done
output=$(WEFT_SEED='' "$out/spin") && [ "$output" = "$(WEFT_SEED=0 "$out/spin")" ] &&
    [ "$output" = "$("$out/spin")" ]
verdict 'an empty seed, 0 and none are the same' $?

for seed in -1 abc 12x ' 1' 0x10 1.5 18446744073709551616; do
    reports 'WEFT_SEED must be a decimal number' env WEFT_SEED="$seed" "$out/spin"
done
reports 'WEFT_EXPLORE must be a decimal number from 1' $make explore SEEDS=0
reports 'STEPS is calls, app or all' $make STEPS=some
reports 'needs the simulator' "$1" PORT=linux explore
for plan in some only, only,1.2 also,1.2.3x only,1.2.4294967296; do
    reports 'WEFT_PREEMPT must be' env WEFT_PREEMPT=$plan "$out/spin"
done
reports 'WEFT_CPU_HZ must be a decimal number from 10000' env WEFT_CPU_HZ=64 "$out/spin"

reports '"boss" waits for join of "worker".*cycle of fibers' $make run APP=tests/sim/programs/stuck.c
reports '"boss" waits for semaphore.*seed 5 failed: still running after 1 s' \
    env WEFT_EXPLORE=1 WEFT_SEED=5 WEFT_SEED_SECONDS=1 "$out/stuck" semaphore
summarise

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
reports 'counted 4. of 50.*failed: exit status 1 replay it with' $make explore APP=examples/race.c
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
reports 'SEEDS must be a whole number from 1' $make explore SEEDS=0
reports 'STEPS is calls, app or all' $make STEPS=some
reports 'needs the simulator' "$1" PORT=linux explore
reports 'seed 5 failed: still running' "$out/weft-explore" 5 1 1 sleep 20
reports 'seed 5 failed: Terminated' "$out/weft-explore" 5 1 9 sh -c 'kill $$'
summarise

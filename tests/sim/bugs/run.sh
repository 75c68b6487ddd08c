#!/bin/sh
# run.sh program twin-seeds: each bug is found within 200 seeds, is cut down to one or two preemptions with a
# source line, and replays exactly. Its twin passes.
. "$(dirname "$0")/../../host/expect.sh"
unset WEFT_SEED WEFT_PREEMPT

[ "$("$1" | wc -l)" -ge 20 ]
verdict 'there are at least twenty' $?
for bug in $("$1"); do
    silent "$1" "$bug"
    reports '(exit status 3|cycle of fibers.*Aborted) cut from [0-9]+ preemptions? to [12] .* preempted .*bugs/[a-z]*\.c:[0-9]' \
        env WEFT_EXPLORE=200 "$1" "$bug"
    echo "$bug: $(echo "$output" | grep '^seed .* failed')"
    said=$(echo "$output" | sed '/^seed .* failed/,$d')
    replay=$(echo "$output" | grep '^  WEFT_SEED=')
    ! output=$(timeout 60 sh -c "exec env $replay" 2>&1) && [ "$output" = "$said" ]
    verdict "$replay" $?
    output=$(WEFT_EXPLORE=$2 timeout 600 "$1" "$bug" fixed 2>&1)
    verdict "the twin of $bug" $?
done 2>/dev/null
summarise

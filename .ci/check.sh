#!/bin/bash
# check.sh LOGS JOBS SECONDS GOAL...
# Makes the goals in order, JOBS at a time and each within SECONDS. Prints a line for each, the
# output of those that fail, and the sum of their "N passed, N failed" lines.
set -u
logs=$1 at_once=$2 limit=$3
shift 3

# A goal that prints no score counts as one test, and one that fails has at least one failure.
score() {
    awk -v status="$2" '
        /^[0-9]+ passed, [0-9]+ failed/ { passed += $1; failed += $3 }
        END {
            if (status != 0 && failed == 0) failed = 1
            if (passed + failed == 0) passed = 1
            print passed + 0, failed + 0
        }' "$1"
}

declare -A goal_of=() started_at=()
all_passed=0 all_failed=0 failed_goals=

start() {
    timeout --verbose --kill-after=10 "$limit" "${MAKE:-make}" -j1 "$1" \
        >"$logs/$1.log" 2>&1 </dev/null &
    goal_of[$!]=$1
    started_at[$!]=$SECONDS
}

finish() {
    local goal=${goal_of[$1]} verdict=ok passed failed
    wait "$1"
    local status=$?
    read -r passed failed < <(score "$logs/$goal.log" $status)
    if ((failed > 0)); then
        verdict=FAIL
        failed_goals+=" $goal"
        sed "s/^/$goal: /" "$logs/$goal.log"
    fi
    printf '%-4s  %-30s %4d s %6d ok\n' $verdict "$goal" $((SECONDS - started_at[$1])) "$passed"
    all_passed=$((all_passed + passed))
    all_failed=$((all_failed + failed))
    unset "goal_of[$1]"
}

wait_until_running() {
    while ((${#goal_of[@]} > $1)); do
        sleep 0.1
        for pid in "${!goal_of[@]}"; do
            kill -0 "$pid" 2>/dev/null || finish "$pid"
        done
    done
}

# timeout gives each goal a process group of its own, which Ctrl-C does not reach.
trap 'kill "${!goal_of[@]}" 2>/dev/null; exit 130' INT TERM

mkdir -p "$logs"
echo "$# checks, $at_once at a time; their output is in $logs"
for goal; do
    wait_until_running $((at_once - 1))
    start "$goal"
done
wait_until_running 0

echo "$SECONDS s in all${failed_goals:+; failed:$failed_goals}"
echo "$all_passed passed, $all_failed failed"
((all_failed == 0 && all_passed > 0))

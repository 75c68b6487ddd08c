# For test scripts to source.

passed=0
failed=0

# verdict name status: counts a test, and shows $output if it failed.
verdict() {
    if [ "$2" -eq 0 ]; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        printf 'FAIL %s\n%s\n' "$1" "$output"
    fi
}

# silent command...: it must succeed and print nothing.
silent() {
    output=$(timeout 60 "$@" 2>&1) && [ -z "$output" ]
    verdict "$*" $?
}

# reports pattern command...: it must fail, and its output, as one line, must match.
reports() {
    pattern=$1
    shift
    ! output=$(timeout 60 "$@" 2>&1) && printf '%s' "$output" | tr '\n' ' ' | grep -Eq -e "$pattern"
    verdict "$*" $?
}

summarise() {
    echo "$passed passed, $failed failed"
    [ "$failed" -eq 0 ]
}

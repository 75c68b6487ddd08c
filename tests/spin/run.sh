#!/bin/sh
# Checks each model in full, and then that it fails without each step that it marks as needed.
# usage: run.sh build-directory model.pml...
set -eu
out=$1
shift
passed=0
failed=0

# verdict description errors-expected omission
verdict() {
    OMIT=$3 timeout 120 ./pan -n -m100000 -w22 > "log.$3" 2>&1 || true
    if grep -q "errors: $2\$" "log.$3" && { [ "$2" = 1 ] || ! grep -qE 'too small|not completed' "log.$3"; }; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAIL $1: see $PWD/log.$3"
    fi
}

for model in "$@"; do
    name=$(basename "$model" .pml)
    source=$(cd "$(dirname "$model")" && pwd)
    home=$PWD
    mkdir -p "$out/$name"
    cd "$out/$name"
    cp "$source/$name.pml" "$source"/*.inc .
    spin -a "$name.pml" > spin.log || { cat spin.log; exit 1; }
    gcc -O1 -w -DSAFETY -DNOFAIR -DMEMLIM=2048 pan.c -o pan
    verdict "$name has an error" 0 0
    echo "$name: $(awk '/states, stored/ { print $1 }' log.0) states"
    for step in $(grep -ho 'WITHOUT([0-9]*, [a-z_]*' "$source/$name".* | tr -d ' ' | cut -d'(' -f2 | sort -u); do
        verdict "$name holds without ${step#*,}" 1 "${step%,*}"
    done
    cd "$home"
done
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
